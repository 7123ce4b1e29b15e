//! The steps from which a framework's load sequence is written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use loader::{CachingHost, DllSearch, Loader, ObjectId, Process};
use model::paths::file_name;
use model::python::Environment;
use model::search::LoadError;
use model::system::Os;

/// A Python process in the making.
#[derive(Clone)]
pub struct Replay<'a> {
    /// The environment that it runs in.
    pub environment: &'a Environment,
    /// What it has loaded so far.
    pub process: Process,
    /// What it needed and did not get.
    pub errors: Vec<LoadError>,
    /// What it wished for and did not get.
    pub optional_missing: Vec<String>,
}

impl<'a> Replay<'a> {
    /// Starts the interpreter. Whether Python itself starts is not the doctor's question.
    pub fn start(loader: &Arc<Loader>, environment: &'a Environment) -> Self {
        let (mut process, _) = Process::start(loader, environment.program.as_deref());
        if environment.is_from_store {
            process.come_from_store();
        }
        // On Windows, conda's Python adds this folder for modules, and activating it does so for the rest.
        if let Some(folder) = environment.conda.as_ref().map(|conda| conda.library_folder(Os::Windows))
            && loader.host.os.is_windows()
        {
            process.add_dll_directory(&folder);
            if !loader.host.library_path().contains(&folder) {
                process.prepend_to_path(&folder);
            }
        }
        Self { environment, process, errors: Vec::new(), optional_missing: Vec::new() }
    }

    /// The machine.
    pub fn host(&self) -> &CachingHost {
        &self.process.loader.host
    }

    /// A load that the program cannot do without.
    pub fn require(&mut self, name: impl AsRef<Path>, caller: Option<ObjectId>) -> Option<ObjectId> {
        self.require_as(DllSearch::Standard, name, caller)
    }

    /// The same for an extension module or through `ctypes`.
    pub fn import(&mut self, file: impl AsRef<Path>) -> Option<ObjectId> {
        self.require_as(DllSearch::Python, file, None)
    }

    /// The same, following one of Windows's search orders.
    pub fn require_as(
        &mut self,
        order: DllSearch,
        name: impl AsRef<Path>,
        caller: Option<ObjectId>,
    ) -> Option<ObjectId> {
        let (opened, errors) = self.process.searching(order, |process| process.open_regardless(name, caller));
        let is_unseen = self.environment.program.is_none();
        let os = self.process.os();
        self.errors.extend(errors.into_iter().filter(|error| !comes_with_python(os, error, is_unseen)));
        opened
    }

    /// A load through `ctypes` whose failure the program hides.
    pub fn attempt(&mut self, name: impl AsRef<Path>) -> bool {
        self.process.open_from_python(name).is_ok()
    }

    /// How frameworks start on Windows: they add these folders, and load every DLL in them. One that
    /// lacks a module is tried again with the folders on `PATH`.
    pub fn load_all_dlls(&mut self, folders: &[PathBuf]) {
        folders.iter().for_each(|folder| self.process.add_dll_directory(folder));
        let dlls: Vec<PathBuf> =
            folders.iter().flat_map(|folder| self.host().list(folder, |name| name.ends_with(".dll"))).collect();
        for dll in dlls {
            let Err(errors) = self.process.open_from_python(&dll) else { continue };
            if errors.iter().all(|error| error.windows_error() == 126) {
                folders.iter().rev().for_each(|folder| self.process.prepend_to_path(folder));
                self.require(dll, None);
            } else {
                self.import(dll);
            }
        }
    }

    /// A load without which the program only loses a feature.
    pub fn wish(&mut self, name: &str, caller: Option<ObjectId>) {
        if self.process.open(name, caller).is_err() {
            self.optional_missing.push(name.to_owned());
        }
    }

    /// The first file on `sys.path` that lies in one of `folders` and is a version of `stem`.
    pub fn wheel_library(&self, folders: &[String], stem: &str) -> Option<PathBuf> {
        let start = format!("{stem}.so.");
        let is_version = |name: &str| name.starts_with(&start) && name.ends_with(|c: char| c.is_ascii_digit());
        let mut places =
            self.environment.path.iter().flat_map(|site| folders.iter().map(move |folder| site.join(folder)));
        places
            .find_map(|place| self.host().list(place, is_version).into_iter().min_by_key(|path| file_name(path).len()))
    }
}

/// Whether a fault is about a DLL of Python's own, or of the C runtime beside an interpreter that `is_unseen`.
pub fn comes_with_python(os: Os, error: &LoadError, is_unseen: bool) -> bool {
    let name = error.library().to_lowercase();
    os.is_windows() && (name.starts_with("python3") || (is_unseen && name.starts_with("vcruntime140")))
}
