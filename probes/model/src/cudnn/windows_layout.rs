//! Where cuDNN lies on Windows. NVIDIA's installer keeps one build for each CUDA major in folders
//! such as `CUDNN\v9.10\bin\12.9`, and its zip has one in `bin`. From 9.18 both add `x64` below that.

use std::path::{Path, PathBuf};

use crate::CudaVersion;
use crate::paths::file_name;

pub fn is_bin(folder: &Path) -> bool {
    file_name(folder).eq_ignore_ascii_case("bin")
}

/// Whether a folder is in a tree of cuDNN's own, and so holds nothing else that programs need.
pub fn is_cudnns_own(folder: &Path) -> bool {
    let top = top_of(folder).unwrap_or(folder);
    top.ancestors().take(2).any(|place| file_name(place).to_lowercase().starts_with("cudnn"))
}

/// The folder that holds the `bin` in or below which the DLLs lie.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().take(3).find(|place| is_bin(place))?.parent()
}

/// The CUDA release after which the installer has named this folder of DLLs.
pub fn installers_cuda(folder: &Path) -> Option<CudaVersion> {
    let below_bin = folder.strip_prefix(top_of(folder)?).ok()?.iter().nth(1)?;
    if is_cudnns_own(folder) { below_bin.to_str()?.parse().ok() } else { None }
}

/// The folders in which the `include` or `lib` files of the DLLs in `folder` may be.
pub fn development_folders(folder: &Path, kind: &str) -> Vec<PathBuf> {
    let plain = top_of(folder).unwrap_or(folder).join(kind);
    let of_build = installers_cuda(folder).map(|cuda| plain.join(cuda.to_string()));
    of_build.into_iter().chain([plain]).flat_map(|place| [place.join("x64"), place]).collect()
}
