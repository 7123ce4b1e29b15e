//! The GPUs are hidden from this process.

use model::driver::visible::{DEVICE_ORDER, Selection, VISIBLE_DEVICES};
use model::driver::{Access, DriverCase, visible};
use model::fault::DriverFault;
use model::wording::{counted, listed};
use model::{Code, Problem, Signature, Subject};

use crate::driver_evidence::answers;

pub static CODE: Code = Code {
    id: "gpu-hidden",
    title: "The GPUs are hidden from this process",
    explanation: "CUDA_VISIBLE_DEVICES lists the GPUs that a process may use, by number from 0 or by UUID. CUDA \
        reads it up to the first entry that names no GPU. So an empty value, `all`, `-1` and a number that is too \
        high each hide every GPU, while nvidia-smi still shows them.\n\n\
        A batch job sees only the GPUs that it asked for. A GPU in MIG mode is unusable until it has an instance.",
    cure: "Unset the variable, or list GPUs that exist. Under Slurm or Kubernetes, ask the scheduler for a GPU and \
        leave the variable as it sets it.",
    signatures: &[
        Signature::new(6, &["No CUDA GPUs are available"]),
        Signature::new(5, &["no CUDA-capable device is detected"]),
        Signature::new(5, &["CUDA_ERROR_NO_DEVICE"]),
        Signature::new(5, &["CUDA error 100"]),
        Signature::new(5, &["CUDA failure 100"]),
        Signature::new(6, &["invalid device ordinal"]),
    ],
};

fn setting(value: &str) -> String {
    match visible::printable(value) {
        Some("") => format!("{VISIBLE_DEVICES} is set and empty"),
        Some(value) => format!("{VISIBLE_DEVICES} is {value:?}"),
        None => format!("{VISIBLE_DEVICES} is set"),
    }
}

/// The variable selects nothing, whatever else is wrong.
pub fn by_variable(seen: &DriverCase<'_>) -> Option<Problem> {
    let (value, selection, count) = (seen.visible_devices.as_deref()?, seen.selection()?, seen.all_gpus().len());
    let is_certain = count > 0 || !value.trim().starts_with(|c: char| c.is_ascii_digit() || "GM".contains(c));
    // Without a GPU for the job, the variable is the scheduler's way of saying so.
    if !selection.chosen.is_empty() || !is_certain || not_allocated(seen).is_some() {
        return None;
    }
    let reason = match selection.stop {
        Some(stop) if !value.is_empty() => format!(", where {stop}"),
        _ => String::new(),
    };
    let present = (count > 0).then(|| format!("This machine has {}.", counted(count, "GPU")));
    let problem = CODE
        .failure(DriverFault::SelectsNothing { is_certain }, format!("the variable {VISIBLE_DEVICES} hides every GPU"));
    Some(
        problem
            .about(Subject::Variable(VISIBLE_DEVICES))
            .because(format!("{}{reason}.", setting(value)))
            .with_evidence(present),
    )
}

/// CUDA finds no GPU, nothing else explains it, and a variable is set. The fix's trial will tell.
pub fn by_suspect_variable(seen: &DriverCase<'_>) -> Option<Problem> {
    if !seen.cuda_error()?.may_come_from_selection() || seen.nvml.error().is_some() {
        return None;
    }
    if seen.device_order.as_deref().is_some_and(|order| !["PCI_BUS_ID", "FASTEST_FIRST"].contains(&order)) {
        let problem = CODE.failure(
            DriverFault::BadDeviceOrder,
            format!("the variable {DEVICE_ORDER} is neither PCI_BUS_ID nor FASTEST_FIRST"),
        );
        return Some(problem.about(Subject::Variable(DEVICE_ORDER)).with_evidence(answers(seen)));
    }
    // GPU 0 exists whenever any does.
    let value = seen.visible_devices.as_deref().filter(|value| value.split(',').next() != Some("0"))?;
    if seen.nvml.reply.status.is_some() && !seen.nvml.has_gpus() {
        return None;
    }
    let problem = CODE.failure(
        DriverFault::SelectsNothing { is_certain: false },
        format!("the variable {VISIBLE_DEVICES} selects no GPU that CUDA can use"),
    );
    Some(
        problem
            .about(Subject::Variable(VISIBLE_DEVICES))
            .because(format!("{}.", setting(value)))
            .with_evidence(answers(seen)),
    )
}

pub fn not_allocated(seen: &DriverCase<'_>) -> Option<Problem> {
    let scheduler = seen.surroundings.batch_system?;
    let sees_none = seen.nvml.reply.status == Some(0) && seen.nvml.reply.devices.is_empty();
    (sees_none || seen.kernel.every_gpu_is(Access::OutsideCgroup)).then(|| {
        CODE.failure(DriverFault::NotAllocated, format!("this {scheduler} job was given no GPU"))
            .because("The node has GPUs, and the job may use none.")
    })
}

pub fn no_mig_instance(seen: &DriverCase<'_>) -> Option<Problem> {
    let gpus = &seen.nvml.reply.devices;
    let selected = seen.selection().map(|selection| selection.chosen).filter(|chosen| !chosen.is_empty());
    let wanted = selected.unwrap_or_else(|| (0..gpus.len()).collect());
    let is_empty =
        |index: &usize| gpus.get(*index).is_some_and(|gpu| gpu.instances.as_ref().is_some_and(Vec::is_empty));
    (!wanted.is_empty() && wanted.iter().all(is_empty)).then(|| {
        CODE.failure(
            DriverFault::NoMigInstance(wanted),
            "the GPU is in MIG mode, and has no instance that CUDA could use",
        )
    })
}

/// CUDA works, and a bad entry cost it the GPUs that are listed after it.
pub fn cut_short(seen: &DriverCase<'_>) -> Option<Problem> {
    let (value, Selection { chosen, cut_off, stop }) = (seen.visible_devices.as_deref()?, seen.selection()?);
    // Ending the list with -1 is a documented way to do so on purpose.
    if !seen.nvml.has_gpus()
        || cut_off.is_empty()
        || value.contains("-1,")
        || seen.cuda.reply.devices.len() > chosen.len()
    {
        return None;
    }
    let summary = format!("a bad entry in {VISIBLE_DEVICES} hides GPU {}", listed(&cut_off));
    Some(CODE.warning(DriverFault::SelectionCutShort([chosen, cut_off].concat()), summary).because(format!(
        "{}, where {}. CUDA ignores the rest of the list.",
        setting(value),
        stop?
    )))
}
