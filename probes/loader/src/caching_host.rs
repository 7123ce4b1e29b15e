//! A machine whose libraries are read once.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use machine::Host;
use model::search::Defect;

use crate::library::Library;
use crate::listing::Listings;

/// A [`Host`] that remembers the libraries and search folders that it has read. Clones share that memory.
#[derive(Clone, Debug)]
pub struct CachingHost {
    host: Host,
    libraries: Arc<Mutex<HashMap<PathBuf, Arc<Library>>>>,
    pub(crate) listings: Arc<Listings>,
}

impl From<Host> for CachingHost {
    fn from(host: Host) -> Self {
        Self { host, libraries: Arc::default(), listings: Arc::default() }
    }
}

impl Deref for CachingHost {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl DerefMut for CachingHost {
    fn deref_mut(&mut self) -> &mut Host {
        &mut self.host
    }
}

impl CachingHost {
    /// What the loader reads from a library or executable, or why it would refuse the file.
    pub fn library(&self, path: &Path) -> Result<Arc<Library>, Defect> {
        if self.listings.rule_out(path) {
            return Err(Defect::Missing);
        }
        let known = || self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = known().get(path) {
            return Ok(Arc::clone(library));
        }
        let library = Arc::new(crate::read_library(self, path)?);
        known().insert(path.to_owned(), Arc::clone(&library));
        Ok(library)
    }

    /// Whether two paths lead to one library.
    pub fn is_same_file(&self, a: &Path, b: &Path) -> bool {
        self.library(a).is_ok_and(|a| self.library(b).is_ok_and(|b| a.id == b.id))
    }

    /// Whether a search folder is already known to hold no file of cuDNN's.
    pub fn has_no_cudnn_in(&self, folder: &Path) -> bool {
        self.listings.rule_out_cudnn(folder)
    }
}
