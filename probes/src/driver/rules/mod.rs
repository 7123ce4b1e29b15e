//! The rules. CUDA either works or has one root cause, so they are asked in order, from the hardware
//! upwards, and the first that fits gives the failure.

mod absent;
mod build;
mod container;
mod health;
mod hidden;
mod init;
mod mismatch;
mod module;
mod permission;
mod shadowed;
mod windows;

use super::linux::Platform;
use super::observed::Observed;
use crate::fix::{Action, Remedy};
use crate::report::Need;
use crate::{Code, Finding};

/// Where to read more about a fault of the driver.
pub const KERNEL_LOG: &str = if cfg!(windows) {
    "Event Viewer shows the driver's own account of the fault, in the System log under nvlddmkm."
} else {
    "`sudo dmesg | grep -i -e nvrm -e nvidia` shows the kernel's own account of the fault."
};

type Rule = fn(&Observed) -> Option<Finding>;

pub(super) const CODES: &[&Code] = &[
    &absent::GPU_NOT_FOUND,
    &absent::NOT_INSTALLED,
    &module::NOT_LOADED,
    &module::NOUVEAU,
    &container::NO_GPU,
    &shadowed::SHADOWED,
    &mismatch::VERSION_MISMATCH,
    &permission::NO_PERMISSION,
    &health::UNRESPONSIVE,
    &health::GPU_LOST,
    &hidden::GPU_HIDDEN,
    &hidden::GPU_ORDER,
    &init::INIT_FAILED,
];

/// No choice of libcuda would get past these.
const BELOW_LIBCUDA: &[Rule] = &[container::without_gpu, absent::no_driver, module::not_driving];

const FROM_LIBCUDA_UP: &[Rule] = &[
    shadowed::wrong_libcuda,
    permission::unreadable_libcuda,
    container::without_libcuda,
    absent::no_libcuda,
    mismatch::releases_differ,
    permission::devices_refused,
    hidden::not_allocated,
    health::lost,
    container::cut_off,
    health::unresponsive,
    module::no_device_files,
    hidden::no_mig_instance,
];

/// What can be wrong, or worth knowing, although CUDA works.
const WHILE_WORKING: &[Rule] = &[
    health::lost,
    health::not_started,
    health::unresponsive,
    mismatch::nvml_differs,
    hidden::cut_short,
    hidden::other_order,
];

pub(super) fn apply(seen: &Observed) -> Vec<Finding> {
    if seen.works() {
        return WHILE_WORKING.iter().filter_map(|rule| rule(seen)).collect();
    }
    if let Some(no_gpu) = if cfg!(windows) { windows::no_gpu(seen) } else { absent::no_gpu(seen) } {
        return vec![no_gpu];
    }
    let first = |rules: &[Rule]| rules.iter().find_map(|rule| rule(seen));
    // A variable's fault is one of its own, and would remain once the driver is mended.
    let mut findings: Vec<Finding> = match first(if cfg!(windows) { &[] } else { BELOW_LIBCUDA }) {
        Some(cause) => [cause].into_iter().chain(shadowed::stub_in_variable(seen)).collect(),
        None => first(if cfg!(windows) { windows::CAUSES } else { FROM_LIBCUDA_UP }).into_iter().collect(),
    };
    let hidden = hidden::by_variable(seen);
    if findings.is_empty() && hidden.is_none() {
        findings.push(hidden::by_suspect_variable(seen).unwrap_or_else(|| init::failed(seen)));
    } else if findings.is_empty() {
        findings.extend(init::failed_regardless_of_variables(seen));
    }
    findings.extend(hidden);
    findings
}

/// Starts the driver afresh, wherever it runs.
fn restart(seen: &Observed) -> Remedy {
    match (seen.place.platform, seen.place.container, seen.place.batch_system) {
        (Platform::Wsl2, ..) => {
            Remedy::new("Restart WSL with `wsl --shutdown` in Windows. If that is not enough, reboot Windows.")
        }
        (_, _, Some(_)) => Remedy::new("Run the job on another node, and ask the administrators to reboot this one."),
        (_, Some(_), _) => Remedy::new("Reboot the container's host, and start a new container.")
            .needing(Need::Reboot)
            .needing(Need::NewContainer),
        _ => Remedy::new("Reboot the machine.").needing(Need::Reboot),
    }
}

/// The same cure from inside a container, whose host must run its commands.
fn wherever_the_module_is(seen: &Observed, mut remedy: Remedy) -> Remedy {
    if seen.place.container.is_none() {
        return remedy;
    }
    let Action::Chain(steps) = Action::chain(std::mem::take(&mut remedy.actions)) else { return remedy };
    for action in steps {
        if let Action::Run { words, .. } = action {
            remedy.snippet.push(format!("sudo {}", crate::fix::Shell::Posix.command(&words)));
        }
    }
    remedy.summary.push_str(" Do that on the container's host, then start a new container.");
    remedy.needing(Need::NewContainer)
}
