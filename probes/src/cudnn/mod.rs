//! The `cudnn` probe: every copy on the machine, and a real load of the one that each target gets.

mod build;
mod headers;
mod identity;
mod install;
mod loading;
pub mod names;
mod owner;
pub mod parts;
mod prediction;
mod rules;
mod supply;
mod survey;
pub mod windows_layout;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::host::folder_of;
use crate::loader::Fault;
use crate::programs::{Kind, Programs, Target};
use crate::{Code, Context, Facts, Outcome, Probe, Version};
pub use build::{Build, Hardware};
pub use headers::Headers;
pub use identity::File;
pub use install::Install;
pub use loading::{Failure, FailureKind, LoadRun, Loaded, worker_host};
pub use owner::Owner;
pub use prediction::Prediction;
pub use rules::{DRIVER_TOO_OLD, asking_for_access, making_readable};
pub use supply::Supplier;

/// What one target gets.
#[derive(Clone, Debug, Default)]
pub struct Check {
    /// The real load, where there was something to load.
    pub loaded: Option<Loaded>,
    /// The files that were mapped, and those that would have been had the load gone on.
    pub files: Vec<File>,
    /// The functions that a compiled program calls and this cuDNN does not have.
    pub lacks: Vec<Fault>,
    /// What a C or C++ program would be compiled with.
    pub headers: Option<Headers>,
}

impl Check {
    /// The part that answers for the version, else the front library.
    pub fn main_file(&self) -> Option<&File> {
        self.files.iter().find(|file| file.part.is_some()).or(self.files.first())
    }

    /// The release that answers.
    pub fn version(&self) -> Option<&Version> {
        let answered = self.loaded.as_ref().and_then(|loaded| loaded.version.as_ref());
        answered.or_else(|| self.main_file()?.version.as_ref())
    }

    /// The CUDA release that it is built with, or at least the major.
    pub fn cuda(&self) -> Option<Version> {
        let answered = self.loaded.as_ref().and_then(|loaded| loaded.cuda.clone());
        answered.or_else(|| Some(Version::new(&[self.files.iter().find_map(|file| file.cuda)?])))
    }

    /// Whether all of it loaded.
    pub fn is_whole(&self) -> bool {
        self.loaded.as_ref().is_some_and(|loaded| loaded.failure.is_none())
    }
}

/// cuDNN on this machine.
#[derive(Debug, Default)]
pub struct Cudnn {
    /// One for each of [`Programs::targets`].
    pub checks: Vec<Check>,
    /// Every copy that was found.
    pub installs: Vec<Install>,
    /// Each folder that was looked at, with its links resolved.
    places: HashMap<PathBuf, PathBuf>,
    /// The folders that `ldconfig` would index, with their links resolved.
    configured: Vec<PathBuf>,
    /// The entries of the search path variable.
    library_path: Vec<PathBuf>,

    /// Folders that are meant to hold cuDNN, and that this user cannot enter.
    locked: Vec<PathBuf>,
    /// Whether a program that asks by name would get the environment's cuDNN.
    environment_is_on_path: bool,
}

impl Cudnn {
    /// The release that each target gets. With a `precision` of four numbers, its build is added where that is known.
    pub fn versions(&self, precision: usize) -> Vec<Version> {
        let version = |check: &Check| {
            let release = check.version()?;
            let installed = check.main_file().and_then(|file| self.install_of(&file.path)?.owner.release());
            let build = installed.filter(|build| build.first(3) == *release).or_else(|| build::only_build_of(release));
            Some(build.filter(|_| precision > 3).unwrap_or(release.clone()))
        };
        self.checks.iter().filter_map(version).collect()
    }

    /// Why a C or C++ program cannot be built against the cuDNN that was checked.
    pub fn headers_problem(&self) -> Option<String> {
        let mut headers = self.checks.iter().filter_map(|check| check.headers.as_ref()).peekable();
        if headers.peek().is_none() {
            return Some("no cuDNN was found".to_owned());
        }
        headers.find_map(Headers::problem)
    }

    /// The copy of a major in a folder.
    pub fn install_in(&self, folder: &Path, major: u32) -> Option<&Install> {
        let place = self.places.get(folder)?;
        self.installs.iter().find(|install| install.place == *place && install.major == major)
    }

    /// The copy that a file belongs to.
    pub fn install_of(&self, file: &Path) -> Option<&Install> {
        let (place, major) = (self.places.get(folder_of(file))?, names::major_of(&crate::host::file_name(file)));
        self.installs
            .iter()
            .filter(|install| install.place == *place)
            .max_by_key(|install| (Some(install.major) == major, install.major))
    }

    fn look_in(&mut self, programs: &Programs, folders: impl IntoIterator<Item = PathBuf>) {
        let host = &programs.loader.host;
        for folder in folders {
            // On Windows an entry matters also when the DLLs lie below it.
            let is_barren = cfg!(unix) && host.listings.rule_out_cudnn(&folder);
            if is_barren || self.places.contains_key(&folder) || !host.is_folder(&folder) {
                continue;
            }
            let place = host.resolve(&folder);
            if self.places.insert(place.clone(), place.clone()).is_none() {
                self.installs.extend(Install::read_all(host, &folder, programs.environment.as_ref()));
            }
            self.places.insert(folder, place);
        }
    }

