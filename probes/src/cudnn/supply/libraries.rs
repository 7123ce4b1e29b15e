//! Remedies for CUDA libraries that a target lacks.

use std::path::{Path, PathBuf};

use super::paths::show;
use super::{Supplier, system};
use crate::fix::{Action, Remedy};
use crate::host::{file_name, folder_of};
use crate::loader::Fault;
use crate::platform::{LIBRARY_PATH_VARIABLE, can_write};
use crate::programs::{Source, requester, wanted_name};
use crate::toolkit::catalog::{self, CudaLibrary};
use crate::wording::{distinct, listed};
use crate::{Version, words};

impl Supplier<'_> {
    /// The CUDA libraries that the target needs and does not find.
    pub fn missing_libraries(&self) -> Vec<String> {
        let faults = self.cuda_libraries().into_iter().flat_map(|libraries| &libraries.faults);
        distinct(faults.filter(|fault| matches!(fault, Fault::Unresolved(_))).map(wanted_name))
    }

    /// What a cuDNN for this CUDA major will open by name, unless any program finds it already.
    pub(super) fn needed_by_cudnn(&self, cuda: u32) -> impl Iterator<Item = String> {
        let is_needed = self.toolkit.is_some_and(|toolkit| !toolkit.has_cublas_on_path(cuda));
        ["cublasLt", "nvrtc"]
            .into_iter()
            .filter(move |_| is_needed)
            .filter_map(move |stem| catalog::file_name(stem, &last_of(cuda)))
    }

    /// The missing libraries less those that only a cuDNN for another CUDA major asked for.
    pub fn still_missing_with(&self, cuda: u32) -> Vec<String> {
        let mut missing = self.missing_libraries();
        missing.retain(|name| catalog::cuda_of(std::slice::from_ref(name)).is_none_or(|its| its.major() == cuda));
        missing
    }

    /// Whether this file asks for one of them.
    pub fn lacks_library_for(&self, file: &Path) -> bool {
        self.cuda_libraries()
            .is_some_and(|libraries| libraries.faults.iter().any(|fault| requester(fault) == Some(file)))
    }

    /// Whether the Python environment holds this library.
    pub fn is_in_environment(&self, name: &str) -> bool {
        self.toolkit.is_some_and(|toolkit| toolkit.folders_with(name).any(|folder| self.is_ours(folder)))
    }

    /// A program that has wheels of its own is not pointed at the system's toolkit.
    pub(super) fn usable_folder<'b>(&'b self, name: &'b str) -> Option<&'b Path> {
        let mut folders = self.toolkit?.folders_with(name).filter(|_| self.source() != Source::Itself);
        folders.find(|folder| self.source() != Source::OwnWheels || self.is_ours(folder))
    }

    /// A toolkit's folder that may hold the missing libraries, and that this user cannot enter.
    pub fn closed_toolkit(&self) -> Option<&Path> {
        self.cudnn?.locked.iter().map(|folder| &**folder).find(|folder| folder.to_string_lossy().contains("cuda"))
    }

    /// Where those of the libraries are that are on the disk.
    pub fn whereabouts(&self, names: &[String]) -> Vec<String> {
        let place = |name: &String| {
            Some(match self.usable_folder(name) {
                Some(folder) => format!("{name} is in {}, which is not searched.", folder.display()),
                None => format!("{} is there, but not under the name {name}.", self.versioned_file(name)?.display()),
            })
        };
        names.iter().filter_map(place).take(3).collect()
    }

    /// Gets the target these libraries: by showing it those on the disk, and installing the rest.
    pub fn libraries(&self, names: &[String]) -> Vec<Remedy> {
        let (absent, unlinked) = (self.absent(names), self.unlinked(names));
        let mut sentences = Vec::new();
        if let Some(first) = absent.first() {
            let labels = distinct(absent.iter().filter_map(|name| catalog::of_file(name)).map(|library| library.label));
            sentences.push(format!("Install {} for CUDA {}.", listed(labels), self.cuda_for(first)));
        }
        if !unlinked.is_empty() {
            sentences.push(format!("Supply {} by linking to the versioned files.", listed(unlinked)));
        }
        if sentences.is_empty() {
            let folders = distinct(names.iter().filter_map(|name| self.usable_folder(name)));
            let folders = listed(folders.iter().map(|folder| folder.display()));
            sentences.push(format!("Add {folders} to {LIBRARY_PATH_VARIABLE}."));
        }
        vec![self.heeded(Remedy::new(sentences.join(" ")).then(self.library_steps(names)))]
    }

    /// The steps of [`Self::libraries`], for a larger remedy.
    pub fn library_steps(&self, names: &[String]) -> Vec<Action> {
        let installed = self.installing_libraries(&self.absent(names).iter().collect::<Vec<_>>(), false);
        let linked = self.unlinked(names).into_iter().filter_map(|name| self.linking(name)).flatten();
        let shown = names.iter().filter_map(|name| self.usable_folder(name)).map(show);
        crate::fix::without_repeats(installed.into_iter().chain(linked).chain(shown))
    }

    /// Those of the libraries that are not on the disk, by their versioned names.
    fn absent(&self, names: &[String]) -> Vec<String> {
        let is_absent = |name: &&String| self.usable_folder(name).is_none() && self.versioned_file(name).is_none();
        names.iter().filter(is_absent).map(|name| self.versioned_name(name).unwrap_or_else(|| name.clone())).collect()
    }

    /// Those of the names that have no version, and that no file on the disk has.
    fn unlinked<'b>(&self, names: &'b [String]) -> Vec<&'b String> {
        names.iter().filter(|name| self.versioned_name(name).is_some() && self.usable_folder(name).is_none()).collect()
    }

    /// For a name such as `libcublas.so`, the one that it should lead to.
    fn versioned_name(&self, name: &str) -> Option<String> {
        let stem = name.strip_prefix("lib")?.strip_suffix(".so")?;
        let cuda = self.target.needs.cuda.clone().or_else(|| Some(last_of(self.current()?.cuda?)))?;
        catalog::file_name(stem, &cuda)
    }

    /// For a name such as `libcublas.so`, the file that it should lead to, if that is on the disk.
    fn versioned_file(&self, name: &str) -> Option<PathBuf> {
        let versioned = self.versioned_name(name)?;
        let found = self.target.process.search(&versioned, None).winner().map(|winner| winner.path.clone());
        let toolkits = self.toolkit.into_iter().flat_map(|toolkit| &toolkit.installations);
        let folders = (self.wheel_folder_of(&versioned).into_iter())
            .chain(self.conda().map(|conda| conda.library_folder()))
            .chain(toolkits.map(|toolkit| toolkit.home.join("lib64")));
        let mut files = found.into_iter().chain(folders.map(|folder| folder.join(&versioned)));
        files.find(|file| self.programs.loader.host.library(file).is_ok())
    }

    /// Where the target's pip puts a library.
    fn wheel_folder_of(&self, name: &String) -> Option<PathBuf> {
        Some(self.pip()?.1.join(catalog::of_file(name)?.wheel_folder(self.cuda_for(name))))
    }

    /// Supplies a name such as `libcublas.so`, once the versioned file is installed. No file is replaced.
    fn linking(&self, name: &str) -> Option<Vec<Action>> {
        let (host, versioned) = (&self.programs.loader.host, self.versioned_name(name)?);
        let wheel_folder = self.wheel_folder_of(&versioned);
        let file = self.versioned_file(name).or_else(|| match self.source() {
            Source::OwnWheels | Source::Wheels => Some(wheel_folder.as_ref()?.join(&versioned)),
            Source::Conda => Some(self.conda()?.library_folder().join(&versioned)),
            Source::Itself | Source::System => None,
        })?;
        let (folder, link) = (folder_of(&file), file.with_file_name(name));
        // A wheel's library finds the other wheels from the folder that it is opened in, so its link lies beside it.
        if wheel_folder.as_deref() == Some(folder) && !host.exists(&link) {
            let root = self.pip()?.0.root;
            return Some(match host.link_target(&link) {
                None => vec![Action::Run { words: words!["ln", "-s", versioned, link], root }, show(folder)],
                Some(_) => [self.link_in_own_folder(name, &file), vec![show(folder)]].concat(),
            });
        }
        let is_found = self.target.process.search(file_name(&file), None).winner().is_some();
        Some(self.link_in_own_folder(name, &file).into_iter().chain((!is_found).then(|| show(folder))).collect())
    }

    /// Gives `file` a further name, in a folder of the user's that holds only such links. No file is replaced.
    pub fn link_in_own_folder(&self, name: &str, file: &Path) -> Vec<Action> {
        let host = &self.programs.loader.host;
        let prefix = self.programs.environment.as_ref().map(|environment| environment.prefix.clone());
        let Some(top) = prefix.filter(|prefix| can_write(prefix)).or_else(|| Some(host.home()?.join(".local"))) else {
            return Vec::new();
        };
        for number in 1..10 {
            let folder =
                top.join("lib").join(if number == 1 { "cuda-links".into() } else { format!("cuda-links-{number}") });
            let link = folder.join(name);
            if host.is_same_file(&link, file) {
                return vec![show(&folder)];
            }
            if !host.exists(&link) && host.link_target(&link).is_none() {
                let run = |words| Action::Run { words, root: false };
                return vec![run(words!["mkdir", "-p", folder]), run(words!["ln", "-s", file, link]), show(&folder)];
            }
        }
        Vec::new()
    }

    /// Installs the newest release of a library that is there and too old.
    pub fn newer_library(&self, name: &String) -> Vec<Action> {
        self.installing_libraries(&[name], true)
    }

    fn cuda_for(&self, name: &String) -> u32 {
        let implied = catalog::cuda_of(std::slice::from_ref(name)).map(|cuda| cuda.major());
        implied.or(self.cuda()).unwrap_or_else(|| self.hardware.usual_cuda())
    }

    fn installing_libraries(&self, names: &[&String], upgrade: bool) -> Vec<Action> {
        let wanted = names
            .iter()
            .filter_map(|name| Some((catalog::of_file(name)?, self.cuda_for(name), catalog::number_in(name))));
        // Packages for single libraries begin with CUDA 11.
        let wanted: Vec<(&CudaLibrary, u32, Option<u32>)> = wanted.filter(|(_, cuda, _)| *cuda >= 11).collect();
        let Some(&(_, cuda, _)) = wanted.first() else { return Vec::new() };
        match (self.source(), self.conda()) {
            (Source::Itself, _) => self.reinstalling_itself().unwrap_or_default(),
            (Source::OwnWheels | Source::Wheels, _) => self.library_wheels(&wanted, upgrade),
            (Source::Conda, Some(conda)) => {
                let packages = wanted
                    .iter()
                    .map(|(library, ..)| if cuda == 11 { "cudatoolkit" } else { library.package }.to_owned());
                let flag = if upgrade { "--update-specs" } else { "--force-reinstall" };
                conda.install(&distinct(
                    [flag.to_owned()].into_iter().chain(packages).chain([format!("cuda-version={cuda}")]),
                ))
            }
            _ if cfg!(windows) => {
                self.libraries_through_winget(wanted.iter().map(|(library, ..)| *library), &last_of(cuda))
            }
            _ => {
                let installed = self
                    .toolkit
                    .and_then(|toolkit| toolkit.in_use_version())
                    .filter(|version| version.major() == cuda && !upgrade);
                let libraries: Vec<&CudaLibrary> = wanted.iter().map(|(library, ..)| *library).collect();
                system::cuda_libraries(self.system, &libraries, &installed.cloned().unwrap_or_else(|| last_of(cuda)))
            }
        }
    }
}

/// The release of a CUDA major to install single libraries from. Any minor serves the whole major.
pub(super) fn last_of(cuda: u32) -> Version {
    let minor = match cuda {
        11 => 8,
        12 => 9,
        13 => 1,
        _ => 0,
    };
    Version::new(&[cuda, minor])
}
