//! Every libcuda in the places where one turns up. They are read, never loaded.

use std::path::{Path, PathBuf};

use loader::{CachingHost, Loader};
use machine::platform;
use model::driver::{Libcuda, LibcudaKind};
use model::paths::folder_of;
use model::wording::distinct;

use super::finder;

/// Where the driver's own libcuda lies on systems whose loader may not have been told.
const DRIVER_FOLDERS: &[&str] = &[
    "/usr/lib/wsl/lib",
    finder::NIX_FOLDER,
    "/usr/local/nvidia/lib64",
    "/.singularity.d/libs",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib/x86_64-linux-gnu/nvidia/current",
    "/usr/lib64",
];

/// How the names of the libraries that come with libcuda start.
const DRIVER_LIBRARIES: &[&str] = &["libcuda.", "libcudadebugger.", "libnvidia-"];

pub fn at(loader: &Loader, path: &Path) -> Libcuda {
    let host = &loader.host;
    let real_path = host.resolve(path);
    let kind = match host.library(path) {
        Err(defect) => LibcudaKind::Unusable(defect),
        Ok(_) => LibcudaKind::of_folder(folder_of(&real_path)),
    };
    let is_among = |folders: &[PathBuf]| folders.iter().any(|folder| same(host, folder, folder_of(path)));
    let is_other = |name: &str| name.contains(".so") && !DRIVER_LIBRARIES.iter().any(|start| name.starts_with(start));
    let holds_others = || host.entries(folder_of(path)).any(|entry| is_other(&entry.file_name().to_string_lossy()));
    Libcuda {
        shares_folder: LibcudaKind::of_folder(folder_of(path)) == LibcudaKind::Driver && holds_others(),
        is_writable: platform::can_write(folder_of(path)),
        path: path.to_owned(),
        is_link: host.link_target(path).is_some(),
        is_beside_its_file: same(host, folder_of(path), folder_of(&real_path)),
        on_library_path: is_among(&host.library_path()),
        in_system_folder: is_among(&loader.system_folders),
        real_path,
        kind,
    }
}

/// Under the name that programs ask for, and under a release's own name.
pub fn all(loader: &Loader) -> Vec<Libcuda> {
    let host = &loader.host;
    let folders = [
        DRIVER_FOLDERS.iter().map(|folder| host.system_path(folder)).collect(),
        host.library_path(),
        loader.configured_folders(),
        loader.system_folders.clone(),
    ];
    let wanted = |name: &str| name.starts_with("libcuda.so.");
    let files = distinct(folders.concat()).into_iter().flat_map(|folder| host.list(folder, wanted));
    files.map(|file| at(loader, &file)).collect()
}

pub fn same(host: &CachingHost, one: &Path, other: &Path) -> bool {
    host.resolve(one) == host.resolve(other)
}
