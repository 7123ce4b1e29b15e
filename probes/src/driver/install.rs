//! How to install a driver: which branch and flavour the GPUs need, and each distribution's commands.

use super::Gpu;
use super::linux::Platform;
use super::observed::Observed;
use super::tables::{Generation, first_branch_for};
use crate::fix::{Action, Packages, Remedy, nvidia_repository};
use crate::report::Need;
use crate::system::{PackageManager, System};
use crate::words;

/// The long-term branch that Ubuntu packages for every supported release, and the last for Pascal.
const LONG_TERM: u32 = 580;

/// The driver that suits a machine's GPUs.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    /// The open module; any branch from [`LONG_TERM`] on will do.
    Open,
    /// The open module of the newest branch, for a GPU or a CUDA that the tables do not know.
    Newest,
    /// The proprietary module of this branch, the last for the GPU.
    Legacy(u32),
}

impl Choice {
    fn for_gpus(generations: &[Option<&Generation>]) -> Self {
        let known = || generations.iter().flatten();
        let is_usable = |generation: &&&Generation| generation.last_branch.is_none_or(|last| last >= LONG_TERM);
        // A card that no current CUDA supports must not hold back the others.
        let limit = match known().find(is_usable) {
            Some(_) => known().filter(is_usable).filter_map(|generation| generation.last_branch).min(),
            None => known().filter_map(|generation| generation.last_branch).max(),
        };
        match limit {
            _ if generations.iter().any(Option::is_none) => Self::Newest,
            Some(branch) if !known().any(|generation| generation.open_only) => Self::Legacy(branch),
            _ => Self::Open,
        }
    }

    fn described(self) -> String {
        match self {
            Self::Legacy(branch) if cfg!(windows) => {
                format!("NVIDIA's driver of branch {branch}, the last for this GPU")
            }
            _ if cfg!(windows) => "NVIDIA's current driver".to_owned(),
            Self::Open | Self::Newest => "NVIDIA's driver with the open kernel module".to_owned(),
            Self::Legacy(branch) => format!("NVIDIA's driver {branch} with the proprietary kernel module"),
        }
    }
}

/// Installs the driver that the cards on the bus need.
pub(super) fn driver(seen: &Observed) -> Remedy {
    let choice = Choice::for_gpus(&seen.kernel.cards.iter().map(|card| card.generation()).collect::<Vec<_>>());
    let mut remedy = remedy(seen, &seen.system, choice, &format!("Install {}", choice.described()));
    if let Choice::Legacy(branch @ ..LONG_TERM) = choice {
        remedy = remedy.note(format!("No later driver knows this GPU, and {branch} is too old for cuDNN 9."));
    }
    let enrol = "Secure Boot is on, so the module's key must be enrolled: run cudnn-doctor again after the reboot.";
    if seen.disk.secure_boot { remedy.note(enrol) } else { remedy }
}

pub(super) fn upgrade(seen: Option<&Observed>, system: &System, gpus: &[Gpu], cuda_major: u32) -> Option<Remedy> {
    let branch = first_branch_for(cuda_major);
    let generations: Vec<_> = gpus.iter().map(|gpu| Generation::of_capability(gpu.capability)).collect();
    let limits = generations.iter().flatten().filter_map(|generation| generation.last_branch);
    if limits.min().is_some_and(|last| branch.is_none_or(|needed| needed > last)) {
        return None;
    }
    let goal = branch.map_or_else(|| format!("one that runs CUDA {cuda_major}"), |branch| format!("{branch} or later"));
    let Some(seen) = seen else {
        return Some(Remedy::new(format!("Upgrade the driver to {goal} on the machines that will run this.")));
    };
    Some(match (seen.place.platform, seen.place.container) {
        (Platform::Wsl1 | Platform::Wsl2, _) => {
            Remedy::new(format!("Upgrade the NVIDIA driver in Windows to {goal}, and restart WSL."))
                .snippet("wsl --shutdown")
                .note("Install no driver inside WSL.")
        }
        (Platform::Jetson, _) => Remedy::new(format!("Move this Jetson to a JetPack release with CUDA {cuda_major}.")),
        (Platform::Native, Some(_)) => {
            Remedy::new(format!("Upgrade the driver on the container's host to {goal}. Install none in the container."))
                .needing(Need::NewContainer)
        }
        (Platform::Native, None) => match seen.place.batch_system {
            Some(_) => Remedy::new(format!("Ask the cluster's administrators for a node whose driver is {goal}.")),
            None => {
                // A card that is hidden from CUDA may still drive the screen.
                let cards = seen.kernel.cards.iter().filter_map(|card| card.generation().map(Some));
                let choice = match Choice::for_gpus(&generations.into_iter().chain(cards).collect::<Vec<_>>()) {
                    _ if branch.is_none_or(|branch| branch > LONG_TERM) => Choice::Newest,
                    choice => choice,
                };
                remedy(seen, system, choice, &format!("Upgrade the driver to {goal}"))
            }
        },
    })
}

