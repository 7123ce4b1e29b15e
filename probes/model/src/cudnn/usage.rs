//! The cuDNN that one target gets: as the loader model predicts it, and as a real load shows it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{CudnnFile, CudnnStatus};
use crate::child::ChildRun;
use crate::search::{LoadError, Search};
use crate::{CudaVersion, CudnnVersion, Version};

/// The files that the loader model expects a target to map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prediction {
    /// The front library, if one is found.
    pub front: Option<PathBuf>,
    /// The parts that are found, the one that answers for the version first.
    pub parts: Vec<PathBuf>,
    /// What stands in the way of loading all of it.
    pub errors: Vec<LoadError>,
    /// How each of those files was found.
    pub searches: Vec<Search>,
    /// Whether it uses only the engines that it compiles at run time.
    pub is_jit_only: bool,
}

impl Prediction {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.front.iter().chain(&self.parts).map(PathBuf::as_path)
    }

    /// Whether a part links to the driver's library, and there is none.
    pub fn lacks_driver(&self) -> bool {
        self.errors.iter().any(LoadError::is_about_driver)
    }
}

/// What one target gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CudnnUse {
    /// The real load, where there was something to load.
    pub load: Option<RealLoad>,
    /// The files that were mapped, and those that would have been had the load gone on.
    pub files: Vec<CudnnFile>,
    /// The functions that a compiled program calls and this cuDNN does not have.
    pub missing_functions: Vec<String>,
    /// What a C or C++ program would be compiled with.
    pub headers: Option<Headers>,
    /// Whether a program that asks for cuDNN by name would get the same front library.
    pub is_on_path: bool,
}

impl CudnnUse {
    /// The part that answers for the version, else the front library.
    pub fn main_file(&self) -> Option<&CudnnFile> {
        self.files.iter().find(|file| file.part.is_some()).or(self.files.first())
    }

    /// The release that answers.
    pub fn version(&self) -> Option<&CudnnVersion> {
        let answered = self.load.as_ref().and_then(|load| load.version.as_ref());
        answered.or_else(|| self.main_file()?.version.as_ref())
    }

    /// The CUDA release that it is built with, or at least the major.
    pub fn cuda(&self) -> Option<CudaVersion> {
        let answered = self.load.as_ref().and_then(|load| load.cuda.clone());
        answered.or_else(|| Some(Version::new(&[self.files.iter().find_map(|file| file.cuda)?])))
    }

    /// Whether all of it loaded.
    pub fn loads(&self) -> bool {
        self.load.as_ref().is_some_and(|load| load.failure.is_none())
    }

    pub fn failure(&self) -> Option<&LoadFailure> {
        self.load.as_ref()?.failure.as_ref()
    }
}

/// What a real load showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RealLoad {
    /// What `cudnnGetVersion` answered.
    pub version: Option<CudnnVersion>,
    /// What `cudnnGetCudartVersion` answered.
    pub cuda: Option<CudaVersion>,
    /// cuDNN's files in the process.
    pub mapped: Vec<PathBuf>,
    pub failure: Option<LoadFailure>,
}

/// Why a load did not get all of cuDNN.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadFailure {
    /// The call that returned an error, with its status.
    pub failed_call: Option<(String, CudnnStatus)>,
    /// The part whose check says that it is of another release.
    pub mismatched_part: Option<PathBuf>,
    /// The file that the loader refused, with its message.
    pub refusal: Option<(PathBuf, String)>,
    pub run: ChildRun,
    /// Whether it is a failure of the copy that `--lib` names, whose parts another copy displaces.
    pub is_of_named_copy: bool,
}

impl LoadFailure {
    /// What happened, naming the call and the file.
    pub fn in_words(&self) -> String {
        let call = self.failed_call.as_ref().map(|(call, status)| format!("{call} returned {status}"));
        let refusal = || self.refusal.as_ref().map(|(file, _)| format!("{} cannot be loaded", file.display()));
        let own_fault = self.run.is_inconclusive().then(|| self.run.interruption()).flatten();
        let words = own_fault.or(call).or_else(|| self.run.interruption()).or_else(refusal);
        words.unwrap_or_else(|| "it does not answer cudnnGetVersion".to_owned())
    }

    /// The symbol that the loader did not find, with the file that needs it.
    pub fn undefined_symbol(&self) -> Option<(&Path, &str)> {
        let (file, message) = self.refusal.as_ref()?;
        Some((file, message.split_once("undefined symbol: ")?.1.split([',', ' ']).next()?))
    }
}

/// What a compiler needs of one copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Headers {
    /// The folder of `cudnn.h`, with the release that it states.
    pub include: Option<(PathBuf, CudnnVersion)>,
    /// The file to link with.
    pub link_library: Option<PathBuf>,
    /// The release of the libraries.
    pub release: CudnnVersion,
}

impl Headers {
    /// Why a program cannot be built with `-lcudnn`.
    pub fn lack(&self, os: crate::Os) -> Option<String> {
        match &self.include {
            None => Some(format!("cuDNN {}'s headers are not installed", self.release)),
            Some((folder, version)) if *version != self.release => Some(format!(
                "the headers in {} are of cuDNN {version}, and the libraries of {}",
                folder.display(),
                self.release
            )),
            Some(_) if self.link_library.is_none() && os.is_windows() => {
                Some(format!("cuDNN {} has no cudnn.lib to link with", self.release))
            }
            Some(_) if self.link_library.is_none() => {
                Some(format!("cuDNN {} has no link library, so -lcudnn does not find it", self.release))
            }
            Some(_) => None,
        }
    }

    /// What to tell the compiler, or what is in the way.
    pub fn advice(&self, os: crate::Os) -> String {
        match (&self.include, &self.link_library, self.lack(os)) {
            (Some((include, _)), Some(library), None) if os.is_windows() => format!(
                "to build against it, in Visual Studio too: /I\"{}\" /link /LIBPATH:\"{}\" cudnn.lib",
                include.display(),
                crate::paths::folder_of(library).display()
            ),
            (Some((include, _)), Some(library), None) => {
                format!(
                    "to build against it: -I{} -L{} -lcudnn",
                    include.display(),
                    crate::paths::folder_of(library).display()
                )
            }
            (.., lack) => format!("for C and C++ builds: {}", lack.unwrap_or_default()),
        }
    }
}
