//! An environment whose interpreter is gone, or is not the one that its packages were installed for.

use std::io::Read;
use std::path::{Path, PathBuf};

use loader::{CachingHost, Loader, Process};
use machine::platform;
use model::paths::{file_name, folder_of};
use model::python::Breakage;
use model::search::{Defect, LoadError};
use model::{PythonVersion, frameworks};

use super::{layout, wheel, windows_layout};
use crate::python::layout::VenvSettings;

/// What is wrong with the environment at `prefix`, as far as its files show.
pub fn find(host: &CachingHost, prefix: &Path) -> Option<Breakage> {
    if !host.is_folder(prefix) {
        return Some(Breakage::Gone);
    }
    let settings = VenvSettings::read(host, prefix);
    let Some(interpreter) = layout::interpreter_under(host, prefix) else {
        // A conda environment need not have a Python.
        let dead_link = layout::interpreters(host.os, prefix).find(|file| host.link_target(file).is_some());
        let expected = if settings.is_virtual() { layout::interpreters(host.os, prefix).next() } else { None };
        return dead_link.or(expected).map(|file| Breakage::NoInterpreter(end_of_links(host, file)));
    };
    if host.os.is_windows() {
        return windows_layout::breakage(host, &settings);
    }
    if !settings.is_virtual() && !host.is_folder(prefix.join("conda-meta")) {
        return lost_settings(host, prefix);
    }
    if let Some(reason) = why_it_cannot_start(host, &interpreter) {
        return Some(Breakage::CannotStart(reason));
    }
    match layout::release_in_name(&file_name(&host.resolve(&interpreter))) {
        Some(release) => stranded_packages(host, prefix, release),
        None => lost_installation(host, &settings),
    }
}

/// The file that a chain of links names in the end.
pub fn end_of_links(host: &CachingHost, start: PathBuf) -> PathBuf {
    let next = |link: &PathBuf| Some(host.tidy(&folder_of(link).join(host.link_target(link)?)));
    std::iter::successors(Some(start), next).take(40).last().unwrap_or_default()
}

/// Packages lie in a folder that is named after their Python, and a new interpreter does not look there.
fn stranded_packages(host: &CachingHost, prefix: &Path, interpreter: PythonVersion) -> Option<Breakage> {
    let folders = host.list(prefix.join("lib"), |name| layout::release_in_name(name).is_some());
    let with_release =
        |folder: &PathBuf| Some((layout::release_in_name(&file_name(folder))?, folder.join("site-packages")));
    let sites = folders.iter().filter(|folder| host.link_target(folder).is_none()).filter_map(with_release);
    let (own, others): (Vec<_>, Vec<_>) = sites.partition(|(release, _)| *release == interpreter);
    let has_gpu_packages = |(_, site): &&(PythonVersion, PathBuf)| {
        wheel::scan(host, site)
            .0
            .iter()
            .any(|wheel| wheel.name.starts_with("nvidia-") || frameworks::of_wheel(&wheel.name).is_some())
    };
    // An upgrade in place makes a new folder, and leaves what pip had installed in the old one.
    let (packages, _) = others.iter().find(|site| own.is_empty() || has_gpu_packages(site))?;
    own.iter()
        .find(has_gpu_packages)
        .is_none()
        .then(|| Breakage::OtherPython { interpreter, packages: packages.clone() })
}

/// A copied interpreter takes its standard library from the installation that `home` names.
fn lost_installation(host: &CachingHost, settings: &VenvSettings) -> Option<Breakage> {
    let (home, release) = (host.system_path(settings.get("home")?), settings.release()?);
    let has_library = |top: &Path| {
        let folders = ["lib", "lib64"]
            .into_iter()
            .flat_map(|lib| host.list(top.join(lib), |name| layout::release_in_name(name).as_ref() == Some(&release)));
        folders.into_iter().any(|folder| host.exists(folder.join("os.py")) || host.exists(folder.join("os.pyc")))
    };
    let is_whole = host.exists(home.join(format!("python{release}"))) || has_library(folder_of(&host.resolve(&home)));
    (!is_whole).then_some(Breakage::NoInstallation(home))
}

/// A script may stand in for the interpreter, and only a run could judge that.
fn why_it_cannot_start(host: &CachingHost, interpreter: &Path) -> Option<String> {
    let (file, mut start) = (interpreter.display(), [0; 2]);
    if !host.metadata(interpreter).is_ok_and(|found| platform::is_executable(&found)) {
        return Some(format!("{file} is not an executable file."));
    }
    if host.open(interpreter).ok()?.read_exact(&mut start).is_ok() && start == *b"#!" {
        return None;
    }
    let is_pythons = |name: &String| name.starts_with("libpython");
    match host.library(interpreter) {
        // The kernel may have an emulator for it.
        Err(defect) if defect.is_foreign() => None,
        Err(Defect::NotALibrary(1..)) => Some(format!("{file} is not a program.")),
        Err(defect) => Some(format!("{file} {defect}.")),
        Ok(program) if program.needed.iter().any(is_pythons) => {
            let errors = Process::start(&Loader::new(host), Some(interpreter)).1;
            let missing = errors.iter().map(LoadError::library).find(is_pythons)?;
            Some(format!("{file} does not find {missing}. On a cluster, load the Python module that it was made with."))
        }
        Ok(_) => None,
    }
}

/// Without `pyvenv.cfg`, the linked interpreter runs as the machine's own, and sees none of the packages.
fn lost_settings(host: &CachingHost, prefix: &Path) -> Option<Breakage> {
    let interpreter = layout::interpreter_under(host, prefix)?;
    let was_virtual =
        host.exists(prefix.join("bin/activate")) || host.path_variable("VIRTUAL_ENV").as_deref() == Some(prefix);
    let is_borrowed = !host.resolve(interpreter).starts_with(host.resolve(prefix));
    (was_virtual && is_borrowed).then(|| {
        Breakage::CannotStart(format!(
            "{} is gone, so Python does not see its packages.",
            prefix.join("pyvenv.cfg").display()
        ))
    })
}
