//! Parts of paths.

use std::path::Path;

/// A path's last component as text.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds a path.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
