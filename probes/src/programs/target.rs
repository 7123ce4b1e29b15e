//! A program that the doctor answers for, and what its start would load.

use std::path::{Path, PathBuf};

use super::cpp_runtime::OldRuntime;
use super::frameworks::Installed;
use crate::Version;
use crate::cudnn::{self, LoadRun, Prediction};
use crate::loader::{Fault, GpuCode, Process};
use crate::python::{Environment, Requirement};

/// What kind of program a target is.
#[derive(Clone, Debug)]
pub enum Kind {
    /// A framework in the Python environment.
    Framework(Installed),
    /// An executable or library that the user named.
    Binary,
    /// The modules of `--import`.
    Imports,
    /// A running process.
    Running,
    /// An environment's own cuDNN, opened by its full path.
    Environment,
    /// The cuDNN of `--lib`.
    Named,
    /// Any program that asks for cuDNN by name.
    Plain,
}

impl Kind {
    /// Whether it is known to call more of cuDNN than the graph API.
    fn uses_older_api(&self) -> bool {
        matches!(self, Self::Framework(_) | Self::Imports)
    }
}

/// The installer through which a target gets the libraries that it lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// Wheels, which it finds by itself.
    OwnWheels,
    /// Its own wheel, which carries them all.
    Itself,
    /// Wheels, which it must be shown.
    Wheels,
    /// The conda environment.
    Conda,
    /// The system's installer.
    #[default]
    System,
}

/// Where a program's own GPU code is described.
#[derive(Clone, Debug, Default)]
pub enum OwnCode {
    /// It has none, or nothing says.
    #[default]
    Unknown,
    /// Its build information lists these.
    Listed(GpuCode),
    /// This library holds it.
    InFile(PathBuf),
}

/// What a program was built for.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The name under which it asks for cuDNN. `None` when it uses none.
    pub front_name: Option<String>,
    /// The cuDNN major, with the least minor where that is known.
    pub cudnn: Option<Version>,
    /// The CUDA release.
    pub cuda: Option<Version>,
    /// Its own GPU code.
    pub code: OwnCode,
    /// The NVIDIA wheels that its metadata asks for.
    pub wheels: Vec<Requirement>,
    /// Where it gets libraries from.
    pub source: Source,
}

impl Needs {
    /// The needs of a program that asks for this cuDNN by its usual name.
    pub fn of_cudnn(least: Version) -> Self {
        Self { front_name: Some(cudnn::names::front(least.major())), cudnn: Some(least), ..Self::default() }
    }

    /// Whether nothing known rules this release out: the major must match, and the patch is free.
    pub fn accepts(&self, release: &Version) -> bool {
        self.cudnn.as_ref().is_none_or(|least| least.major() == release.major() && least.minor() <= release.minor())
    }

    /// Ends a sentence about a copy that [`Self::accepts`] lets through. An unknown floor promises nothing.
    pub fn acceptance_in_words(&self) -> &'static str {
        match self.cudnn.as_ref().map(Version::numbers) {
            Some([_major, _minor, ..]) => "is a release that it accepts",
            _ => "is of the right major, but the oldest release that it can use is not known",
        }
    }

    /// Such as `cuDNN 9.8 or later`.
    pub fn cudnn_in_words(&self) -> String {
        match &self.cudnn {
            Some(least) if least.minor() > 0 => format!("cuDNN {} or later", least.first(2)),
            Some(least) => format!("cuDNN {}", least.major()),
            None => "no cuDNN".to_owned(),
        }
    }
}

/// A program that the doctor answers for.
#[derive(Clone, Debug)]
pub struct Target {
    /// Its name in the report.
    pub name: String,
    /// What kind it is.
    pub kind: Kind,
    /// What it was built for.
    pub needs: Needs,
    /// Its libraries once it has started and used cuDNN.
    pub process: Process,
    /// What it could not load, apart from cuDNN's own files.
    pub faults: Vec<Fault>,
    /// The libraries that it misses and can do without.
    pub optional_missing: Vec<String>,
    /// On Windows, a C++ runtime that may crash it.
    pub old_runtime: Option<OldRuntime>,
    /// The cuDNN files that it gets.
    pub cudnn: Prediction,
    /// The folder of the cuDNN that was installed for it.
    pub own_cudnn: Option<PathBuf>,
    /// The Python line that must run first for it to find its libraries.
    pub prelude: Option<String>,
    /// On Windows, the folders that it must also be shown before that line.
    pub prelude_folders: Vec<PathBuf>,
    /// Whether it never names cuDNN, so that its need is only assumed.
    pub is_guessed: bool,
    /// What the real import loaded.
    pub real_load: Option<LoadRun>,
    /// A library that it finds from the current folder. The doctor then reads its cuDNN, and does not load it.
    pub relative_file: Option<PathBuf>,
}

