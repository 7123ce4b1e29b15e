//! cuBLAS of one CUDA major, linked or renamed to pass for another.

use std::path::PathBuf;

use super::catalog;
use crate::loader::{Library, Process};

/// A cuBLAS that is not what its name says.
#[derive(Clone, Debug)]
pub struct Misnamed {
    /// The link or renamed file.
    pub path: PathBuf,
    /// The name that it gives itself.
    pub own_name: String,
    /// The size of the library that it really is.
    pub size: u64,
    /// Whether this user may change its folder.
    pub writable: bool,
}

/// The library's own name, if it is a cuBLAS and `name` claims another major.
pub(super) fn other_name<'a>(name: &str, library: &'a Library) -> Option<&'a String> {
    let claimed = catalog::number_in(name).filter(|_| name.to_ascii_lowercase().contains("cublas"))?;
    library.soname.as_ref().filter(|own| catalog::number_in(own).is_some_and(|real| real != claimed))
}

pub(super) fn among(process: &Process) -> Vec<Misnamed> {
    let misnamed = process.objects.iter().filter_map(|object| {
        let own_name = other_name(&crate::host::file_name(&object.path), &object.library)?.clone();
        let writable = crate::platform::can_write(crate::host::folder_of(&object.path));
        Some(Misnamed { path: object.path.clone(), own_name, size: object.library.size, writable })
    });
    misnamed.collect()
}
