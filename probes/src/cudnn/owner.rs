//! Which installer put a copy of cuDNN where it is, and so must be the one to mend it.

use std::fmt;
use std::path::Path;

use super::names;
use crate::fix::Pip;
use crate::host::{file_name, folder_of};
use crate::python::{Conda, CondaPackage, Distribution, Environment};
use crate::{Host, Version};

/// The installer that owns a copy.
#[derive(Clone, Debug)]
pub enum Owner {
    /// A wheel: NVIDIA's own, or a framework's that carries cuDNN.
    Wheel(Distribution, Option<Pip>),
    /// A conda package.
    Conda(Conda, CondaPackage),
    /// A package of the distribution's installer.
    Package(String),
    /// NVIDIA's installer for Windows, whose build for this CUDA release it is.
    Installer(Version),
    /// Nothing: it was unpacked or copied by hand.
    Nobody,
}

impl Owner {
    pub(super) fn find(
        host: &Host,
        folder: &Path,
        major: u32,
        cuda: Option<u32>,
        environment: Option<&Environment>,
    ) -> Self {
        let conda = || {
            let conda = folder.ancestors().skip(1).take(2).find_map(|prefix| Conda::read(host, prefix))?;
            conda.cudnn().cloned().map(|package| Self::Conda(conda, package))
        };
        let package = || match cfg!(windows) {
            true => super::windows_layout::installers_cuda(folder).map(Self::Installer),
            false => system_package(host, folder, major, cuda).map(Self::Package),
        };
        wheel(host, folder, cuda, environment).or_else(conda).or_else(package).unwrap_or(Self::Nobody)
    }

    /// The cuDNN release that the installer believes is there.
    pub(super) fn release(&self) -> Option<Version> {
        match self {
            Self::Wheel(wheel, _) if wheel.name.starts_with("nvidia-cudnn") => Version::leading(&wheel.version),
            Self::Conda(_, package) => Version::leading(&package.version),
            _ => None,
        }
    }

    pub(super) fn cuda(&self) -> Option<u32> {
        match self {
            Self::Wheel(wheel, _) => wheel.cuda_suffix(),
            Self::Conda(conda, _) => conda.cuda().map(|cuda| cuda.major()),
            Self::Package(name) => name.rsplit_once("-cuda-")?.1.parse().ok(),
            Self::Installer(cuda) => Some(cuda.major()),
            Self::Nobody => None,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wheel(wheel, _) => write!(out, "the wheel {} {}", wheel.name, wheel.version),
            Self::Conda(_, package) => write!(out, "the conda package {} {}", package.name, package.version),
            Self::Package(name) => write!(out, "the system package {name}"),
            Self::Installer(_) => write!(out, "NVIDIA's installer"),
            Self::Nobody => write!(out, "an archive or a copy by hand"),
        }
    }
}

fn wheel(host: &Host, folder: &Path, cuda: Option<u32>, environment: Option<&Environment>) -> Option<Owner> {
    let is_nvidias = file_name(folder_of(folder_of(folder))) == "nvidia";
    let is_site = |place: &&Path| file_name(place).ends_with("-packages");
    let site = if is_nvidias { folder.ancestors().nth(3) } else { folder.ancestors().find(is_site) }?;
    let top = folder.strip_prefix(site).ok()?.iter().next()?.to_string_lossy().trim_end_matches(".libs").to_owned();
    let start = if is_nvidias { format!("nvidia_{}_cu", file_name(folder_of(folder))) } else { format!("{top}-") };
    let wheels: Vec<Distribution> =
        host.list(site, |name| name.starts_with(&start)).iter().filter_map(|info| Distribution::at(info)).collect();
    let wheel = wheels.iter().find(|wheel| wheel.cuda_suffix() == cuda).or(wheels.first())?.clone();
    let pip = match environment.filter(|environment| environment.path.iter().any(|known| known == site)) {
        Some(environment) => environment.pip_for(site),
        None => site
            .ancestors()
            .skip(2)
            .take(2)
            .find_map(|prefix| Environment::at(host, prefix).filter(|other| other.site == site))
            .and_then(|other| other.pip_for(site)),
    };
    Some(Owner::Wheel(wheel, pip))
}

fn system_package(host: &Host, folder: &Path, major: u32, cuda: Option<u32>) -> Option<String> {
    let inside = |place: &str| host.resolve(folder).starts_with(host.system_path(place));
    if !inside("/usr") || inside("/usr/local") {
        return None;
    }
    // dpkg's folder is too large to list on every run, and the packages' names are few.
    let nvidias = cuda.map_or(11..=14, |cuda| cuda..=cuda).map(|cuda| format!("libcudnn{major}-cuda-{cuda}"));
    let candidates: Vec<String> = nvidias.chain([format!("libcudnn{major}"), "nvidia-cudnn".to_owned()]).collect();
    let in_dpkg = |name: &&String| {
        ["", ":amd64", ":arm64"]
            .iter()
            .any(|arch| host.exists(host.system_path(format!("/var/lib/dpkg/info/{name}{arch}.md5sums"))))
    };
    // rpm's database takes rpm to read, but each of NVIDIA's packages leaves a folder of its own.
    let in_rpm = |name: &&String| {
        ["licenses", "doc"].iter().any(|kind| host.exists(host.system_path(format!("/usr/share/{kind}/{name}"))))
    };
    let in_pacman = || {
        let records = host.list(host.system_path("/var/lib/pacman/local"), |name| name.starts_with("cudnn"));
        let lists_it = |record: &&std::path::PathBuf| {
            host.read_text(record.join("files")).is_some_and(|files| files.contains(&names::front(major)))
        };
        Some(file_name(records.iter().find(lists_it)?).rsplitn(3, '-').last()?.to_owned())
    };
    candidates.iter().find(in_dpkg).or_else(|| candidates.iter().find(in_rpm)).cloned().or_else(in_pacman)
}
