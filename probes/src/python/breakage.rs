//! An environment whose interpreter is gone, or is not the one that its packages were installed for.

use std::path::{Path, PathBuf};

use super::layout::{Settings, interpreter_under, interpreters, release_in_name};
use super::{Environment, distribution, windows_layout};
use crate::host::{file_name, folder_of};
use crate::{Host, Version};

/// Why no program can run in an environment with the packages that were installed in it.
#[derive(Clone, Debug, PartialEq)]
pub enum Breakage {
    /// Its folder is not there.
    Gone,
    /// This file, which starts its interpreter, is not there.
    NoInterpreter(PathBuf),
    /// Its interpreter is a copy, and the Python installation in this folder is gone.
    NoInstallation(PathBuf),
    /// Python was replaced by another release.
    OtherPython {
        /// The release that runs now.
        interpreter: Version,
        /// The release that the packages were installed for.
        packages: Version,
    },
}

impl Breakage {
    /// What is wrong with the environment at `prefix`, as far as its files show.
    pub(super) fn find(host: &Host, prefix: &Path) -> Option<Self> {
        if !host.is_folder(prefix) {
            return Some(Self::Gone);
        }
        let settings = Settings::read(host, prefix);
        let Some(interpreter) = interpreter_under(host, prefix) else {
            // A conda environment need not have a Python.
            let dead_link = interpreters(prefix).find(|file| host.link_target(file).is_some());
            let expected = if settings.is_virtual() { interpreters(prefix).next() } else { None };
            return dead_link.or(expected).map(|file| Self::NoInterpreter(end_of_links(host, file)));
        };
        if cfg!(windows) {
            return windows_layout::breakage(host, &settings);
        }
        if !settings.is_virtual() && !host.is_folder(prefix.join("conda-meta")) {
            return None;
        }
        match release_in_name(&file_name(&host.resolve(&interpreter))) {
            Some(release) => stranded_packages(host, prefix, release),
            None => lost_installation(host, &settings),
        }
    }
}

/// The file that a chain of links names in the end.
pub(super) fn end_of_links(host: &Host, start: PathBuf) -> PathBuf {
    let next = |link: &PathBuf| Some(host.tidy(&folder_of(link).join(host.link_target(link)?)));
    std::iter::successors(Some(start), next).take(40).last().unwrap_or_default()
}

/// Packages lie in a folder that is named after their Python, and a new interpreter does not look there.
fn stranded_packages(host: &Host, prefix: &Path, interpreter: Version) -> Option<Breakage> {
    let folders = host.list(prefix.join("lib"), |name| release_in_name(name).is_some());
    let with_release = |folder: &PathBuf| Some((release_in_name(&file_name(folder))?, folder.join("site-packages")));
    let sites = folders.iter().filter(|folder| host.link_target(folder).is_none()).filter_map(with_release);
    let (own, others): (Vec<_>, Vec<_>) = sites.partition(|(release, _)| *release == interpreter);
    let has_gpu_packages =
        |(_, site): &&(Version, PathBuf)| distribution::scan(host, site).0.iter().any(Environment::is_gpu_package);
    // An upgrade in place makes a new folder, and leaves what pip had installed in the old one.
    let (packages, _) = others.iter().find(|site| own.is_empty() || has_gpu_packages(site))?;
    own.iter()
        .find(has_gpu_packages)
        .is_none()
        .then(|| Breakage::OtherPython { interpreter, packages: packages.clone() })
}

/// A copied interpreter takes its standard library from the installation that `home` names.
fn lost_installation(host: &Host, settings: &Settings) -> Option<Breakage> {
    let (home, release) = (host.system_path(settings.get("home")?), settings.release()?);
    let has_library = |top: &Path| {
        let folders = ["lib", "lib64"]
            .into_iter()
            .flat_map(|lib| host.list(top.join(lib), |name| release_in_name(name).as_ref() == Some(&release)));
        folders.into_iter().any(|folder| host.exists(folder.join("os.py")) || host.exists(folder.join("os.pyc")))
    };
    let is_whole = host.exists(home.join(format!("python{release}"))) || has_library(folder_of(&host.resolve(&home)));
    (!is_whole).then_some(Breakage::NoInstallation(home))
}