    /// Reads the copies that the targets meet, and those in the usual places.
    fn survey(&mut self, context: &Context, programs: &Programs) {
        let host = &context.host;
        for target in &programs.targets {
            let searches = target.cudnn.faults.iter().filter_map(|fault| fault.search()?.refused());
            let met = target.cudnn.files(&target.process).chain(searches.map(|(file, _)| file.path.as_path()));
            self.look_in(programs, met.map(|file| folder_of(file).to_owned()).chain(target.own_cudnn.clone()));
            self.look_in(programs, target.process.program_folder().filter(|_| cfg!(windows)).map(Path::to_owned));
            // An installer may still list a copy of which no file is left.
            if let Some((folder, wanted)) = target.own_cudnn.as_ref().zip(target.needs.cudnn.as_ref()) {
                let place = host.resolve(folder);
                if !self.installs.iter().any(|install| install.place == place) {
                    self.installs.push(Install::read(host, folder, wanted.major(), &[], programs.environment.as_ref()));
                    self.places.insert(folder.clone(), place);
                }
            }
        }
        let usual = survey::usual_folders(programs);
        self.locked = usual.iter().filter_map(|folder| survey::locked_part(host, folder)).collect();
        self.library_path = survey::search_folders(host);
        self.look_in(programs, usual);
        let is_lost = |target: &Target| {
            target.needs.front_name.is_some() && target.cudnn.parts.is_empty() && !target.cudnn.faults.is_empty()
        };
        if context.options.list_all || programs.targets.iter().any(is_lost) {
            self.look_in(programs, survey::walk(host));
        }
        self.configured = programs
            .loader
            .configured_folders()
            .iter()
            .chain(&programs.loader.system_folders)
            .map(|folder| host.resolve(folder))
            .collect();
        let is_on_path = |target: &Target| {
            let front = &target.process.objects[target.cudnn.front?];
            let search =
                crate::loader::Process::start(&programs.loader, None).0.search(front.library.soname.as_ref()?, None);
            Some(host.library(&search.winner()?.path).ok()?.id == front.library.id)
        };
        self.environment_is_on_path = programs
            .targets
            .iter()
            .any(|target| matches!(target.kind, Kind::Environment) && is_on_path(target) == Some(true));
    }

    fn check(&mut self, programs: &Programs, target: &Target, loaded: Option<Loaded>) -> Check {
        let host = &programs.loader.host;
        let mut paths: Vec<PathBuf> = target.cudnn.files(&target.process).map(Path::to_owned).collect();
        if let Some(loaded) = &loaded {
            // The real load is the truth. The model fills in what a failed load did not reach.
            let of_this_major = |path: &&PathBuf| {
                paths.first().is_some_and(|front| File::major_at(host, front) == File::major_at(host, path))
            };
            let real: Vec<PathBuf> = loaded
                .mapped
                .iter()
                .filter(|path| names::part_of(path).is_some())
                .filter(of_this_major)
                .cloned()
                .collect();
            let real_one =
                |path: &PathBuf| real.iter().find(|real| names::part_of(real) == names::part_of(path)).cloned();
            let is_kept = |path: &PathBuf| {
                names::part_of(path).is_none() || loaded.failure.is_some() || target.cudnn.lacks_driver()
            };
            let known = paths.iter().filter_map(|path| real_one(path).or_else(|| is_kept(path).then(|| path.clone())));
            paths = crate::wording::distinct(known.chain(real.iter().cloned()));
        }
        self.look_in(programs, paths.iter().map(|path| folder_of(path).to_owned()));
        let read = |path: &PathBuf| {
            let known = self
                .installs
                .iter()
                .flat_map(|install| &install.files)
                .find(|file| host.is_same_file(&file.path, path));
            known.map_or_else(
                || File::read(host, path),
                |file| File { path: path.clone(), place: host.resolve(folder_of(path)), ..file.clone() },
            )
        };
        let files: Vec<File> = paths.iter().map(read).collect();
        let headers =
            files.first().and_then(|front| self.install_of(&front.path)).map(|install| Headers::find(host, install));
        // Windows checks every program's functions as it loads it.
        let lacks = if matches!(target.kind, Kind::Binary) || cfg!(windows) {
            target.process.missing_symbols(names::is_front)
        } else {
            Vec::new()
        };
        Check { loaded, files, lacks, headers }
    }
}

impl Probe for Cudnn {
    const NAME: &'static str = "cudnn";
    const ABOUT: &'static str = "every copy of cuDNN, and a real load of all parts of the one each target gets";
    const CODES: &'static [&'static Code] = rules::CODES;

    fn observe(context: &Context) -> Self {
        let mut cudnn = Self::default();
        let Some(programs) = context.need::<Programs>() else { return cudnn };
        // The loads take nearly all of a run's time, so everything else is read meanwhile.
        let loads: Vec<Option<Loaded>> = std::thread::scope(|scope| {
            let running: Vec<_> = programs
                .targets
                .iter()
                .map(|target| crate::beside::start(scope, || Loaded::observe(context, target)))
                .collect();
            cudnn.survey(context, programs);
            running.into_iter().map(|wait| wait()).collect()
        });
        cudnn.checks =
            programs.targets.iter().zip(loads).map(|(target, loaded)| cudnn.check(programs, target, loaded)).collect();
        cudnn
    }

    fn judge(&self, facts: &Facts<'_>) -> Outcome {
        rules::judge(self, facts)
    }
}
