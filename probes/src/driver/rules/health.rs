//! A driver that hangs or crashes, and a GPU that no longer answers.

use super::{KERNEL_LOG, restart};
use crate::driver::linux::Access;
use crate::driver::observed::Observed;
use crate::driver::tables::nvml_error;
use crate::wording::listed;
use crate::worker::Ending;
use crate::{Code, Finding, Signature};

pub static UNRESPONSIVE: Code = Code {
    id: "driver-unresponsive",
    title: "The driver hangs or crashes",
    explanation: "The doctor calls the driver in a child process, and that call crashed or did not return. Programs \
        meet the same at their first use of CUDA. Usually a GPU or the kernel module is stuck after an earlier \
        fault. A crash can also come from a damaged library.\n\n\
        A server with many idle GPUs and no nvidia-persistenced can be slow to start, and is not stuck.",
    cure: "Reboot. As root, `dmesg | grep -i -e xid -e nvrm` shows what went wrong. If the machine is only slow, pass \
        a longer --timeout.",
    signatures: &[
        Signature::new(8, &["Timeout waiting for RPC from GSP"]),
        Signature::new(5, &["nvidia-smi", "blocked for more than"]),
    ],
};

pub static GPU_LOST: Code = Code {
    id: "gpu-lost",
    title: "A GPU no longer answers",
    explanation: "The driver knows of a GPU that it cannot reach, or that needs a reset. Too little power, heat, a \
        loose card or riser, and failing hardware all do this. One lost GPU can keep CUDA from starting on the \
        others.",
    cure: "Power the machine off and on. If it happens again, check the card's power cables, seating and cooling. \
        No change of software cures it.",
    signatures: &[
        Signature::new(10, &["fallen off the bus"]),
        Signature::new(10, &["GPU is lost"]),
        Signature::new(9, &["Unable to determine the device handle for GPU"]),
        Signature::new(9, &["GPU requires reset"]),
    ],
};

/// NVML's statuses for power, interrupts, a lost GPU and a needed reset.
const HARDWARE_FAULTS: &[u32] = &[8, 11, 15, 16];

pub fn unresponsive(seen: &Observed) -> Option<Finding> {
    let library = if seen.works() { &seen.nvml } else { &seen.cuda };
    let (mishap, run) = (library.mishap()?, library.run.as_ref()?);
    let hangs = matches!(run.ending, Ending::TimedOut(_));
    let verb = if hangs { "hangs" } else { "crashes" };
    let finding = if seen.works() {
        UNRESPONSIVE.warn(format!("the NVML library {verb}, though CUDA works")).because("nvidia-smi and NCCL use it.")
    } else {
        UNRESPONSIVE.fail(format!("the driver {verb} when CUDA starts"))
    };
    let mishaps = [Some(mishap), seen.nvml.mishap().filter(|_| !seen.works())];
    let mut remedy = restart(seen).note(KERNEL_LOG);
    if hangs {
        remedy.summary = format!(
            "Idle GPUs can be slow to wake, so check again with a longer --timeout. If it still hangs: {}",
            remedy.summary
        );
    }
    let reinstall = (!hangs && !seen.works()).then(|| super::absent::supply_libcuda(seen));
    Some(
        finding
            .with_evidence(mishaps.into_iter().flatten().map(|mishap| format!("In a child process, {mishap}.")))
            .remedy(remedy)
            .with_remedies(reinstall),
    )
}

pub fn lost(seen: &Observed) -> Option<Finding> {
    // A lost GPU's handle often gives just "unknown error", and so does one that a container may not use.
    let is_fault =
        |status: &u32| HARDWARE_FAULTS.contains(status) || (*status == 999 && seen.place.container.is_none());
    let devices = &seen.nvml.reply.devices;
    let faults = devices.iter().enumerate().filter_map(|(index, device)| Some((index, device.error.filter(is_fault)?)));
    let faults: Vec<(usize, u32)> = faults.collect();
    let finding = if faults.is_empty() {
        seen.nvml.error().filter(|status| HARDWARE_FAULTS.contains(status) && !seen.works())?;
        GPU_LOST.fail("a GPU no longer answers").with_evidence(seen.answers())
    } else {
        let numbers = listed(faults.iter().map(|(index, _)| index));
        let summary = format!("there is no answer from GPU {numbers} of the {} that the driver knows", devices.len());
        let is_wanted = |index: &usize| seen.selection().is_none_or(|selection| selection.chosen.contains(index));
        let finding = if seen.works() && !faults.iter().any(|(index, _)| is_wanted(index)) {
            GPU_LOST.warn(summary).because("CUDA_VISIBLE_DEVICES selects other GPUs, and those work.")
        } else {
            GPU_LOST.fail(summary)
        };
        finding.with_evidence(
            faults.iter().map(|(index, status)| format!("For GPU {index}, NVML gives {}.", nvml_error(*status))),
        )
    };
    let again = "If it is still lost, power the machine off and on, and check the card's cables, seating and cooling.";
    Some(finding.remedy(restart(seen).note(again).note(KERNEL_LOG)))
}

/// The module took more cards than it could start. CUDA works on the rest.
pub fn not_started(seen: &Observed) -> Option<Finding> {
    let (kernel, started) = (&seen.kernel, seen.nvml.reply.devices.len());
    let taken = kernel.cards.iter().filter(|card| card.is_held_by(&["nvidia"])).count();
    // Anywhere else, the other GPUs may simply be somebody else's.
    let sees_all =
        seen.place.owns_the_module() && seen.place.scheduler().is_none() && kernel.every_gpu_is(Access::Allowed);
    let is_complete = seen.nvml.has_gpus() && seen.nvml.mishap().is_none();
    (sees_all && is_complete && started < taken).then(|| {
        let finding = GPU_LOST.warn(format!("the driver has started only {started} of the {taken} GPUs on the bus"));
        finding.remedy(restart(seen).note(KERNEL_LOG))
    })
}
