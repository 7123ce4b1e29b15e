//! Which release and CUDA build one of cuDNN's files is, read without loading it.

use std::path::Path;

use loader::{CachingHost, Contents};
use model::cudnn::{CudnnFile, names, parts};
use model::paths::{file_name, folder_of};
use model::{CudnnVersion, cuda};

/// The parts whose constants name the cuBLAS that they open.
const NAMES_CUBLAS: &[&str] = &["adv", "engines_precompiled", "ops_infer"];

/// Reads what the file says of itself.
pub fn read(host: &CachingHost, path: &Path) -> CudnnFile {
    let part = names::part_of(path);
    let library = host.library(path).ok();
    let cublas = || {
        if !NAMES_CUBLAS.contains(&part.as_deref()?) {
            return None;
        }
        // The name lies this far into the constants, at most.
        let limit = host.os.pick(1 << 20, 4 << 20);
        cuda::implied_major(Contents::open(host, path)?.texts(cuda::cublas_prefix(host.os), limit))
    };
    CudnnFile {
        path: path.to_owned(),
        place: host.resolve(folder_of(path)),
        size: library.as_ref().map_or(0, |library| library.size),
        major: major_at(host, path),
        version: stamped_release(host, path).or_else(|| declared_release(host, path)),
        cuda: library.and_then(|library| cuda::implied_major(&library.needed).or_else(cublas)),
        part,
    }
}

pub fn major_at(host: &CachingHost, path: &Path) -> Option<u32> {
    names::major_of(&host.library(path).ok()?.soname.clone().unwrap_or_else(|| file_name(path)))
}

/// Some parts export a constant such as `cudnn_graph_version`: major << 16 | minor << 8 | patch.
pub fn stamped_release(host: &CachingHost, path: &Path) -> Option<CudnnVersion> {
    let stamp =
        Contents::open(host, path)?.integer(|name| name.starts_with(b"cudnn_") && name.ends_with(b"_version"))?;
    Some(CudnnVersion::new(&[stamp >> 16, stamp >> 8 & 0xff, stamp & 0xff]))
        .filter(|release| (7..100).contains(&release.major()))
}

/// From a DLL's version resource, or a shared object's real name.
fn declared_release(host: &CachingHost, path: &Path) -> Option<CudnnVersion> {
    if host.os.is_windows() {
        // Older releases carry a number in the style of the driver's there.
        let stated: CudnnVersion = Contents::open(host, path)?.file_version()?.first(3).cast();
        return Some(stated).filter(|release| Some(release.major()) == major_at(host, path));
    }
    names::parse(&file_name(&host.resolve(path)))?.version.filter(|version| version.numbers().len() >= 3)
}

/// The front library does not say its release, so its name or its neighbour must. At least the major.
pub fn release_of_front(host: &CachingHost, front: &Path) -> Option<CudnnVersion> {
    let major = major_at(host, front)?;
    let neighbour = || {
        let first_part = parts::of(major).first().map_or("graph", |part| part.name);
        stamped_release(host, &folder_of(front).join(names::file(host.os, Some(first_part), major)))
    };
    let release = declared_release(host, front).or_else(neighbour).filter(|release| release.major() == major);
    Some(release.unwrap_or(CudnnVersion::new(&[major])))
}
