//! Finds a copy's headers and its link library.

use std::path::PathBuf;

use loader::CachingHost;
use model::CudnnVersion;
use model::cudnn::{CudnnCopy, Headers, names, windows_layout};

pub fn find(host: &CachingHost, copy: &CudnnCopy) -> Headers {
    let multiarch = format!("include/{}-linux-gnu", host.processor);
    let tops = copy.place.ancestors().skip(1).take(2);
    let folders: Vec<PathBuf> = match host.os.is_windows() {
        true => windows_layout::development_folders(&copy.folder, "include"),
        false => tops.flat_map(|top| [top.join("include"), top.join(&multiarch)]).collect(),
    };
    let stated = |folder: PathBuf| {
        let text = ["cudnn_version.h", "cudnn.h"].iter().find_map(|name| host.read_text(folder.join(name)))?;
        let number = |name: &str| {
            text.lines().find_map(|line| line.strip_prefix(&format!("#define {name} "))?.trim().parse().ok())
        };
        Some((
            folder,
            CudnnVersion::new(&[number("CUDNN_MAJOR")?, number("CUDNN_MINOR")?, number("CUDNN_PATCHLEVEL")?]),
        ))
    };
    let found: Vec<(PathBuf, CudnnVersion)> = folders.into_iter().filter_map(stated).collect();
    let release = copy.release();
    Headers {
        include: found.iter().find(|(_, version)| *version == release).or(found.first()).cloned(),
        link_library: link_library(host, copy),
        release,
    }
}

/// The file that a linker takes for `cudnn`, if it leads to this copy's front library.
fn link_library(host: &CachingHost, copy: &CudnnCopy) -> Option<PathBuf> {
    let front = copy.files.iter().find(|file| file.part.is_none())?;
    if host.os.is_linux() {
        return Some(copy.folder.join("libcudnn.so")).filter(|link| host.is_same_file(link, &front.path));
    }
    let name = names::front(host.os, copy.major);
    let names_it =
        |file: &PathBuf| host.read(file).is_some_and(|bytes| memchr::memmem::find(&bytes, name.as_bytes()).is_some());
    windows_layout::development_folders(&copy.folder, "lib")
        .iter()
        .map(|folder| folder.join("cudnn.lib"))
        .find(names_it)
}
