//! Commands for a distribution's installer, and NVIDIA's repository for it.

use std::ffi::OsString;

use super::Action;
use crate::system::{PackageManager, System};
use crate::{Version, words};

const REPOSITORIES: &str = "https://developer.download.nvidia.com/compute/cuda/repos";

/// Writes commands for one installer. None of them prompts.
#[derive(Clone, Copy, Debug)]
pub struct Packages(pub PackageManager);

fn as_root(words: Vec<OsString>) -> Action {
    Action::Run { words, root: true }
}

impl Packages {
    /// Installs packages.
    pub fn install(self, packages: &[impl AsRef<str>]) -> Vec<Action> {
        self.with_index(
            packages,
            match self.0 {
                PackageManager::Apt => words!["apt-get", "install", "-y"],
                PackageManager::Dnf => words!["dnf", "install", "-y"],
                PackageManager::Zypper => words!["zypper", "--non-interactive", "--gpg-auto-import-keys", "install"],
                // Refreshing the index would call for an upgrade of the whole system.
                PackageManager::Pacman => words!["pacman", "-S", "--needed", "--noconfirm"],
            },
        )
    }

    /// Installs packages in place of `old`, in one transaction, which removes nothing until all is downloaded.
    pub fn replace(self, old: &str, mut packages: Vec<String>) -> Vec<Action> {
        match self.0 {
            PackageManager::Apt => packages.push(format!("{old}-")),
            PackageManager::Zypper => packages.push(format!("-{old}")),
            PackageManager::Dnf => return vec![named(&packages, words!["dnf", "swap", "-y", old])],
            PackageManager::Pacman => {}
        }
        self.install(&packages)
    }

    /// The option with which an install only downloads.
    pub fn download_only(self) -> &'static str {
        match self.0 {
            PackageManager::Apt | PackageManager::Zypper => "--download-only",
            PackageManager::Dnf | PackageManager::Pacman => "--downloadonly",
        }
    }

    /// Writes installed packages' files afresh.
    pub fn reinstall(self, packages: &[impl AsRef<str>]) -> Vec<Action> {
        self.with_index(
            packages,
            match self.0 {
                PackageManager::Apt => words!["apt-get", "install", "-y", "--reinstall"],
                PackageManager::Dnf => words!["dnf", "reinstall", "-y"],
                PackageManager::Zypper => words!["zypper", "--non-interactive", "install", "--force"],
                PackageManager::Pacman => words!["pacman", "-S", "--noconfirm"],
            },
        )
    }

    /// Container images come without apt's index.
    fn with_index(self, packages: &[impl AsRef<str>], command: Vec<OsString>) -> Vec<Action> {
        let update = (self.0 == PackageManager::Apt).then(|| as_root(words!["apt-get", "update"]));
        update.into_iter().chain([named(packages, command)]).collect()
    }
}

fn named(packages: &[impl AsRef<str>], mut command: Vec<OsString>) -> Action {
    command.extend(packages.iter().map(|package| package.as_ref().into()));
    as_root(command)
}

/// The steps less those that were taken already. apt's index is read again after a new repository.
pub fn without_repeats(actions: impl IntoIterator<Item = Action>) -> Vec<Action> {
    let mut kept: Vec<Action> = Vec::new();
    for action in actions {
        let adds_repository = |earlier: &Action| matches!(earlier, Action::Run { words, .. } if words[0] == "dpkg");
        let is_update = action == as_root(words!["apt-get", "update"]);
        let since = kept.iter().rposition(adds_repository).filter(|_| is_update).unwrap_or(0);
        // Only the last ldconfig sees every new file.
        if action == as_root(words!["ldconfig"]) {
            kept.retain(|earlier| *earlier != action);
        }
        if !kept.iter().skip(since).any(|earlier| *earlier == action) {
            kept.push(action);
        }
    }
    kept
}

/// The commands that add NVIDIA's CUDA repository: none when it is already set up, and `None` when
/// NVIDIA has no repository for this system.
pub fn nvidia_repository(system: &System) -> Option<Vec<Action>> {
    if system.has_nvidia_repository {
        return Some(Vec::new());
    }
    let name = repository_name(system)?;
    let processor = if system.processor == "aarch64" { "sbsa" } else { system.processor };
    let folder = format!("{REPOSITORIES}/{name}/{processor}");
    let definition = format!("{folder}/cuda-{name}.repo");
    Some(match system.distribution.package_manager()? {
        PackageManager::Apt => {
            // Only root can write to apt's own download folder, unlike /tmp.
            let keyring = "/var/cache/apt/archives/cuda-keyring_1.1-1_all.deb";
            let download = words!["curl", "-fsSLo", keyring, format!("{folder}/cuda-keyring_1.1-1_all.deb")];
            let curl = if system.has_curl {
                Vec::new()
            } else {
                Packages(PackageManager::Apt).install(&["curl", "ca-certificates"])
            };
            [curl, vec![as_root(download), as_root(words!["dpkg", "-i", keyring])]].concat()
        }
        // `dnf config-manager` is a plugin, and its syntax differs between dnf 4 and 5.
        PackageManager::Dnf => {
            vec![as_root(words!["curl", "-fsSLo", format!("/etc/yum.repos.d/cuda-{name}.repo"), definition])]
        }
        PackageManager::Zypper => vec![as_root(words!["zypper", "--non-interactive", "addrepo", definition])],
        PackageManager::Pacman => return None,
    })
}

/// The oldest CUDA release that NVIDIA's repository for this system has packages of.
pub fn oldest_packaged_cuda(system: &System) -> Version {
    Version::new(&match repository_name(system).unwrap_or_default().as_str() {
        "ubuntu2004" | "rhel8" | "sles15" | "opensuse15" => [11, 0],
        "ubuntu2204" | "rhel9" | "debian11" => [11, 7],
        "debian12" => [12, 3],
        "ubuntu2404" | "amzn2023" => [12, 5],
        // A distribution that came out after CUDA 13 has nothing older.
        _ => [13, 1],
    })
}

fn repository_name(system: &System) -> Option<String> {
    let distribution = &system.distribution;
    let major = distribution.release.split('.').next().filter(|major| major.parse::<u32>().is_ok())?;
    let ubuntu = match distribution.ubuntu_codename.as_str() {
        "focal" => Some("2004".to_owned()),
        "jammy" => Some("2204".to_owned()),
        "noble" => Some("2404".to_owned()),
        // NVIDIA serves the long-term releases: April of even years.
        _ => Some(format!("{major}04")).filter(|_| {
            distribution.id == "ubuntu"
                && distribution.release.ends_with(".04")
                && major.ends_with(['0', '2', '4', '6', '8'])
        }),
    };
    match distribution.id.as_str() {
        "debian" | "amzn" | "sles" => Some(format!("{}{major}", distribution.id)),
        "opensuse-leap" => Some(format!("opensuse{major}")),
        // The Fedora repositories carry the toolkit for a few releases only, and no cuDNN.
        "fedora" => None,
        _ if distribution.is_like("rhel") || distribution.id == "ol" => Some(format!("rhel{major}")),
        _ => ubuntu.map(|release| format!("ubuntu{release}")),
    }
}
