//! The names of cuDNN's files: one front library, and the parts that it opens.

use std::path::{Path, PathBuf};

use crate::paths::file_name;
use crate::{CudnnVersion, Os};

/// What every file name of cuDNN's starts with.
pub fn prefix(os: Os) -> &'static str {
    os.pick("libcudnn", "cudnn")
}

/// What a file's name says.
#[derive(Clone, Debug, PartialEq)]
pub struct CudnnName {
    /// Such as `ops`. `None` for the front library.
    pub part: Option<String>,
    /// As much of the release as the name holds.
    pub version: Option<CudnnVersion>,
    /// Whether a wheel's builder gave it a private name, such as `libcudnn-74a4c495.so.9.1.0`.
    pub renamed: bool,
}

/// Reads `libcudnn_ops.so.9.10.2` or `cudnn_ops64_9.dll`, on any system.
pub fn parse(name: &str) -> Option<CudnnName> {
    let name = name.to_ascii_lowercase();
    let (stem, version) = match name.strip_suffix(".dll") {
        Some(rest) => rest.strip_prefix("cudnn")?.rsplit_once("64_").map(|(stem, major)| (stem, Some(major)))?,
        None => match name.strip_prefix("libcudnn")?.split_once(".so")? {
            (stem, "") => (stem, None),
            (stem, suffix) => (stem, Some(suffix.strip_prefix('.')?)),
        },
    };
    let (stem, renamed) = stem.split_once('-').map_or((stem, false), |(stem, _)| (stem, true));
    let part = if stem.is_empty() { None } else { Some(stem.strip_prefix('_')?.to_owned()) };
    let version = version.map(str::parse).transpose().ok()?;
    // Other projects' libraries, such as cuDNN's C++ front end, have no major in their names.
    (part.is_none() || version.is_some() || super::parts::named(part.as_deref()?).is_some()).then_some(CudnnName {
        part,
        version,
        renamed,
    })
}

/// What a file's name says, given its path.
pub fn of_path(path: &Path) -> Option<CudnnName> {
    parse(&file_name(path))
}

/// Whether a name or path is a front library's.
pub fn is_front(name: &str) -> bool {
    parse(&file_name(Path::new(name))).is_some_and(|name| name.part.is_none())
}

/// The major in a file's name.
pub fn major_of(name: &str) -> Option<u32> {
    Some(parse(name)?.version?.major())
}

/// The part that a file is; `None` for the front library.
pub fn part_of(path: &Path) -> Option<String> {
    parse(&file_name(path))?.part
}

/// The name that programs ask for.
pub fn front(os: Os, major: u32) -> String {
    file(os, None, major)
}

/// The usual name of a part, or of the front library.
pub fn file(os: Os, part: Option<&str>, major: u32) -> String {
    let part = part.map(|part| format!("_{part}")).unwrap_or_default();
    if os.is_windows() { format!("cudnn{part}64_{major}.dll") } else { format!("libcudnn{part}.so.{major}") }
}

/// The names under which cuDNN `release` looks for a part, in order. Each goes through the whole
/// search, so a fully versioned file anywhere outranks a wheel's own.
pub fn tried_for(os: Os, part: &str, release: &CudnnVersion) -> Vec<String> {
    if os.is_windows() || release.major() < 9 {
        return vec![file(os, Some(part), release.major())];
    }
    let versioned =
        (1..=release.numbers().len().min(3)).rev().map(|count| format!("libcudnn_{part}.so.{}", release.first(count)));
    versioned.chain([format!("libcudnn_{part}.so")]).collect()
}

/// Where NVIDIA's wheels put cuDNN, for every CUDA major alike.
pub fn wheel_folder(os: Os) -> PathBuf {
    ["nvidia", "cudnn", os.pick("lib", "bin")].iter().collect()
}

/// The same for the edition that has only the graph API.
pub fn jit_wheel_folder() -> PathBuf {
    ["nvidia", "cudnn_jit", "lib"].iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_cudnns_files_from_their_neighbours() {
        let read =
            |name| parse(name).map(|name| (name.part, name.version.map(|version| version.to_string()), name.renamed));
        assert_eq!(read("libcudnn-74a4c495.so.9.1.0"), Some((None, Some("9.1.0".into()), true)));
        assert_eq!(read("CUDNN_OPS_INFER64_8.DLL"), Some((Some("ops_infer".into()), Some("8".into()), false)));
        assert_eq!(read("libcudnn_graph.so"), Some((Some("graph".into()), None, false)));
        for other in
            ["libcudnn_frontend.so", "libcudnn.so.9.bak", "libcudnn_static.a", "libcudnnx.so.9", "libcuda.so.1"]
        {
            assert_eq!(parse(other), None, "{other}");
        }
    }

    #[test]
    fn every_name_that_is_written_reads_back() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let part: String = (0..random.usize(1..12)).map(|_| random.lowercase()).collect();
            let major = random.u32(7..20);
            let name = parse(&file(random.choice([Os::Linux, Os::Windows]).unwrap(), Some(&part), major)).unwrap();
            assert_eq!((name.part, name.version), (Some(part), Some(CudnnVersion::new(&[major]))));
        }
    }
}
