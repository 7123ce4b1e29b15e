//! The kernel module and the libraries are of different releases.

use super::build;
use crate::driver::install;
use crate::driver::linux::{Kind, ModuleFile, Platform, kernel_order};
use crate::driver::observed::Observed;
use crate::fix::Remedy;
use crate::report::Need;
use crate::{Code, Finding, Signature, Version};

pub static VERSION_MISMATCH: Code = Code {
    id: "driver-version-mismatch",
    title: "The kernel module and the driver's libraries are of different releases",
    explanation: "The two halves of the driver work together only when their releases are the same. An update, \
        often an automatic one, replaces the libraries at once, while the old module stays in memory.",
    cure: "Reboot, if the module on disk matches the libraries. If it does not, a reboot brings the same module \
        back: build or install the matching one first.",
    signatures: &[
        Signature::new(10, &["Driver/library version mismatch"]),
        Signature::new(10, &["NVRM: API mismatch"]),
        Signature::new(9, &["does not match DSO version"]),
        Signature::new(6, &["unsupported display driver / cuda driver combination"]),
        Signature::new(6, &["CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"]),
        Signature::new(6, &["CUDA", "error 803"]),
        Signature::new(6, &["Error 803"]),
        Signature::new(3, &["forward compatibility was attempted on non supported HW"]),
    ],
};

const NVML_MISMATCH: Option<u32> = Some(18);

pub fn releases_differ(seen: &Observed) -> Option<Finding> {
    let module = seen.module_release().filter(|_| seen.place.platform == Platform::Native);
    let libraries = seen.library_release().filter(|libraries| module.is_some_and(|module| module != libraries));
    let is_drivers_own = seen.disk.taken.as_ref().is_some_and(|taken| taken.kind == Kind::Driver);
    // A newer libcuda takes itself for cuda-compat, so a GeForce answers 804.
    let reported = seen.nvml.error() == NVML_MISMATCH || matches!(seen.cuda.error(), Some(803 | 804));
    if !(reported || (libraries.is_some() && is_drivers_own)) {
        return None;
    }
    let summary = match (module, &libraries) {
        (Some(module), Some(libraries)) => {
            format!("the running kernel module is {module}, and the driver's libraries are {libraries}")
        }
        (Some(module), None) => format!("the driver's libraries do not match the running kernel module, {module}"),
        (None, _) => "the driver's libraries do not match the running driver".to_owned(),
    };
    let finding = VERSION_MISMATCH.fail(summary).with_evidence(seen.answers());
    Some(match libraries {
        _ if seen.place.container.is_some() => finding.remedy(in_container()),
        Some(libraries) => cured(finding, seen, &libraries),
        None => finding.remedy(super::restart(seen)).with_remedies(cfg!(windows).then(|| install::driver(seen))),
    })
}

fn in_container() -> Remedy {
    Remedy::new("Start a new container, so that it gets the host's present libraries. If nvidia-smi fails on the host too, reboot the host first.")
        .note("If the image has driver packages of its own, remove them from it.")
        .note("With CDI, run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` on the host after a driver update.")
        .needing(Need::NewContainer)
}

fn cured(finding: Finding, seen: &Observed, libraries: &Version) -> Finding {
    let running = kernel_order(seen.running_kernel());
    // The next boot takes the newest kernel.
    let next = seen.disk.modules.first().filter(|module| kernel_order(&module.kernel) >= running);
    let Some(ModuleFile { path, release: Some(on_disk), .. }) = next else {
        return finding.remedy(super::restart(seen)).remedy(install::driver(seen));
    };
    if on_disk == libraries {
        let boot_image =
            Remedy::new("If a reboot brought the old module back, rebuild the boot image and reboot again.")
                .then(build::boot_image(seen))
                .needing(Need::Reboot);
        return finding
            .because(format!("The driver was updated while it ran: the module on disk is already {on_disk}."))
            .remedy(super::restart(seen))
            .remedy(boot_image);
    }
    let source = seen.disk.dkms.iter().find(|(_, release)| release == libraries);
    let rebuild = source.map(|(name, release)| {
        Remedy::new(format!("Build and install the module of release {release}, then reboot."))
            .then([build::rebuild_with_dkms(seen, &format!("{name}/{release}"))])
            .then(build::boot_image(seen))
            .needing(Need::Reboot)
    });
    finding
        .because(format!("A reboot alone will not help, since {} is {on_disk}.", path.display()))
        .with_remedies(rebuild)
        .remedy(install::driver(seen))
}

/// CUDA works, so only programs that ask NVML are affected.
pub fn nvml_differs(seen: &Observed) -> Option<Finding> {
    let path = seen.nvml.real_path.as_ref().filter(|_| seen.nvml.error() == NVML_MISMATCH)?;
    Some(
        VERSION_MISMATCH
            .warn("the NVML library does not match the running kernel module, though CUDA works")
            .because(format!("nvidia-smi, NCCL and PyTorch's memory statistics use {}, and will fail.", path.display()))
            .remedy(
                super::restart(seen).note("If it stays so, that file is left over from another driver: remove it."),
            ),
    )
}
