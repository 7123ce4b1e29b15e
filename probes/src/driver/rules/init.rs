//! The driver is in place and CUDA still does not start: what `cuInit`'s own status points to.

use super::{restart, wherever_the_module_is};
use crate::driver::library::LIBCUDA;
use crate::driver::linux::Platform;
use crate::driver::observed::Observed;
use crate::driver::tables::cuda_error;
use crate::fix::{Packages, Remedy};
use crate::system::PackageManager;
use crate::{Code, Finding, Signature, Version, words};

pub static INIT_FAILED: Code = Code {
    id: "cuda-init-failed",
    title: "The driver is in place, and CUDA does not start",
    explanation: "CUDA needs more than nvidia-smi does, so one can work without the other.\n\n\
        It needs a second kernel module, nvidia_uvm, which may not be loaded, and which a suspend can leave \
        broken (error 999). A server whose GPUs are joined by NVSwitch needs the Fabric Manager service, of \
        exactly the driver's release (error 802). A virtual GPU needs a licence (error 102).",
    cure: "Reload nvidia_uvm, or start Fabric Manager, as the report says. A reboot cures most other cases. \
        Reinstalling CUDA, cuDNN or a framework cures none.",
    signatures: &[
        Signature::new(8, &["CUDA unknown error"]),
        Signature::new(8, &["cuInit", "CUDA_ERROR_UNKNOWN"]),
        Signature::new(10, &["system not yet initialized"]),
        Signature::new(10, &["CUDA_ERROR_SYSTEM_NOT_READY"]),
        Signature::new(9, &["Error 802"]),
        Signature::new(9, &["fabric manager", "match with driver version"]),
        Signature::new(9, &["MPS client failed to connect"]),
        Signature::new(5, &["CUDA driver initialization failed"]),
    ],
};

/// A failure that hidden GPUs would not cause.
pub fn failed_regardless_of_variables(seen: &Observed) -> Option<Finding> {
    seen.cuda.error().filter(|status| ![100, 101].contains(status)).map(|_| failed(seen))
}

pub fn failed(seen: &Observed) -> Finding {
    if let Some(message) = &seen.cuda.reply.load_error {
        let finding = INIT_FAILED.fail(format!(
            "the driver's {} is there, and does not load",
            if cfg!(windows) { LIBCUDA } else { "libcuda" }
        ));
        return finding.because(format!("The loader says: {message}")).remedy(super::absent::supply_libcuda(seen));
    }
    let first_gpu = || seen.cuda.reply.devices.first()?.error;
    let status = seen.cuda.error().or_else(first_gpu).unwrap_or(100);
    let is_native = cfg!(unix) && seen.place.platform == Platform::Native;
    let lacks_uvm =
        is_native && seen.kernel.module.is_some() && !(seen.kernel.uvm_loaded && seen.kernel.has_node("nvidia-uvm"));
    let advice =
        |summary: &str, cure: &str| INIT_FAILED.fail(summary).remedy(wherever_the_module_is(seen, Remedy::new(cure)));
    let finding = match status {
        802 if is_native => fabric_manager(seen),
        805..=810 => advice(
            "this process is set up to use MPS, whose daemon does not serve it",
            "Restart nvidia-cuda-mps-control, or stop it and unset CUDA_MPS_PIPE_DIRECTORY.",
        ),
        102 if cfg!(windows) => advice("the virtual GPU has no licence", "Give the vGPU driver a licence token."),
        102 => advice("the virtual GPU has no licence", "Give nvidia-gridd a licence token, and restart that service."),
        2 if cfg!(windows) => {
            advice("there is not enough memory for CUDA to start", "Close other programs, or enlarge the page file.")
        }
        2 => advice(
            "there is not enough memory for CUDA to start",
            "Lift any limit on address space (ulimit -v), which CUDA reserves by the terabyte, and free some memory.",
        ),
        3 | 304 | 999 if lacks_uvm => missing_uvm(seen),
        999 if is_native && seen.nvml.error().is_none() => broken_uvm(seen),
        _ => {
            let finding = INIT_FAILED.fail(format!("the driver does not start CUDA: {}", cuda_error(status)));
            return finding
                .with_evidence(seen.answers().into_iter().skip(1))
                .remedy(restart(seen).note(super::KERNEL_LOG))
                .with_remedies(cfg!(windows).then(|| crate::driver::install::driver(seen)));
        }
    };
    finding.with_evidence(seen.answers())
}

