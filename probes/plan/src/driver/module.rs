//! Builds, signs and loads the kernel module, through whichever system built it before.

use std::path::Path;

use model::driver::{Card, DriverCase, ModuleFile, kernel_order};
use model::paths::{file_name, folder_of};
use model::plan::{Action, Intent, Plan, Risk, Step};
use model::report::Need;
use model::system::{Os, PackageManager};
use model::{DriverVersion, words};

use super::install;
use crate::installers::packages::Packages;
use crate::steps;

pub fn loading(seen: &DriverCase<'_>) -> Plan {
    let plan =
        Plan::new("Load the module.").run_as_root(words!["modprobe", "nvidia"]).note(super::kernel_log(Os::Linux));
    if seen.disk.secure_boot {
        plan.note("Secure Boot is on: \"Key was rejected\" means that the module's key must be enrolled with mokutil.")
    } else {
        plan
    }
}

/// For a card that is set aside for virtual machines.
pub fn taking_card(card: &Card) -> Vec<Plan> {
    let (holder, address) = (card.holder.as_deref().unwrap_or_default(), &card.address);
    let tell = |file: String, value: &str| {
        Step::new(
            Intent::RunCommand,
            Risk::OnlyShown,
            [Action::TellKernel { file: file.into(), value: value.to_owned() }],
        )
    };
    let hand_over = Plan::new(format!(
        "Stop any virtual machine that uses the card, and move it from {holder} to nvidia."
    ))
    .then([
        tell(format!("/sys/bus/pci/devices/{address}/driver_override"), "nvidia"),
        tell(format!("/sys/bus/pci/drivers/{holder}/unbind"), address),
    ])
    .run_as_root(words!["modprobe", "nvidia"])
    .then([tell("/sys/bus/pci/drivers_probe".to_owned(), address)])
    .chained()
    .note(format!(
        "To keep it so, take the card's id out of {holder}'s options in /etc/modprobe.d or the kernel's command line."
    ));
    vec![hand_over, Plan::new("Run the program in the virtual machine that has the card.")]
}

pub fn blacklisting_nouveau(seen: &DriverCase<'_>) -> Plan {
    let lines = words!["blacklist nouveau", "options nouveau modeset=0", "blacklist nova_core"];
    // Without a module to take its place, the screen would have no driver after the reboot.
    let lacks_module = seen.disk.module_for(seen.running_kernel()).is_none() && !seen.disk.kernels.is_empty();
    let build = if lacks_module { for_running_kernel(seen).steps } else { Vec::new() };
    let blacklist = Step { risk: Risk::OnlyShown, ..steps::add_lines("/etc/modprobe.d/blacklist-nouveau.conf", lines) };
    let plan = Plan::new("Blacklist nouveau, rebuild the boot image, then reboot.")
        .then(build)
        .then([blacklist])
        .then(boot_image(seen))
        .needing(Need::Reboot);
    if lacks_module { plan.chained() } else { plan }
}

pub fn unblocking(seen: &DriverCase<'_>) -> Plan {
    let lines = &seen.disk.nvidia_blocked_by;
    if lines.iter().any(|line| line.file.ends_with("blacklist-nvidia.conf"))
        && seen.disk.packages.iter().any(|(name, _)| name == "nvidia-prime")
    {
        return Plan::new("Switch the NVIDIA GPU back on, then reboot.")
            .run_as_root(words!["prime-select", "on-demand"])
            .needing(Need::Reboot);
    }
    Plan::new("Take the block away, and load the module.")
        .then(lines.iter().map(steps::comment_out))
        .run_as_root(words!["modprobe", "nvidia"])
}

/// For a module that exists only for other kernels.
pub fn matching_the_kernel(seen: &DriverCase<'_>) -> Vec<Plan> {
    let (Some(newest), running) = (seen.disk.modules.first(), seen.running_kernel()) else {
        return vec![rebuild(seen)];
    };
    let reboot =
        Plan::new(format!("Reboot into kernel {}, which has the module.", newest.kernel)).needing(Need::Reboot);
    if kernel_order(&newest.kernel) <= kernel_order(running) {
        return vec![rebuild(seen), reboot];
    }
    // An update that removed the running kernel's files took its headers too.
    [reboot]
        .into_iter()
        .chain(seen.disk.kernels.iter().any(|kernel| kernel == running).then(|| rebuild(seen)))
        .collect()
}

/// For a running module of another release than the libraries.
pub fn matching_the_libraries(seen: &DriverCase<'_>, libraries: &DriverVersion) -> Vec<Plan> {
    let with_boot_image = |plan: Plan| plan.then(boot_image(seen)).needing(Need::Reboot);
    match seen.disk.module_of_next_boot(seen.running_kernel()).and_then(|module| module.release.as_ref()) {
        None => vec![super::restart(seen), install::driver(seen)],
        Some(on_disk) if on_disk == libraries => vec![
            super::restart(seen),
            with_boot_image(Plan::new(
                "If a reboot brought the old module back, rebuild the boot image and reboot again.",
            )),
        ],
        Some(_) => {
            let rebuild = |(name, release): &(String, DriverVersion)| {
                with_boot_image(
                    Plan::new(format!("Build and install the module of release {release}, then reboot."))
                        .then(rebuild_with_dkms(seen, &format!("{name}/{release}"))),
                )
            };
            seen.disk
                .dkms
                .iter()
                .find(|(_, release)| release == libraries)
                .map(rebuild)
                .into_iter()
                .chain([install::driver(seen)])
                .collect()
        }
    }
}

