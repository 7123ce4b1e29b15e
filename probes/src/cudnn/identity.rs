//! Which release and CUDA build one of cuDNN's files is, read without loading it.

use std::path::{Path, PathBuf};

use super::{names, parts};
use crate::host::{file_name, folder_of};
use crate::loader::Contents;
use crate::toolkit::catalog;
use crate::{Host, Version};

/// The parts whose constants name the cuBLAS that they open, and how far in that name lies.
const NAMES_CUBLAS: &[&str] = &["adv", "engines_precompiled", "ops_infer"];
const CONSTANTS_LIMIT: u64 = if cfg!(windows) { 4 << 20 } else { 1 << 20 };

/// One of cuDNN's files.
#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// As it is opened.
    pub path: PathBuf,
    /// Its folder with links resolved, for comparing.
    pub place: PathBuf,
    /// In bytes.
    pub size: u64,
    /// `None` for the front library.
    pub part: Option<String>,
    /// The major that it gives itself, whatever it is named.
    pub major: Option<u32>,
    /// From its contents, else from its real name. Not every part says.
    pub version: Option<Version>,
    /// The CUDA major that it is built for. Not every part says.
    pub cuda: Option<u32>,
}

impl File {
    /// Reads what the file says of itself.
    pub fn read(host: &Host, path: &Path) -> Self {
        let part = names::part_of(path);
        let library = host.library(path).ok();
        let cublas = || {
            let contents = Contents::open(host, path)
                .filter(|_| part.as_deref().is_some_and(|part| NAMES_CUBLAS.contains(&part)))?;
            catalog::cuda_of(&contents.texts(catalog::CUBLAS_PREFIX, CONSTANTS_LIMIT))
        };
        Self {
            path: path.to_owned(),
            place: host.resolve(folder_of(path)),
            size: library.as_ref().map_or(0, |library| library.size),
            major: Self::major_at(host, path),
            version: stamped_release(host, path).or_else(|| declared_release(host, path)),
            cuda: library
                .and_then(|library| catalog::cuda_of(&library.needed).or_else(cublas))
                .map(|cuda| cuda.major()),
            part,
        }
    }

    pub(super) fn major_at(host: &Host, path: &Path) -> Option<u32> {
        names::major_of(&host.library(path).ok()?.soname.clone().unwrap_or_else(|| file_name(path)))
    }
}

/// Some parts export a constant such as `cudnn_graph_version`: major << 16 | minor << 8 | patch.
pub(super) fn stamped_release(host: &Host, path: &Path) -> Option<Version> {
    let stamp =
        Contents::open(host, path)?.integer(|name| name.starts_with(b"cudnn_") && name.ends_with(b"_version"))?;
    Some(Version::new(&[stamp >> 16, stamp >> 8 & 0xff, stamp & 0xff]))
        .filter(|release| (7..100).contains(&release.major()))
}

/// From a DLL's version resource, or a shared object's real name.
fn declared_release(host: &Host, path: &Path) -> Option<Version> {
    if cfg!(windows) {
        // Older releases carry a number in the style of the driver's there.
        let stated = Contents::open(host, path)?.file_version()?.first(3);
        return Some(stated).filter(|release| Some(release.major()) == File::major_at(host, path));
    }
    names::parse(&file_name(&host.resolve(path)))?.version.filter(|version| version.numbers().len() >= 3)
}

/// The front library does not say its release, so its name or its neighbour must. At least the major.
pub(super) fn release_of_front(host: &Host, front: &Path) -> Option<Version> {
    let major = File::major_at(host, front)?;
    let neighbour = || {
        let first_part = parts::of(major).first().map_or("graph", |part| part.name);
        stamped_release(host, &folder_of(front).join(names::file(Some(first_part), major)))
    };
    let release = declared_release(host, front).or_else(neighbour).filter(|release| release.major() == major);
    Some(release.unwrap_or(Version::new(&[major])))
}
