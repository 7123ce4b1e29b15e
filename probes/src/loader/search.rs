//! The record of one search for a library, and of why a load fails.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Defect;
use crate::host::file_name;

/// Why the loader looked in a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It was given the whole path.
    FullPath,
    /// A library of that name is in the process already.
    AlreadyLoaded,
    /// `LD_PRELOAD` or `/etc/ld.so.preload` names it.
    Preload,
    /// The `RPATH` of this file.
    Rpath(Arc<Path>),
    /// The search path variable.
    LibraryPath,
    /// The `RUNPATH` of this file.
    Runpath(Arc<Path>),
    /// `/etc/ld.so.cache`.
    Cache,
    /// A folder that is built into the loader.
    SystemFolder,
    /// Windows: a name such as `api-ms-win-crt-heap-l1-1-0.dll`, which stands for a part of Windows.
    ApiSet,
    /// Windows: one of its own DLLs, which no other folder can replace.
    KnownDll,
    /// Windows: the folder of the program's executable.
    ProgramFolder,
    /// Windows: the folder of this DLL, which is being loaded by its full path.
    Beside(Arc<Path>),
    /// Windows: a folder that the program gives to `os.add_dll_directory`, or puts in its own `PATH`.
    AddedFolder,
}

impl Rule {
    /// Whether it finds only Windows's own DLLs, which are taken to be sound.
    pub fn is_part_of_windows(&self) -> bool {
        matches!(self, Self::ApiSet | Self::KnownDll)
    }
}

/// Completes "found through ...".
impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FullPath => write!(out, "its full path"),
            Self::AlreadyLoaded => write!(out, "an earlier load"),
            Self::Preload => write!(out, "LD_PRELOAD"),
            Self::Rpath(owner) => write!(out, "a folder built into {} (RPATH)", file_name(owner)),
            Self::LibraryPath => write!(out, "{}", crate::platform::LIBRARY_PATH_VARIABLE),
            Self::Runpath(owner) => write!(out, "a folder built into {} (RUNPATH)", file_name(owner)),
            Self::Cache => write!(out, "the system's library index (ldconfig)"),
            Self::SystemFolder => write!(out, "a system folder"),
            Self::ApiSet | Self::KnownDll => write!(out, "the list of Windows's own DLLs"),
            Self::ProgramFolder => write!(out, "the program's folder"),
            Self::Beside(owner) => write!(out, "the folder of {}", file_name(owner)),
            Self::AddedFolder => write!(out, "a folder that the program adds"),
        }
    }
}

/// One file that the loader tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The file.
    pub path: PathBuf,
    /// Why it looked there.
    pub rule: Rule,
    /// Why the file lost; `None` for the winner.
    pub defect: Option<Defect>,
    /// Whether an empty or relative entry led to it, from the current folder. Such a file is never loaded.
    pub is_relative: bool,
}

/// One search.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    /// The name, or path, that was asked for.
    pub name: PathBuf,
    /// The file that asked.
    pub requester: Option<PathBuf>,
    /// What was tried, in order. Of the places that hold nothing, only the first few are kept.
    pub candidates: Vec<Candidate>,
    /// Whether it followed Python's order on Windows, which leaves `PATH` out.
    pub skips_path: bool,
}

impl Search {
    /// The file that the loader takes.
    pub fn winner(&self) -> Option<&Candidate> {
        self.candidates.last().filter(|candidate| candidate.defect.is_none())
    }

    /// The file that is there and was refused: the one that ended the search, else the first.
    pub fn refused(&self) -> Option<(&Candidate, &Defect)> {
        let present = || {
            let defective =
                self.candidates.iter().filter_map(|candidate| Some((candidate, candidate.defect.as_ref()?)));
            defective.filter(|(_, defect)| **defect != Defect::Missing)
        };
        present().find(|(_, defect)| defect.ends_search()).or_else(|| present().next())
    }

    /// The search, step by step.
    pub fn steps(&self) -> impl Iterator<Item = String> + '_ {
        self.candidates.iter().map(|candidate| {
            let result = candidate.defect.as_ref().map_or_else(|| "is taken".to_owned(), Defect::to_string);
            format!("{} {result}; from {}", candidate.path.display(), candidate.rule)
        })
    }
}

/// Why a load fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// A search found no usable file.
    Unresolved(Search),
    /// The file that was found is too old, or the wrong one.
    Lacks {
        /// The file that needs the symbol or version.
        requester: PathBuf,
        /// How the file that lacks it was found.
        provider: Arc<Search>,
        /// A symbol, or a symbol version such as `GLIBC_2.27`.
        what: String,
    },
}

impl Fault {
    /// The number that Windows reports instead of naming the DLL or symbol.
    pub fn windows_error(&self) -> u32 {
        let Self::Unresolved(search) = self else { return 127 };
        match search.refused() {
            None | Some((_, Defect::DeadLink(_) | Defect::LinkLoop)) => 126,
            Some((_, Defect::Unreadable | Defect::NotAFile)) => 5,
            Some(_) => 193,
        }
    }

    /// The file that was found, and does not do.
    pub fn obstacle(&self) -> Option<&Path> {
        match self {
            Self::Unresolved(search) => search.refused().map(|(file, _)| file.path.as_path()),
            Self::Lacks { provider, .. } => provider.winner().map(|file| file.path.as_path()),
        }
    }

    /// On Windows, a sentence that ties the fault to the error that the user has seen.
    pub fn as_windows_reports_it(&self) -> Option<String> {
        let number = cfg!(windows).then(|| self.windows_error())?;
        let meaning = match number {
            126 => "module not found",
            127 => "procedure not found",
            193 => "not a valid Win32 application",
            _ => "access denied",
        };
        let culprit = match self {
            Self::Unresolved(search) => file_name(&search.name),
            Self::Lacks { provider, what, .. } => {
                // The rest of a C++ function's name gives its types, and can fill several lines.
                format!("{} in {}", what.split("@@").next().unwrap_or(what), file_name(&provider.name))
            }
        };
        Some(format!("Windows reports this as error {number} ({meaning}), without naming {culprit}."))
    }
}
