//! Python environments, read from their files: starting an interpreter costs more than a whole check.

mod breakage;
mod conda;
mod discovery;
mod distribution;
mod layout;
mod windows_layout;

use std::path::{Path, PathBuf};

use crate::fix::Pip;
use crate::{Host, Version, platform};
pub use breakage::Breakage;
pub use conda::{Conda, CondaPackage};
pub use discovery::{NotFound, active, find};
pub use distribution::{Distribution, RecordedFile, Requirement};
pub use layout::site_folders_under;

/// A virtual environment, a conda environment, or a Python installation.
#[derive(Clone, Debug)]
pub struct Environment {
    /// Its top folder.
    pub prefix: PathBuf,
    /// A conda environment may have none.
    pub interpreter: Option<PathBuf>,
    /// Python's release, such as 3.11.
    pub version: Option<Version>,
    /// Whether it was made for a project, as opposed to being the machine's Python.
    pub is_private: bool,
    /// The folders of `sys.path` that hold packages, in order.
    pub path: Vec<PathBuf>,
    /// Where pip installs to.
    pub site: PathBuf,
    /// The installed wheels, in the order of `path`.
    pub distributions: Vec<Distribution>,
    /// Set for a conda environment.
    pub conda: Option<Conda>,
    /// The executable that runs its programs, where that can be read.
    pub program: Option<PathBuf>,
    /// Whether its Python is the Microsoft Store's.
    pub is_from_store: bool,
    python_path: Vec<PathBuf>,
    /// Those of its entries that were empty or relative.
    relative_path: Vec<PathBuf>,
    user_site: Option<PathBuf>,
    uses_uv: bool,
    externally_managed: bool,
    read_only_sites: Vec<PathBuf>,
}

impl Environment {
    /// The environment whose top folder is `prefix`, if that is one.
    pub fn at(host: &Host, prefix: &Path) -> Option<Self> {
        let interpreter = layout::interpreter_under(host, prefix);
        (interpreter.is_some() || host.is_folder(prefix.join("conda-meta")))
            .then(|| Self::read(host, prefix, interpreter))
    }

    fn read(host: &Host, prefix: &Path, interpreter: Option<PathBuf>) -> Self {
        let layout = layout::Layout::read(host, prefix, interpreter.as_deref());
        let entries = host.all_entries("PYTHONPATH");
        let folder = |entry: &PathBuf| host.tidy(&host.in_current_folder(entry));
        let python_path: Vec<PathBuf> =
            entries.iter().map(|entry| if entry.is_absolute() { entry.clone() } else { folder(entry) }).collect();
        let relative_path = entries.iter().filter(|entry| entry.is_relative()).map(folder).collect();
        let (mut path, mut distributions) = (python_path.clone(), Vec::new());
        for folder in &python_path {
            distributions.extend(distribution::scan(host, folder).0);
        }
        for site in &layout.sites {
            let (found, added_folders) = distribution::scan(host, site);
            distributions.extend(found);
            distributions.extend(added_folders.iter().flat_map(|folder| distribution::scan(host, folder).0));
            path.extend(std::iter::once(site.clone()).chain(added_folders));
        }
        let has_pip = distributions.iter().any(|found| found.name == "pip");
        let conda = Conda::read(host, prefix);
        Self {
            prefix: prefix.to_owned(),
            interpreter,
            program: layout.program,
            is_from_store: layout.is_from_store,
            is_private: layout.is_virtual || conda.is_some(),
            uses_uv: !has_pip && (layout.made_by_uv || host.find_program("uv").is_some()),
            read_only_sites: path
                .iter()
                .filter(|site| host.exists(site) && !platform::can_write(site))
                .cloned()
                .collect(),
            version: layout.version,
            site: layout.install_site,
            user_site: layout.user_site,
            externally_managed: layout.externally_managed,
            path,
            distributions,
            conda,
            python_path,
            relative_path,
        }
    }

    /// Such as `/home/me/venv (Python 3.11)`.
    pub fn headline(&self) -> String {
        let python = self.version.as_ref().map(|version| format!(" (Python {version})"));
        format!("{}{}", self.prefix.display(), python.unwrap_or_default())
    }

    fn is_gpu_package(wheel: &Distribution) -> bool {
        wheel.name.starts_with("nvidia-") || crate::programs::is_framework_wheel(&wheel.name)
    }

    /// The first installed wheel of this normalised name.
    pub fn distribution(&self, name: &str) -> Option<&Distribution> {
        self.distributions.iter().find(|found| found.name == name)
    }

    /// The first folder on `sys.path` that has `relative`, joined with it.
    pub fn locate(&self, host: &Host, relative: impl AsRef<Path>) -> Option<PathBuf> {
        self.path.iter().map(|folder| folder.join(&relative)).find(|path| host.exists(path))
    }

    /// The entry of `PYTHONPATH` that a file lies under.
    pub fn python_path_entry(&self, file: &Path) -> Option<&PathBuf> {
        self.folder_of_package(file).filter(|folder| self.python_path.contains(folder) && **folder != self.site)
    }

    /// Whether a file is in a package that Python finds from the current folder.
    pub fn is_from_current_folder(&self, file: &Path) -> bool {
        self.python_path_entry(file).is_some_and(|entry| self.relative_path.contains(entry))
    }

    /// The nearest folder of `sys.path` that a file lies under. An environment often lies in an entry of `PYTHONPATH`.
    fn folder_of_package(&self, file: &Path) -> Option<&PathBuf> {
        let holders = self.path.iter().filter(|folder| file.starts_with(folder));
        holders
            .max_by_key(|folder| folder.as_os_str().len())
            .filter(|folder| folder.starts_with(&self.prefix) || !file.starts_with(&self.prefix))
    }

    /// The installer for the packages in `site`.
    pub fn pip_for(&self, site: &Path) -> Option<Pip> {
        let is_user_site = self.user_site.as_deref() == Some(site);
        let target = self.python_path_entry(site).cloned();
        let is_in_target =
            |wheel: &&Distribution| Some(&wheel.site) == target.as_ref() && wheel.name.starts_with("nvidia-");
        Some(Pip {
            in_target: self.distributions.iter().filter(is_in_target).map(Distribution::pinned).collect(),
            interpreter: self.interpreter.clone()?,
            uv: self.uses_uv && !is_user_site,
            bootstrap: self.distribution("pip").is_none() && self.is_private,
            target,
            user: is_user_site,
            externally_managed: self.externally_managed,
            root: self.read_only_sites.iter().any(|read_only| read_only == site),
        })
    }
}
