//! What the loader knows before any program starts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Cache, Rule, dll_order, glibc};
use crate::Host;

/// A place to look, and why.
pub(super) type Place = (Arc<Path>, Rule);

/// Files to try in turn, each with the reason.
pub(super) type Stage<'a> = Box<dyn Iterator<Item = (PathBuf, Rule)> + 'a>;

pub(super) fn within<'a>(places: &'a [Place], name: &'a str) -> Stage<'a> {
    Box::new(places.iter().map(move |(folder, rule)| (folder.join(name), rule.clone())))
}

/// The entries of `LD_LIBRARY_PATH`, or on Windows of `PATH`, as they are written.
pub fn library_path_entries(host: &Host) -> Vec<PathBuf> {
    if cfg!(windows) {
        host.all_entries("PATH").into_iter().filter(|entry| !entry.as_os_str().is_empty()).collect()
    } else {
        glibc::library_path_entries(host)
    }
}

/// The entries of `LD_LIBRARY_PATH`, or on Windows of `PATH`, less those that depend on the current
/// folder or on the program.
pub fn library_path(host: &Host) -> Vec<PathBuf> {
    library_path_entries(host).into_iter().filter(|entry| entry.is_absolute()).collect()
}

/// The machine's loader.
#[derive(Debug)]
pub struct Loader {
    /// The machine.
    pub host: Host,
    /// The system's index of libraries. Windows has none, so there it is empty.
    pub cache: Cache,
    /// The folders that are built into the loader.
    pub system_folders: Vec<PathBuf>,
    library_path: Vec<PathBuf>,
    /// Where the system's own libraries really are, also on a staged machine.
    pub(super) own_folder: Option<PathBuf>,
}

impl Loader {
    /// Reads the machine's loader configuration.
    pub fn new(host: &Host) -> Arc<Self> {
        let (cache, system_folders, own_folder) = if cfg!(windows) {
            (None, dll_order::system_folders(host), Some(dll_order::real_system32(host)))
        } else {
            (host.read(host.system_path("/etc/ld.so.cache")), glibc::system_folders(host), glibc::own_folder())
        };
        // Each folder is listed once, and one that is not there is left out, as glibc does.
        let is_absent =
            |folder: &Path| host.listings.learn(folder).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let mut library_path = library_path_entries(host);
        library_path.retain(|entry| {
            entry.as_os_str().as_encoded_bytes().contains(&b'$') || entry.is_relative() || !is_absent(entry)
        });
        let cache = Cache::new(cache.unwrap_or_default());
        Arc::new(Self { host: host.clone(), cache, system_folders, library_path, own_folder })
    }

    /// Whether a file lies in one of Windows's own folders, which every search reaches before `PATH`.
    pub fn is_in_system_folder(&self, file: &Path) -> bool {
        let is_its = |folder: &PathBuf| folder.as_os_str().eq_ignore_ascii_case(crate::host::folder_of(file));
        cfg!(windows) && self.system_folders.iter().any(is_its)
    }

    /// The search path variable's folders, for a program in `origin`.
    pub(super) fn library_places(&self, origin: Option<&Path>) -> Vec<Place> {
        let folders = self.library_path.iter().map(|entry| self.expand(entry, origin));
        folders.map(|folder| (folder.into(), Rule::LibraryPath)).collect()
    }
}
