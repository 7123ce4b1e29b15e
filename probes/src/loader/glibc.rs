//! glibc's search order: RPATH, `LD_LIBRARY_PATH`, RUNPATH, the cache, the system's folders.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::setup::{Place, Stage, within};
use super::{Defect, Library, Loader, Rule};
use crate::host::{file_name, folder_of};
use crate::wording::distinct;
use crate::{Host, platform};

/// glibc's own libraries, which come with the loader wherever that is.
const OWN_LIBRARIES: &[&str] =
    &["libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so", "libutil.so", "ld-linux"];

/// An empty entry stands for the current folder, and an empty list has no entry.
fn split(list: &[u8], separators: &[u8]) -> Vec<PathBuf> {
    if list.is_empty() {
        return Vec::new();
    }
    list.split(|byte| separators.contains(byte)).map(|entry| platform::os_string(entry).into()).collect()
}

/// The entries of `LD_LIBRARY_PATH`, as they are written.
pub(super) fn library_path_entries(host: &Host) -> Vec<PathBuf> {
    split(host.variable("LD_LIBRARY_PATH").unwrap_or_default().as_encoded_bytes(), b":;")
}

/// The libraries in the text of `LD_PRELOAD` or `/etc/ld.so.preload`.
pub fn preload_list(text: &[u8]) -> Vec<PathBuf> {
    split(text, b": \t\n").into_iter().filter(|name| !name.as_os_str().is_empty()).collect()
}

impl Loader {
    /// The libraries that every program starts with.
    pub(super) fn preloads(&self) -> Vec<PathBuf> {
        let variable = preload_list(self.host.variable("LD_PRELOAD").unwrap_or_default().as_encoded_bytes());
        let file = preload_list(&self.host.read(self.host.system_path("/etc/ld.so.preload")).unwrap_or_default());
        [variable, file].concat()
    }

    /// The files to try for `name`, as lists: some defects end one list without ending the search.
    /// `chain` is the file that asks, then those that brought it in, then the program.
    pub(super) fn stages<'a>(
        &'a self,
        name: &'a str,
        chain: &[&'a BuiltIn],
        library_path: &'a [Place],
    ) -> Vec<Stage<'a>> {
        let requester = chain.first();
        let runpath = requester.and_then(|file| file.runpath.as_deref());
        let inherited = chain.iter().filter(|_| runpath.is_none());
        let mut stages: Vec<_> = inherited.map(|file| within(&file.rpath, name)).collect();
        stages.push(within(library_path, name));
        stages.extend(runpath.map(|places| within(places, name)));
        let system_allowed = !requester.is_some_and(|file| file.no_default_folders);
        let is_allowed =
            move |path: &PathBuf| system_allowed || !self.system_folders.iter().any(|folder| path.starts_with(folder));
        let cached =
            std::iter::once_with(move || self.cache.find(name)).flatten().map(|path| self.host.system_path(path));
        stages.push(Box::new(cached.filter(is_allowed).map(|path| (path, Rule::Cache))));
        let own = self.own_folder.iter().filter(move |_| OWN_LIBRARIES.iter().any(|own| name.starts_with(own)));
        let folders = self.system_folders.iter().chain(own).filter(move |_| system_allowed);
        stages.push(Box::new(folders.map(move |folder| (folder.join(name), Rule::SystemFolder))));
        stages
    }

    /// The folders that `/etc/ld.so.conf` lists, which count only once `ldconfig` has run.
    pub fn configured_folders(&self) -> Vec<PathBuf> {
        let host = &self.host;
        let included = host.list(host.system_path("/etc/ld.so.conf.d"), |name| name.ends_with(".conf"));
        let texts =
            [host.system_path("/etc/ld.so.conf")].into_iter().chain(included).filter_map(|file| host.read_text(file));
        let folders = |text: String| -> Vec<PathBuf> {
            let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
            lines.filter(|line| line.starts_with('/')).map(|line| host.system_path(line)).collect()
        };
        distinct(texts.flat_map(folders))
    }

    /// The search folders that are built into the file at `path`.
    pub(super) fn built_in(&self, path: &Path, library: &Library) -> BuiltIn {
        let owner: Arc<Path> = path.into();
        // A program's own links are resolved; a library's are not.
        let origin = folder_of(&if library.is_program { self.host.resolve(path) } else { path.to_owned() }).to_owned();
        let places = |list: &OsStr, rule: Rule| -> Vec<Place> {
            let folders =
                split(list.as_encoded_bytes(), b":").into_iter().map(|entry| self.expand(&entry, Some(&origin)));
            folders.map(|folder| (folder.into(), rule.clone())).collect()
        };
        BuiltIn {
            rpath: library.rpath.as_ref().map(|list| places(list, Rule::Rpath(owner.clone()))).unwrap_or_default(),
            runpath: library.runpath.as_ref().map(|list| places(list, Rule::Runpath(owner.clone()))),
            no_default_folders: library.no_default_folders,
            origin,
        }
    }

    /// Fills in `$ORIGIN`, `$LIB` and `$PLATFORM`. Without an origin, the first stays as it is.
    /// Windows has no such words.
    pub(super) fn expand(&self, entry: &Path, origin: Option<&Path>) -> PathBuf {
        if cfg!(windows) || !entry.as_os_str().as_encoded_bytes().contains(&b'$') {
            return entry.to_owned();
        }
        let origin = origin.unwrap_or(Path::new("$ORIGIN"));
        let lib = self.own_folder.as_deref().map_or(Path::new("lib"), |folder| {
            folder.strip_prefix("/usr").or_else(|_| folder.strip_prefix("/")).unwrap_or(folder)
        });
        let tokens = [("ORIGIN", origin), ("LIB", lib), ("PLATFORM", Path::new(std::env::consts::ARCH))];
        let mut pieces = entry.as_os_str().as_encoded_bytes().split(|byte| *byte == b'$');
        let mut expanded = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let replaced = tokens.iter().find_map(|(token, value)| {
                let rest = piece
                    .strip_prefix(token.as_bytes())
                    .or_else(|| piece.strip_prefix(format!("{{{token}}}").as_bytes()))?;
                Some([value.as_os_str().as_encoded_bytes(), rest].concat())
            });
            expanded.extend(replaced.unwrap_or_else(|| [b"$", piece].concat()));
        }
        platform::os_string(&expanded).into()
    }
}

/// The search folders that are built into one file.
#[derive(Debug)]
pub(super) struct BuiltIn {
    rpath: Vec<Place>,
    runpath: Option<Vec<Place>>,
    no_default_folders: bool,
    /// The folder that the file counts as its own.
    pub origin: PathBuf,
}

/// Whether glibc, meeting this defect, leaves the rest of the list untried.
pub(super) fn ends_stage(defect: &Defect) -> bool {
    *defect == Defect::LinkLoop
}

/// The folder of the C library that this process runs on.
pub(super) fn own_folder() -> Option<PathBuf> {
    let libc = platform::loaded_libraries().into_iter().find(|path| file_name(path).starts_with("libc.so"))?;
    Some(folder_of(&libc).to_owned())
}

pub(super) fn system_folders(host: &Host) -> Vec<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let has_libc = |folder: &str| {
        ["/usr/", "/"].iter().any(|top| host.exists(host.system_path(format!("{top}{folder}/libc.so.6"))))
    };
    let names =
        if has_libc("lib64") && !has_libc(&multiarch) { vec!["lib64"] } else { vec![multiarch.as_str(), "lib"] };
    names
        .iter()
        .flat_map(|name| [format!("/{name}"), format!("/usr/{name}")])
        .map(|folder| host.system_path(folder))
        .collect()
}
