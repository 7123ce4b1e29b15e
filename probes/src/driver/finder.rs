//! Which file the user's programs get for one of the driver's libraries.

use std::path::PathBuf;

use crate::Context;
use crate::loader::{Loader, Process, Search};
use crate::programs::{Programs, Target};

/// Nix builds this folder into the libraries that call the driver, and tells the loader nothing.
pub(super) const NIX_FOLDER: &str = "/run/opengl-driver/lib";

pub(super) struct Finder<'a> {
    /// A folder built into the program, as conda's Python has, comes before the machine's own.
    pub process: Process,
    targets: &'a [Target],
}

impl<'a> Finder<'a> {
    pub fn new(context: &'a Context) -> Self {
        let Some(programs) = context.need::<Programs>() else {
            return Self { process: Process::start(&Loader::new(&context.host), None).0, targets: &[] };
        };
        let only_binary = context.options.binaries.first().filter(|_| programs.targets.len() == 1);
        let program = programs.interpreter().or(only_binary.map(PathBuf::as_path));
        Self { process: Process::start(&programs.loader, program).0, targets: &programs.targets }
    }

    pub fn search(&self, name: &str) -> Search {
        if cfg!(windows) {
            return super::windows::search(&self.process, name);
        }
        let mut search = match self.process.loaded(name) {
            Some(object) => Search::clone(&self.process.objects[object].search),
            None => self.process.search(name, None),
        };
        // A sound file in the current folder is not loaded, so the driver's own answers for it.
        if search.winner().is_some_and(|file| file.is_relative) {
            search = Process::without_relative_entries(self.process.clone()).search(name, None);
        }
        if search.winner().is_some() { search } else { self.as_nix_programs_do(name).unwrap_or(search) }
    }

    /// Counts only when every target has a library that looks there.
    fn as_nix_programs_do(&self, name: &str) -> Option<Search> {
        let host = &self.process.loader.host;
        let file = Some(host.system_path(NIX_FOLDER).join(name)).filter(|file| host.exists(file))?;
        let finds_it = |target: &Target| {
            let mut searches =
                (0..target.process.objects.len()).map(|object| target.process.search(name, Some(object)));
            searches.find(|search| search.winner().is_some_and(|winner| winner.path == file))
        };
        self.targets.iter().map(finds_it).collect::<Option<Vec<_>>>()?.pop()
    }
}