/// Makes the module for the running kernel, and loads it.
pub fn rebuild(seen: &DriverCase<'_>) -> Plan {
    let plan = for_running_kernel(seen);
    if plan.needs.contains(&Need::Reboot) { plan } else { plan.run_as_root(words!["modprobe", "nvidia"]) }
}

/// The DKMS source of the installed libraries' release, or else the newest, as `name/release`.
fn dkms_source(seen: &DriverCase<'_>) -> Option<String> {
    let (sources, libraries) = (&seen.disk.dkms, seen.library_release());
    let (name, release) = sources.iter().find(|(_, release)| Some(release) == libraries.as_ref()).or(sources.first())?;
    Some(format!("{name}/{release}"))
}

/// Makes the module for the running kernel.
fn for_running_kernel(seen: &DriverCase<'_>) -> Plan {
    let (disk, kernel) = (&seen.disk, seen.running_kernel());
    let Some(manager) = seen.system.distribution.package_manager() else { return install::driver(seen) };
    let by_dkms = !disk.dkms.is_empty() || disk.modules.iter().any(|module| folder_of(&module.path).ends_with("dkms"));
    let headers = Packages(manager).install(install::kernel_headers(seen.system, manager).as_slice());
    let build = Plan::new("Build the module for the running kernel, and load it.").then(headers);
    let dkms = match dkms_source(seen) {
        Some(source) => words!["dkms", "install", source, "-k", kernel],
        None => words!["dkms", "autoinstall", "-k", kernel],
    };
    match disk.modules.iter().find_map(|module| ubuntu_package(module, kernel)) {
        _ if disk.has_akmods => build.run_as_root(words!["akmods", "--force", "--kernels", kernel]),
        _ if by_dkms => build
            .run_as_root(dkms)
            .note("If the build fails, this driver is too old for the kernel: install a newer one."),
        Some(package) => Plan::new("Install the module that Ubuntu built for the running kernel, and load it.")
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
fn rebuild_with_dkms(seen: &DriverCase<'_>, source: &str) -> Vec<Step> {
    steps::chained(
        ["build", "install"]
            .map(|verb| steps::for_driver(words!["dkms", verb, "--force", source, "-k", seen.running_kernel()])),
    )
}

/// Rebuilds the module, which signs it, and has the firmware learn the key.
pub fn sign(seen: &DriverCase<'_>) -> Plan {
    let (disk, distribution) = (&seen.disk, &seen.system.distribution);
    let Some(module) = disk.module_for(seen.running_kernel()) else { return install::driver(seen) };
    let tools = distribution.package_manager().map(|manager| Packages(manager).install(&["mokutil"]));
    let plan = Plan::new("Sign the module by building it again, enrol its key with mokutil, then reboot.")
        .then(tools.unwrap_or_default());
    if disk.has_akmods {
        let rebuild = words!["akmods", "--force", "--rebuild", "--kernels", seen.running_kernel()];
        let plan = plan.run_as_root(words!["kmodgenca", "-a"]).run_as_root(rebuild);
        return enrol(plan, Path::new("/etc/pki/akmods/certs/public_key.der"));
    }
    let by_file = || Some(format!("{}/{}", file_name(&module.path).split('.').next()?, module.release.as_ref()?));
    let Some(source) = dkms_source(seen).or_else(by_file) else { return install::driver(seen) };
    let (plan, key) = if distribution.is_like("ubuntu") {
        (plan.run_as_root(words!["update-secureboot-policy", "--new-key"]), "/var/lib/shim-signed/mok/MOK.der")
    } else {
        (plan, "/var/lib/dkms/mok.pub")
    };
    enrol(plan.then(rebuild_with_dkms(seen, &source)), Path::new(key))
}

/// Adds the step that has the firmware learn a key.
pub fn enrol(plan: Plan, key: &Path) -> Plan {
    plan.run_as_root(words!["mokutil", "--import", key])
        .note(
            "mokutil asks you to make up a password. \
            At the next boot, choose \"Enroll MOK\" on the blue screen and type it.",
        )
        .needing(Need::Reboot)
}

/// The boot image holds its own copy of the modules and their settings. Only that of the next boot is
/// rebuilt, so that the older kernels stay as a way back.
fn boot_image(seen: &DriverCase<'_>) -> Option<Step> {
    let kernels = seen.disk.kernels.iter().map(String::as_str).chain([seen.running_kernel()]);
    let kernel = kernels.max_by_key(|kernel| kernel_order(kernel))?;
    let words = match seen.system.distribution.package_manager()? {
        PackageManager::Apt => words!["update-initramfs", "-u", "-k", kernel],
        PackageManager::Dnf | PackageManager::Zypper => words!["dracut", "--force", "--kver", kernel],
        PackageManager::Pacman => words!["mkinitcpio", "-P"],
    };
    Some(steps::for_driver(words))
}
