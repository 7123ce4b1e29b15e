//! Cures that build, sign or ship the kernel module, through whichever system built it before.

use std::path::Path;

use crate::driver::install;
use crate::driver::linux::{ModuleFile, kernel_order};
use crate::driver::observed::Observed;
use crate::fix::{Action, Packages, Remedy};
use crate::host::{file_name, folder_of};
use crate::report::Need;
use crate::system::PackageManager;
use crate::words;

/// Makes the module for the running kernel, and loads it.
pub fn rebuild(seen: &Observed) -> Remedy {
    let remedy = for_running_kernel(seen);
    if remedy.needs.contains(&Need::Reboot) { remedy } else { remedy.run_as_root(words!["modprobe", "nvidia"]) }
}

/// The DKMS source of the installed libraries' release, or else the newest, as `name/release`.
fn dkms_source(seen: &Observed) -> Option<String> {
    let (sources, libraries) = (&seen.disk.dkms, seen.library_release());
    let (name, release) = sources.iter().find(|(_, release)| Some(release) == libraries.as_ref()).or(sources.first())?;
    Some(format!("{name}/{release}"))
}

/// Makes the module for the running kernel.
pub fn for_running_kernel(seen: &Observed) -> Remedy {
    let (disk, kernel) = (&seen.disk, seen.running_kernel());
    let Some(manager) = seen.system.distribution.package_manager() else { return install::driver(seen) };
    let by_dkms = !disk.dkms.is_empty() || disk.modules.iter().any(|module| folder_of(&module.path).ends_with("dkms"));
    let headers = Packages(manager).install(install::kernel_headers(&seen.system, manager).as_slice());
    let build = Remedy::new("Build the module for the running kernel, and load it.").then(headers);
    let dkms = match dkms_source(seen) {
        Some(source) => words!["dkms", "install", source, "-k", kernel],
        None => words!["dkms", "autoinstall", "-k", kernel],
    };
    match disk.modules.iter().find_map(|module| ubuntu_package(module, kernel)) {
        _ if disk.has_akmods => build.run_as_root(words!["akmods", "--force", "--kernels", kernel]),
        _ if by_dkms => build
            .run_as_root(dkms)
            .note("If the build fails, this driver is too old for the kernel: install a newer one."),
        Some(package) => Remedy::new("Install the module that Ubuntu built for the running kernel, and load it.")
            .then(Packages(manager).install(&[package])),
        None => install::driver(seen),
    }
}

/// Ubuntu ships built modules in folders such as `kernel/nvidia-570srv-open`, a package for each kernel.
fn ubuntu_package(module: &ModuleFile, kernel: &str) -> Option<String> {
    let folder = file_name(folder_of(&module.path));
    let variant = folder.strip_prefix("nvidia-").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
    Some(format!("linux-modules-nvidia-{}-{kernel}", variant.replace("srv", "-server")))
}

/// Builds the module from this source again, over the one that is there.
pub fn rebuild_with_dkms(seen: &Observed, source: &str) -> Action {
    Action::chain(["build", "install"].map(|step| Action::Run {
        words: words!["dkms", step, "--force", source, "-k", seen.running_kernel()],
        root: true,
    }))
}

/// Rebuilds the module, which signs it, and has the firmware learn the key.
pub fn sign(seen: &Observed, module: &ModuleFile) -> Remedy {
    let (disk, distribution) = (&seen.disk, &seen.system.distribution);
    let tools = distribution.package_manager().map(|manager| Packages(manager).install(&["mokutil"]));
    let remedy = Remedy::new("Sign the module by building it again, enrol its key with mokutil, then reboot.")
        .then(tools.unwrap_or_default());
    if disk.has_akmods {
        let rebuild = words!["akmods", "--force", "--rebuild", "--kernels", seen.running_kernel()];
        let remedy = remedy.run_as_root(words!["kmodgenca", "-a"]).run_as_root(rebuild);
        return enrol(remedy, Path::new("/etc/pki/akmods/certs/public_key.der"));
    }
    let by_file = || Some(format!("{}/{}", file_name(&module.path).split('.').next()?, module.release.as_ref()?));
    let Some(source) = dkms_source(seen).or_else(by_file) else { return install::driver(seen) };
    let (remedy, key) = if distribution.is_like("ubuntu") {
        (remedy.run_as_root(words!["update-secureboot-policy", "--new-key"]), "/var/lib/shim-signed/mok/MOK.der")
    } else {
        (remedy, "/var/lib/dkms/mok.pub")
    };
    enrol(remedy.then([rebuild_with_dkms(seen, &source)]), Path::new(key))
}

/// Adds the step that has the firmware learn a key.
pub fn enrol(remedy: Remedy, key: &Path) -> Remedy {
    remedy
        .run_as_root(words!["mokutil", "--import", key])
        .note("mokutil asks you to make up a password. At the next boot, choose \"Enroll MOK\" on the blue screen and type it.")
        .needing(Need::Reboot)
}

/// The boot image holds its own copy of the modules and their settings. Only that of the next boot is
/// rebuilt, so that the older kernels stay as a way back.
pub fn boot_image(seen: &Observed) -> Option<Action> {
    let kernels = seen.disk.kernels.iter().map(String::as_str).chain([seen.running_kernel()]);
    let kernel = kernels.max_by_key(|kernel| kernel_order(kernel))?;
    let words = match seen.system.distribution.package_manager()? {
        PackageManager::Apt => words!["update-initramfs", "-u", "-k", kernel],
        PackageManager::Dnf | PackageManager::Zypper => words!["dracut", "--force", "--kver", kernel],
        PackageManager::Pacman => words!["mkinitcpio", "-P"],
    };
    Some(Action::Run { words, root: true })
}