impl Target {
    /// Completes a replay with the cuDNN files that follow from it.
    pub fn new(name: impl Into<String>, kind: Kind, needs: Needs, mut process: Process, faults: Vec<Fault>) -> Self {
        let (cudnn, faults) = Prediction::make(&mut process, &needs, faults, !kind.uses_older_api());
        Self {
            name: name.into(),
            kind,
            needs,
            old_runtime: OldRuntime::find(&process),
            process,
            faults,
            optional_missing: Vec::new(),
            cudnn,
            own_cudnn: None,
            prelude: None,
            prelude_folders: Vec::new(),
            is_guessed: false,
            real_load: None,
            relative_file: None,
        }
    }

    /// The first library that it takes, or stumbles over, through an empty or relative search entry.
    pub(super) fn find_relative_file(&self, environment: Option<&Environment>) -> Option<PathBuf> {
        let searches = self.faults.iter().chain(&self.cudnn.faults).filter_map(Fault::search);
        let refused = searches.filter_map(|search| Some(search.refused()?.0)).filter(|file| file.is_relative);
        let through_loader = self.process.relative_finds().chain(refused).map(|file| &file.path);
        let is_pythons = |file: &&PathBuf| environment.is_some_and(|found| found.is_from_current_folder(file));
        let through_python = self.process.objects.iter().map(|object| &object.path).filter(is_pythons);
        through_loader.chain(through_python).next().cloned()
    }

    /// The framework that it is.
    pub fn framework(&self) -> Option<&Installed> {
        match &self.kind {
            Kind::Framework(installed) => Some(installed),
            _ => None,
        }
    }

    /// The target as the subject of a sentence.
    pub fn who(&self) -> &str {
        match self.kind {
            Kind::Environment => "this environment",
            Kind::Named | Kind::Plain => "an ordinary program",
            _ => &self.name,
        }
    }

    /// Its line in the report.
    pub fn description(&self) -> String {
        let needs = self.needs.cudnn_in_words();
        match &self.kind {
            Kind::Framework(installed) => format!("{} {}, needs {needs}", self.name, installed.version),
            Kind::Binary if self.is_guessed => {
                format!("{} does not name cuDNN; checking the {needs} that it would get", self.name)
            }
            Kind::Binary | Kind::Imports => format!("{}, needs {needs}", self.name),
            Kind::Running => self.name.clone(),
            Kind::Environment => "no GPU framework; checking the environment's own cuDNN".to_owned(),
            Kind::Named => "checking the cuDNN named by --lib".to_owned(),
            Kind::Plain => format!("no GPU framework; checking the {needs} that any program gets"),
        }
    }

    /// Whether it misses a DLL in a search that leaves `PATH` out.
    pub fn skips_path(&self) -> bool {
        self.faults.iter().chain(&self.cudnn.faults).filter_map(Fault::search).any(|search| search.skips_path)
    }

    /// Whether the model finds everything, the driver's own library aside.
    pub fn finds_everything(&self) -> bool {
        self.faults.iter().chain(&self.cudnn.faults).all(is_about_driver)
    }
}

/// The library that a fault is about.
pub fn wanted_name(fault: &Fault) -> String {
    crate::host::file_name(match fault {
        Fault::Unresolved(search) => &search.name,
        Fault::Lacks { provider, .. } => &provider.name,
    })
}

/// The file that needs what a fault is about.
pub fn requester(fault: &Fault) -> Option<&Path> {
    match fault {
        Fault::Unresolved(search) => search.requester.as_deref(),
        Fault::Lacks { requester, .. } => Some(requester),
    }
}

/// Whether a fault is about one of the driver's libraries, which the driver probe answers for.
/// It does not answer for the link `libcuda.so`, which a working driver can lack.
pub fn is_about_driver(fault: &Fault) -> bool {
    let name = wanted_name(fault).to_ascii_lowercase();
    ["libcuda.so.", "libnvidia-", "nvcuda.dll", "nvml.dll"].iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_called_accepted_only_when_the_least_minor_is_known() {
        let says_accepted =
            |least: &str| Needs::of_cudnn(least.parse().unwrap()).acceptance_in_words().contains("accepts");
        assert_eq!(["8", "8.9", "9.0.0"].map(says_accepted), [false, true, true]);
    }
}