fn remedy(seen: &Observed, system: &System, choice: Choice, what: &str) -> Remedy {
    let remedy = Remedy::new(format!("{what}, then reboot.")).needing(Need::Reboot);
    let distribution = &system.distribution;
    if distribution.id == "nixos" {
        let legacy = if let Choice::Legacy(branch) = choice { Some(branch) } else { None };
        let package =
            |branch| format!("hardware.nvidia.package = config.boot.kernelPackages.nvidiaPackages.legacy_{branch};");
        let mut remedy = remedy
            .snippet("hardware.graphics.enable = true;")
            .snippet(r#"services.xserver.videoDrivers = [ "nvidia" ];"#)
            .snippet(format!("hardware.nvidia.open = {};", legacy.is_none()))
            .note("Put these lines in configuration.nix, and run nixos-rebuild boot.");
        remedy.snippet.extend(legacy.map(package));
        return remedy;
    }
    let Some(steps) = distribution
        .package_manager()
        .and_then(|manager| steps(system, manager, choice, seen.place.has_runfile_driver))
    else {
        let source = match (choice, distribution.package_manager()) {
            (Choice::Legacy(branch), Some(PackageManager::Pacman)) => format!("the AUR, as nvidia-{branch}xx-dkms"),
            _ if cfg!(windows) => "the NVIDIA App or https://www.nvidia.com/drivers".to_owned(),
            _ => "the distribution's packages or https://www.nvidia.com/drivers".to_owned(),
        };
        return remedy.note(format!("Take {} from {source}.", choice.described()));
    };
    let remedy = remedy.then(steps);
    match distribution.id.as_str() {
        "debian" => remedy.note("apt's sources must include Debian's contrib, non-free and non-free-firmware."),
        "rhel" | "ol" => remedy.note("The driver needs dkms, from the EPEL repository."),
        _ => remedy,
    }
}

/// The package with which modules are built for the running kernel.
pub(super) fn kernel_headers(system: &System, manager: PackageManager) -> Option<String> {
    let kernel = system.kernel.as_deref()?;
    let flavour = kernel.rsplit('-').next().filter(|flavour| flavour.chars().all(char::is_alphabetic));
    Some(match (manager, flavour) {
        (PackageManager::Apt, Some("pve")) => format!("proxmox-headers-{kernel}"),
        (PackageManager::Apt, _) => format!("linux-headers-{kernel}"),
        (PackageManager::Dnf, _) => format!("kernel-devel-{kernel}"),
        (PackageManager::Zypper, flavour) => format!("kernel-{}-devel", flavour.unwrap_or("default")),
        (PackageManager::Pacman, Some("MANJARO")) => {
            format!("linux{}-headers", kernel.split('.').take(2).collect::<String>())
        }
        (PackageManager::Pacman, Some(flavour)) => format!("linux-{flavour}-headers"),
        (PackageManager::Pacman, None) => "linux-headers".to_owned(),
    })
}

fn steps(system: &System, manager: PackageManager, choice: Choice, over_runfile: bool) -> Option<Vec<Action>> {
    let distribution = &system.distribution;
    let release: u32 = distribution.release.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
    let as_root = |words| vec![Action::Run { words, root: true }];
    let install = |packages: &[&str]| {
        let headers = kernel_headers(system, manager);
        // The packages of two driver branches conflict.
        let replacing = (manager == PackageManager::Dnf).then_some("--allowerasing");
        let packages = [replacing.as_slice(), headers.as_deref().as_slice(), packages].concat();
        if !over_runfile {
            return Packages(manager).install(&packages);
        }
        let mut steps = Packages(manager).install(&[&[Packages(manager).download_only()], &packages[..]].concat());
        let (download, install) = (steps.pop(), Packages(manager).install(&packages).pop());
        let uninstall = as_root(words!["nvidia-uninstall", "--silent"]);
        steps.push(Action::chain(download.into_iter().chain(uninstall).chain(install)));
        steps
    };
    let from_nvidia = |steps: &[Vec<Action>]| Some([nvidia_repository(system)?, steps.concat()].concat());
    match (manager, choice) {
        (PackageManager::Apt, _) if distribution.is_like("ubuntu") => match choice {
            Choice::Open => Some(install(&[&format!("nvidia-driver-{LONG_TERM}-open")])),
            Choice::Legacy(branch @ 470..) => Some(install(&[&format!("nvidia-driver-{branch}")])),
            Choice::Legacy(_) => None,
            Choice::Newest => from_nvidia(&[install(&["nvidia-open"])]),
        },
        // NVIDIA's repository for Debian 13 begins after the long-term branch.
        (PackageManager::Apt, Choice::Legacy(LONG_TERM)) if release == 12 => {
            let pin = Packages(manager).install(&[format!("nvidia-driver-pinning-{LONG_TERM}")]);
            from_nvidia(&[pin, install(&["--allow-downgrades", "cuda-drivers"])])
        }
        (PackageManager::Dnf, _) if distribution.id == "fedora" => {
            let fusion = |part| {
                format!("https://mirrors.rpmfusion.org/{part}/fedora/rpmfusion-{part}-release-{release}.noarch.rpm")
            };
            let branch = match choice {
                Choice::Legacy(branch) if branch < LONG_TERM || release >= 44 => format!("-{branch}xx"),
                _ => String::new(),
            };
            let driver = install(&[&format!("akmod-nvidia{branch}"), &format!("xorg-x11-drv-nvidia{branch}-cuda")]);
            Some([Packages(manager).install(&["free", "nonfree"].map(fusion)), driver].concat())
        }
        (PackageManager::Dnf, Choice::Open | Choice::Newest | Choice::Legacy(LONG_TERM)) => {
            let has_epel = !["rhel", "ol", "amzn"].contains(&distribution.id.as_str());
            let epel = if has_epel { Packages(manager).install(&["epel-release"]) } else { Vec::new() };
            let (stream, package) = match choice {
                Choice::Legacy(branch) => (format!("nvidia-driver:{branch}-dkms"), "cuda-drivers"),
                _ => ("nvidia-driver:open-dkms".to_owned(), "nvidia-open"),
            };
            // Module streams ended with release 10. Amazon Linux counts in years and has them.
            if (10..2000).contains(&release) {
                return from_nvidia(&[epel, install(&[package])]).filter(|_| package == "nvidia-open");
            }
            let reset = as_root(words!["dnf", "module", "reset", "-y", "nvidia-driver"]);
            from_nvidia(&[epel, reset, as_root(words!["dnf", "module", "enable", "-y", stream]), install(&[package])])
        }
        (PackageManager::Zypper, Choice::Legacy(LONG_TERM)) => {
            from_nvidia(&[install(&[&format!("cuda-drivers-{LONG_TERM}")])])
        }
        (_, Choice::Legacy(_)) => None,
        (PackageManager::Pacman, _) => Some(install(&["nvidia-open-dkms", "nvidia-utils"])),
        (PackageManager::Apt | PackageManager::Zypper, _) => from_nvidia(&[install(&["nvidia-open"])]),
    }
}

/// The package that holds a driver's libcuda.
pub(super) fn libcuda_package(seen: &Observed, manager: PackageManager, branch: u32) -> String {
    let distribution = &seen.system.distribution;
    let mut installed = seen.disk.packages.iter().map(|(name, _)| name);
    if let Some(name) = installed.find(|name| name.starts_with("libnvidia-compute") || name.ends_with("cuda1")) {
        return name.clone();
    }
    match manager {
        PackageManager::Apt if distribution.is_like("ubuntu") => format!("libnvidia-compute-{branch}"),
        PackageManager::Apt => "libcuda1".to_owned(),
        PackageManager::Dnf if distribution.id == "fedora" => "xorg-x11-drv-nvidia-cuda-libs".to_owned(),
        PackageManager::Dnf => "nvidia-driver-cuda-libs".to_owned(),
        PackageManager::Zypper => format!("nvidia-compute-G0{}", if branch > LONG_TERM { 7 } else { 6 }),
        PackageManager::Pacman => "nvidia-utils".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::{Capability, inventory};
    use crate::{Context, Host, Options, Registry};

    #[test]
    fn no_upgrade_is_offered_beyond_a_gpus_last_branch() {
        let context = Context::new(&Registry::standard(), Options::default(), Host::current());
        let advice = |major, minor, cuda| {
            let gpus = inventory::assumed(&[Capability::new(9, 0), Capability::new(major, minor)]);
            upgrade(None, context.system(), &gpus, cuda).map(|remedy| remedy.summary)
        };
        assert!(advice(7, 0, 13).unwrap().contains("580 or later"));
        assert!(advice(8, 9, 14).unwrap().contains("one that runs CUDA 14"));
        assert_eq!((advice(3, 7, 12), advice(7, 0, 14)), (None, None));
    }

    #[cfg(unix)]
    #[test]
    fn only_a_system_that_owns_its_driver_gets_commands() {
        let advice = |marker: &str| {
            let root = tempfile::tempdir().unwrap();
            for (file, text) in [("etc/os-release", "ID=ubuntu\nVERSION_ID=24.04"), (marker, "")] {
                std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
                std::fs::write(root.path().join(file), text).unwrap();
            }
            let host = Host::with_variables([(crate::host::ROOT_VARIABLE, root.path())]);
            let context = Context::new(&Registry::standard(), Options::default(), host);
            let gpus = inventory::assumed(&[Capability::new(8, 9)]);
            upgrade(Some(&Observed::read(&context)), context.system(), &gpus, 13).unwrap()
        };
        for (marker, place) in [(".dockerenv", "host"), ("dev/dxg", "Windows"), ("etc/nv_tegra_release", "JetPack")] {
            let remedy = advice(marker);
            assert!(remedy.actions.is_empty() && remedy.summary.contains(place), "{remedy:?}");
        }
        let steps = format!("{:?}", advice("usr/bin/nvidia-uninstall").actions);
        let order =
            [steps.find("--download-only"), steps.find("nvidia-uninstall"), steps.rfind("nvidia-driver-580-open")];
        assert!(order.map(Option::unwrap).is_sorted(), "{steps}");
    }
}
