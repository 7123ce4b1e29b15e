//! NVIDIA's kernel module on disk: for which kernels, of which release and flavour, and whether signed.

use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};

use loader::CachingHost;
use machine::children::Program;
use memchr::memmem;
use model::child::Ending;
use model::driver::{ModuleFile, kernel_order};
use model::paths::file_name;
use model::words;

use crate::observer::Observer;

const SIGNATURE_MARK: &[u8] = b"~Module signature appended~\n";

/// Each installed kernel's folder, newest first.
pub fn kernel_folders(host: &CachingHost) -> Vec<PathBuf> {
    let listed = ["/usr/lib/modules", "/lib/modules"].map(|top| host.list(host.system_path(top), |_| true));
    let mut folders = listed.into_iter().find(|folders| !folders.is_empty()).unwrap_or_default();
    folders.sort_by_key(|folder| Reverse(kernel_order(&file_name(folder))));
    folders
}

/// The module of each kernel that has one. Reading one is slow, so only the running kernel's and the
/// newest are read.
pub fn find(observer: &Observer, kernel_folders: &[PathBuf], running: &str) -> Vec<ModuleFile> {
    let found =
        kernel_folders.iter().filter_map(|folder| Some((file_name(folder), in_kernel(&observer.host, folder)?)));
    let describe = |(rank, (kernel, path)): (usize, (String, PathBuf))| {
        let contents = (rank == 0 || kernel == running).then(|| read(observer, &path)).flatten();
        ModuleFile { path, kernel, ..contents.unwrap_or_default() }
    };
    found.enumerate().map(describe).collect()
}

/// In the order of `depmod`, without walking the kernel's own thousands of modules.
fn in_kernel(host: &CachingHost, folder: &Path) -> Option<PathBuf> {
    let usual = ["updates", "extra", "extramodules", "weak-updates", "video", "kernel/drivers/video"];
    let prebuilt = host.list(folder.join("kernel"), |name| name.starts_with("nvidia"));
    usual.iter().map(|name| folder.join(name)).chain(prebuilt).find_map(|place| below(host, &place, 3))
}

fn below(host: &CachingHost, folder: &Path, depth: u32) -> Option<PathBuf> {
    let entries = host.list(folder, |_| true);
    let here = entries.iter().find(|path| is_main_module(&file_name(path)) && host.exists(path)).cloned();
    here.or_else(|| entries.iter().find_map(|path| below(host, path, depth.checked_sub(1)?)))
}

/// `nvidia.ko.zst` or Debian's `nvidia-current.ko`, but not `nvidia-uvm.ko` or `nvidiafb.ko`.
fn is_main_module(name: &str) -> bool {
    let is_variant = |word: &str| {
        ["current", "open", "tesla", "legacy"].contains(&word) || word.starts_with(|c: char| c.is_ascii_digit())
    };
    name.split_once(".ko").is_some_and(|(stem, _)| {
        let mut words = stem.split('-');
        words.next() == Some("nvidia") && words.all(is_variant)
    })
}

fn read(observer: &Observer, path: &Path) -> Option<ModuleFile> {
    let (release, licence, signed) = if path.extension()? == "ko" {
        let mut bytes = Vec::new();
        observer.host.open(path).ok()?.read_to_end(&mut bytes).ok()?;
        (field(&bytes, "version"), field(&bytes, "license"), Some(bytes.ends_with(SIGNATURE_MARK)))
    } else {
        let ask = |name| modinfo(observer, path, name);
        (ask("version"), ask("license"), ask("sig_id").map(|id| !id.is_empty()))
    };
    Some(ModuleFile {
        release: release.and_then(|release| release.parse().ok()),
        open: licence.map(|licence| licence.contains("GPL")),
        signed,
        ..ModuleFile::default()
    })
}

/// A module describes itself in `name=value` strings.
fn field(bytes: &[u8], name: &str) -> Option<String> {
    let start = format!("\0{name}=");
    let value = &bytes[memmem::find(bytes, start.as_bytes())? + start.len()..];
    Some(String::from_utf8_lossy(&value[..memchr::memchr(0, value)?]).into_owned())
}

/// A compressed module is left to the system's own tool, which knows the system's compression.
fn modinfo(observer: &Observer, path: &Path, field: &str) -> Option<String> {
    let host = &observer.host;
    let mut programs = ["/usr/sbin/modinfo", "/sbin/modinfo"].into_iter().map(|program| host.system_path(program));
    let modinfo =
        Program::new(programs.find(|program| host.exists(program))?).with_arguments(words!["-F", field, path]);
    let (output, run) = observer.supervisor.capture(modinfo, host, Vec::new(), 4096);
    if run.ending == Ending::Exited(0) { Some(String::from_utf8_lossy(&output?).trim().to_owned()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_main_module_from_its_companions() {
        let main = ["nvidia.ko", "nvidia.ko.zst", "nvidia-current-open.ko.xz", "nvidia-legacy-390xx.ko"];
        let others = ["nvidia-uvm.ko", "nvidia-current-drm.ko", "nvidiafb.ko", "nvidia-wmi-ec-backlight.ko", "nvidia"];
        assert_eq!((main.map(is_main_module), others.map(is_main_module)), ([true; 4], [false; 5]));
    }

    #[test]
    fn finds_a_field_among_any_bytes() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let noise: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..)).collect();
            let bytes = [&noise[..], b"\0srcversion=AB12\0version=580.95.05\0", &noise].concat();
            assert_eq!(field(&bytes, "version").as_deref(), Some("580.95.05"));
            assert_eq!(field(&[&noise[..], b"\0version=580"].concat(), "version"), None);
        }
    }

    #[test]
    fn kernels_sort_by_number() {
        assert!(kernel_order("6.1.0-9-amd64") < kernel_order("6.1.0-18-amd64"));
        assert!(kernel_order("6.8.0-100-generic") < kernel_order("6.11.0-8-generic"));
    }
}
