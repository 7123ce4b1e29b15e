//! The one handle through which probes reach the machine's files and variables.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::loader::{self, Defect, Library, Listings};
use crate::platform;
use crate::stall::watched;

/// Names a folder that stands in for `/` wherever the doctor looks in a fixed place.
pub const ROOT_VARIABLE: &str = "CUDNN_DOCTOR_ROOT";

/// No file that is read whole is legitimately larger.
const READ_LIMIT: u64 = 16 << 20;

/// The machine as one run sees it. Clones share what has been read.
#[derive(Clone, Debug)]
pub struct Host {
    variables: Arc<BTreeMap<OsString, OsString>>,
    libraries: Arc<Mutex<HashMap<PathBuf, Arc<Library>>>>,
    pub(crate) listings: Arc<Listings>,
}

impl Host {
    /// This machine, with this process's variables.
    pub fn current() -> Self {
        Self::with_variables(std::env::vars_os())
    }

    /// This machine, with only these variables.
    pub fn with_variables(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl Into<OsString>)>) -> Self {
        let pairs = variables.into_iter();
        let named = pairs.map(|(name, value)| (platform::variable_key(name.as_ref()), value.into()));
        Self { variables: Arc::new(named.collect()), libraries: Arc::default(), listings: Arc::default() }
    }

    /// Sets a variable, or with `None` removes it, for this handle and the children it starts.
    pub fn set_variable(&mut self, name: &str, value: Option<OsString>) {
        let (variables, key) = (Arc::make_mut(&mut self.variables), platform::variable_key(name.as_ref()));
        match value {
            Some(value) => variables.insert(key, value),
            None => variables.remove(&key),
        };
    }

    /// Every variable.
    pub fn variables(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    /// A variable's value.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(&platform::variable_key(name.as_ref())).map(OsString::as_os_str)
    }

    /// A variable's value as text.
    pub fn text_variable(&self, name: &str) -> Option<String> {
        self.variable(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// A variable that holds one absolute path.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// A search path's absolute entries. The others depend on the current folder, from which nothing is run.
    pub fn search_path(&self, name: &str) -> Vec<PathBuf> {
        self.all_entries(name).into_iter().filter(|entry| entry.is_absolute()).collect()
    }

    /// A search path's entries as they are written. An empty variable has none.
    pub fn all_entries(&self, name: &str) -> Vec<PathBuf> {
        self.variable(name).filter(|value| !value.is_empty()).into_iter().flat_map(std::env::split_paths).collect()
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<PathBuf> {
        self.path_variable(platform::HOME_VARIABLE)
    }

    /// Where a relative path leads from the current folder.
    pub fn in_current_folder(&self, path: &Path) -> PathBuf {
        std::env::current_dir().unwrap_or_default().join(path).components().collect()
    }

    /// The folder named by [`ROOT_VARIABLE`], when the machine is a staged one.
    pub fn staged_root(&self) -> Option<PathBuf> {
        self.path_variable(ROOT_VARIABLE)
    }

    /// Where a fixed place such as `/proc/driver` or `C:\Program Files` is on this machine.
    pub fn system_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match self.staged_root() {
            Some(root) => {
                let below = path.components().filter(|part| !matches!(part, Component::Prefix(_) | Component::RootDir));
                root.components().chain(below).collect()
            }
            None => path.to_owned(),
        }
    }

    /// A file's metadata, through links.
    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        watched(path.as_ref(), Path::metadata)
    }

    /// Whether anything is there, through links.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path).is_ok()
    }

    /// Whether a folder is there, through links.
    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_dir())
    }

    /// What a symbolic link says.
    pub fn link_target(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        watched(path.as_ref(), Path::read_link).ok()
    }

    /// The path with every link resolved, or as given where that fails.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        watched(path.as_ref(), dunce::canonicalize).unwrap_or_else(|_| path.as_ref().to_owned())
    }

    /// The same place without `..`, keeping the links that the user would recognise.
    pub fn tidy(&self, path: &Path) -> PathBuf {
        let mut tidy = PathBuf::new();
        for component in path.components() {
            if component != Component::ParentDir {
                tidy.push(component);
                continue;
            }
            if self.link_target(&tidy).is_some() {
                tidy = self.resolve(&tidy);
            }
            tidy.pop();
        }
        tidy
    }

    /// Opens a regular file. A pipe or a device is refused, since reading it could block.
    pub fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        if !self.metadata(&path)?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        watched(path.as_ref(), File::open)
    }

    /// A small file's bytes.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(8192);
        self.open(path).ok()?.take(READ_LIMIT).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// A small file's text.
    pub fn read_text(&self, path: impl AsRef<Path>) -> Option<String> {
        self.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A folder's entries in the file system's order; none when it cannot be read.
    pub fn entries(&self, folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
        watched(folder.as_ref(), Path::read_dir).into_iter().flatten().map_while(Result::ok)
    }

    /// The sorted paths in a folder whose names pass `wanted`.
    pub fn list(&self, folder: impl AsRef<Path>, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let entries = self.entries(folder).filter(|entry| wanted(&entry.file_name().to_string_lossy()));
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    /// The program that `PATH` gives for a name.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let mut candidates = self.search_path("PATH").into_iter().map(|folder| folder.join(&name));
        candidates.find(|path| self.metadata(path).is_ok_and(|found| platform::is_executable(&found)))
    }

    /// What the loader reads from a library or executable, or why it would refuse the file.
    pub fn library(&self, path: &Path) -> Result<Arc<Library>, Defect> {
        if self.listings.rule_out(path) {
            return Err(Defect::Missing);
        }
        let known = || self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = known().get(path) {
            return Ok(Arc::clone(library));
        }
        let library = Arc::new(loader::read_library(self, path)?);
        known().insert(path.to_owned(), Arc::clone(&library));
        Ok(library)
    }

    /// Whether two paths lead to one library.
    pub fn is_same_file(&self, a: &Path, b: &Path) -> bool {
        self.library(a).is_ok_and(|a| self.library(b).is_ok_and(|b| a.id == b.id))
    }
}

/// A path's last component as text.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds a path.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
