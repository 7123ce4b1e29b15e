//! Cures for GPUs that are hidden from a process. Under a scheduler, its choice of GPUs is never overridden.

use model::driver::visible::{DEVICE_ORDER, VISIBLE_DEVICES};
use model::driver::{DriverCase, Scheduler, visible};
use model::plan::{Change, Plan};
use model::words;

pub fn showing_all(seen: &DriverCase<'_>) -> Plan {
    let unset = || {
        Plan::new(format!("Unset {VISIBLE_DEVICES}, so that programs see every GPU."))
            .change(Change::Unset(VISIBLE_DEVICES))
    };
    seen.surroundings.scheduler().map_or_else(unset, ask_the_scheduler)
}

pub fn correcting(seen: &DriverCase<'_>, valid: &[usize]) -> Plan {
    let plan = Plan::new("Take the bad entry out of the list.");
    match seen.surroundings.scheduler() {
        Some(scheduler) => ask_the_scheduler(scheduler),
        None if seen.visible_devices.as_deref().and_then(visible::printable).is_none() => plan,
        None => plan.change(Change::Set(VISIBLE_DEVICES, numbers(valid).into())),
    }
}

pub fn ordering_by_bus(summary: &str) -> Plan {
    Plan::new(summary).change(Change::Set(DEVICE_ORDER, "PCI_BUS_ID".into()))
}

pub fn leaving_mig(seen: &DriverCase<'_>, gpus: &[usize]) -> Plan {
    let plan = Plan::new("Turn MIG off, or create an instance with `nvidia-smi mig -cgi`.");
    match seen.surroundings.scheduler() {
        Some(_) => Plan::new("Ask the cluster's administrators to turn MIG off or create an instance."),
        None if seen.surroundings.container.is_some() => super::wherever_the_module_is(seen, plan),
        None => plan.run_as_root(words!["nvidia-smi", "-i", numbers(gpus), "-mig", "0"]),
    }
}

fn numbers(gpus: &[usize]) -> String {
    gpus.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

fn ask_the_scheduler(scheduler: Scheduler) -> Plan {
    let how = match scheduler {
        Scheduler::Slurm => ", as with --gpus=1 or --gres=gpu:1",
        Scheduler::Kubernetes => " with an nvidia.com/gpu limit",
        _ => "",
    };
    Plan::new(format!("Ask {scheduler} for a GPU{how}, and do not set {VISIBLE_DEVICES} yourself."))
        .note("A job's GPUs are numbered from 0, whichever of the machine's they are. The others belong to other jobs.")
}
