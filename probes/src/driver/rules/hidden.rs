//! The GPUs work, and this process is kept from them or gets other ones than it seems to ask for.

use crate::driver::linux::Access;
use crate::driver::observed::Observed;
use crate::driver::visible::{self, DEVICE_ORDER, VISIBLE_DEVICES};
use crate::fix::{Change, Remedy};
use crate::wording::{counted, listed};
use crate::{Code, Finding, Signature, words};

pub static GPU_HIDDEN: Code = Code {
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

pub static GPU_ORDER: Code = Code {
    id: "gpu-order",
    title: "CUDA numbers the GPUs differently from nvidia-smi",
    explanation: "nvidia-smi numbers GPUs by their place on the bus, and CUDA puts the fastest first. On a machine \
        with several models, a number in CUDA_VISIBLE_DEVICES can therefore select another GPU than the one that \
        nvidia-smi shows under it.",
    cure: "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or select GPUs by UUID.",
    signatures: &[],
};

fn setting(value: &str) -> String {
    match visible::printable(value) {
        Some("") => format!("{VISIBLE_DEVICES} is set and empty"),
        Some(value) => format!("{VISIBLE_DEVICES} is {value:?}"),
        None => format!("{VISIBLE_DEVICES} is set"),
    }
}

fn ask_the_scheduler(scheduler: &str) -> Remedy {
    let how = match scheduler {
        "Slurm" => ", as with --gpus=1 or --gres=gpu:1",
        "Kubernetes" => " with an nvidia.com/gpu limit",
        _ => "",
    };
    Remedy::new(format!("Ask {scheduler} for a GPU{how}, and do not set {VISIBLE_DEVICES} yourself."))
        .note("A job's GPUs are numbered from 0, whichever of the machine's they are. The others belong to other jobs.")
}

fn show_all(seen: &Observed, finding: Finding) -> Finding {
    let unset = Remedy::new(format!("Unset {VISIBLE_DEVICES}, so that programs see every GPU."));
    finding
        .remedy(seen.place.scheduler().map_or_else(|| unset.change(Change::Unset(VISIBLE_DEVICES)), ask_the_scheduler))
}

/// The variable selects nothing, whatever else is wrong.
pub fn by_variable(seen: &Observed) -> Option<Finding> {
    let (value, selection) = (seen.visible_devices.as_deref()?, seen.selection()?);
    let count = seen.all_gpus().len();
    let is_sure = count > 0 || !value.trim().starts_with(|c: char| c.is_ascii_digit() || "GM".contains(c));
    // Without a GPU for the job, the variable is the scheduler's way of saying so.
    if !selection.chosen.is_empty() || !is_sure || not_allocated(seen).is_some() {
        return None;
    }
    let reason = selection.stop.filter(|_| !value.is_empty()).map(|stop| format!(", where {stop}")).unwrap_or_default();
    let present = (count > 0).then(|| format!("This machine has {}.", counted(count, "GPU")));
    let finding = GPU_HIDDEN.fail(format!("the variable {VISIBLE_DEVICES} hides every GPU"));
    Some(show_all(seen, finding.because(format!("{}{reason}.", setting(value))).with_evidence(present)))
}

/// CUDA finds no GPU, nothing else explains it, and a variable is set. The fix's trial will tell.
pub fn by_suspect_variable(seen: &Observed) -> Option<Finding> {
    seen.cuda.error().filter(|status| [100, 101].contains(status) && seen.nvml.error().is_none())?;
    if seen.device_order.as_deref().is_some_and(|order| !["PCI_BUS_ID", "FASTEST_FIRST"].contains(&order)) {
        let remedy =
            Remedy::new("Number the GPUs as nvidia-smi does.").change(Change::Set(DEVICE_ORDER, "PCI_BUS_ID".into()));
        let finding = GPU_HIDDEN.fail(format!("the variable {DEVICE_ORDER} is neither PCI_BUS_ID nor FASTEST_FIRST"));
        return Some(finding.with_evidence(seen.answers()).remedy(remedy));
    }
    // GPU 0 exists whenever any does.
    let value = seen.visible_devices.as_deref().filter(|value| value.split(',').next() != Some("0"))?;
    if seen.nvml.reply.status.is_some() && !seen.nvml.has_gpus() {
        return None;
    }
    let finding = GPU_HIDDEN.fail(format!("the variable {VISIBLE_DEVICES} selects no GPU that CUDA can use"));
    let finding = show_all(seen, finding.because(format!("{}.", setting(value))).with_evidence(seen.answers()));
    Some(finding.remedy(super::restart(seen)))
}

pub fn not_allocated(seen: &Observed) -> Option<Finding> {
    let scheduler = seen.place.batch_system?;
    let sees_none = seen.nvml.reply.status == Some(0) && seen.nvml.reply.devices.is_empty();
    let finding = GPU_HIDDEN.fail(format!("this {scheduler} job was given no GPU"));
    (sees_none || seen.kernel.every_gpu_is(Access::OutsideCgroup))
        .then(|| finding.because("The node has GPUs, and the job may use none.").remedy(ask_the_scheduler(scheduler)))
}

pub fn no_mig_instance(seen: &Observed) -> Option<Finding> {
    let gpus = &seen.nvml.reply.devices;
    let selected = seen.selection().map(|selection| selection.chosen).filter(|chosen| !chosen.is_empty());
    let wanted = selected.unwrap_or_else(|| (0..gpus.len()).collect());
    let is_empty =
        |index: &usize| gpus.get(*index).is_some_and(|gpu| gpu.instances.as_ref().is_some_and(Vec::is_empty));
    if wanted.is_empty() || !wanted.iter().all(is_empty) {
        return None;
    }
    let numbers = wanted.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let whole = Remedy::new("Turn MIG off, or create an instance with `nvidia-smi mig -cgi`.");
    let remedy = match seen.place.scheduler() {
        Some(_) => Remedy::new("Ask the cluster's administrators to turn MIG off or create an instance."),
        None if seen.place.container.is_some() => super::wherever_the_module_is(seen, whole),
        None => whole.run_as_root(words!["nvidia-smi", "-i", numbers, "-mig", "0"]),
    };
    Some(GPU_HIDDEN.fail("the GPU is in MIG mode, and has no instance that CUDA could use").remedy(remedy))
}

/// CUDA works, and a bad entry cost it the GPUs that are listed after it.
pub fn cut_short(seen: &Observed) -> Option<Finding> {
    let (value, selection) = (seen.visible_devices.as_deref()?, seen.selection().filter(|_| seen.nvml.has_gpus())?);
    // Ending the list with -1 is a documented way to do so on purpose.
    if selection.cut_off.is_empty() || value.contains("-1,") || seen.cuda.reply.devices.len() > selection.chosen.len() {
        return None;
    }
    let valid =
        selection.chosen.iter().chain(&selection.cut_off).map(ToString::to_string).collect::<Vec<_>>().join(",");
    let correct = Remedy::new("Take the bad entry out of the list.");
    let remedy = match seen.place.scheduler() {
        Some(scheduler) => ask_the_scheduler(scheduler),
        None if visible::printable(value).is_none() => correct,
        None => correct.change(Change::Set(VISIBLE_DEVICES, valid.into())),
    };
    Some(
        GPU_HIDDEN
            .warn(format!("a bad entry in {VISIBLE_DEVICES} hides GPU {}", listed(&selection.cut_off)))
            .because(format!("{}, where {}. CUDA ignores the rest of the list.", setting(value), selection.stop?))
            .remedy(remedy),
    )
}

pub fn other_order(seen: &Observed) -> Option<Finding> {
    let by_number = seen.visible_devices.as_deref().is_some_and(|value| !visible::is_uuid(value.trim()));
    if !by_number || seen.orders_by_bus() || seen.place.scheduler().is_some() {
        return None;
    }
    let (number, got, listed) =
        seen.selection()?.chosen.into_iter().zip(&seen.cuda.reply.devices).find_map(|(number, got)| {
            let listed = seen.nvml.reply.devices.get(number).filter(|gpu| gpu.instances.is_none())?;
            // The two libraries can name one GPU differently, as on a Jetson.
            let is_another = seen.nvml.reply.devices.iter().any(|gpu| gpu.name == got.name) && got.name != listed.name;
            is_another.then_some((number, got.name.as_ref()?, listed.name.as_ref()?))
        })?;
    let remedy = Remedy::new("If you meant the latter, number the GPUs as nvidia-smi does.")
        .change(Change::Set(DEVICE_ORDER, "PCI_BUS_ID".into()));
    Some(GPU_ORDER.note(format!("to CUDA, GPU {number} is the {got}; to nvidia-smi it is the {listed}")).remedy(remedy))
}