fn missing_uvm(seen: &Observed) -> Finding {
    let load = Remedy::new("Load nvidia_uvm, and create its device file.")
        .run_as_root(words!["modprobe", "nvidia_uvm"])
        .run_as_root(words!["nvidia-modprobe", "-u", "-c", "0"]);
    let summary = if seen.kernel.uvm_loaded {
        "the device file /dev/nvidia-uvm, which CUDA needs, is missing"
    } else {
        "the kernel module nvidia_uvm, which CUDA needs, is not loaded"
    };
    INIT_FAILED.fail(summary).remedy(wherever_the_module_is(seen, load))
}

fn broken_uvm(seen: &Observed) -> Finding {
    let reload = Remedy::new("Close every program that uses CUDA, and reload nvidia_uvm.")
        .run_as_root(words!["rmmod", "nvidia_uvm"])
        .run_as_root(words!["modprobe", "nvidia_uvm"])
        .chained();
    let slept = if seen.disk.has_slept { "This machine has been suspended, which" } else { "A suspend" };
    INIT_FAILED
        .fail("the driver runs, and CUDA does not start")
        .because(format!("{slept} often leaves the kernel module nvidia_uvm in that state."))
        .remedy(wherever_the_module_is(seen, reload))
        .remedy(restart(seen))
}

fn fabric_manager(seen: &Observed) -> Finding {
    let finding = INIT_FAILED
        .fail("the GPUs are waiting for Fabric Manager")
        .because("Where NVSwitch joins the GPUs, that service must run, and be of exactly the driver's release.");
    let driver = seen.release();
    let package = seen.disk.packages.iter().find(|(name, _)| name.starts_with("nvidia-fabricmanager"));
    let installed = package.and_then(|(_, version)| Version::leading(version));
    let differs = installed.filter(|installed| driver.as_ref().is_some_and(|driver| driver != installed));
    let start = |remedy: Remedy| {
        let service = |verb| words!["systemctl", verb, "nvidia-fabricmanager"];
        wherever_the_module_is(seen, remedy.run_as_root(service("enable")).run_as_root(service("restart")))
    };
    let release = driver.as_ref().map_or_else(|| "of the driver's release".to_owned(), ToString::to_string);
    let steps = driver.and_then(|driver| fabric_manager_package(seen, &driver)).unwrap_or_default();
    let install = start(Remedy::new(format!("Install Fabric Manager {release}, and start it.")).then(steps));
    // A container cannot see what its host has installed.
    let may_be_sound = (seen.disk.has_fabric_manager || seen.place.container.is_some()) && differs.is_none();
    finding
        .with_evidence(differs.map(|installed| format!("Fabric Manager {installed} is installed.")))
        .with_remedies(may_be_sound.then(|| start(Remedy::new("Start Fabric Manager."))))
        .remedy(install)
}

/// The names are those that NVIDIA's driver containers install. From branch 620 they change again.
fn fabric_manager_package(seen: &Observed, driver: &Version) -> Option<Vec<crate::fix::Action>> {
    let manager = seen.system.distribution.package_manager().filter(|_| seen.place.container.is_none())?;
    let package = match (manager, driver.major()) {
        (_, 620..) | (PackageManager::Zypper | PackageManager::Pacman, _) => return None,
        (PackageManager::Apt, 580..) => format!("nvidia-fabricmanager={driver}-*"),
        (PackageManager::Apt, branch) => format!("nvidia-fabricmanager-{branch}={driver}-*"),
        (PackageManager::Dnf, 580..) => format!("nvidia-fabricmanager-{driver}"),
        (PackageManager::Dnf, _) => format!("nvidia-fabric-manager-{driver}"),
    };
    let downgrade = (manager == PackageManager::Apt).then(|| "--allow-downgrades".to_owned());
    Some(Packages(manager).install(&downgrade.into_iter().chain([package]).collect::<Vec<_>>()))
}
