//! The reader of `ld.so.cache`, against `ldconfig`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cudnn_doctor_loader::Cache;

use crate::binaries::Links;
use crate::layout::Layout;

fn ldconfig(arguments: &[&str]) -> String {
    let done = Command::new("ldconfig").args(arguments).env("PATH", "/usr/sbin:/sbin:/usr/bin").output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

/// The first file that `ldconfig -p` lists for each name, among those for this processor.
fn listed(cache: &str) -> HashMap<String, PathBuf> {
    let kind = if cfg!(target_arch = "aarch64") { " (libc6,AArch64" } else { " (libc6,x86-64" };
    let entry = |line: &str| Some((line.trim().split_once(kind)?.0.to_owned(), line.split_once(" => ")?.1.into()));
    ldconfig(&["-p", "-C", cache]).lines().rev().filter(|line| !line.contains("hwcap")).filter_map(entry).collect()
}

/// The bytes of a cache in which `libp.so.1` is in both `/a` and `/b`.
pub fn written(format: &str) -> Vec<u8> {
    let layout = Layout::new(&Links::default());
    for (folder, name) in [("a", "libp.so.1"), ("b", "libp.so.1"), ("b", "libp.so.10")] {
        let links = Links { soname: Some(name.to_owned()), ..Links::default() };
        layout.write(&format!("{folder}/{name}"), &links.library());
    }
    layout.write("etc/ld.so.conf", b"/a\n/b\n");
    ldconfig(&["-X", "-r", &layout.path(""), "-c", format, "-f", "/etc/ld.so.conf", "-C", "/etc/ld.so.cache"]);
    fs::read(layout.path("etc/ld.so.cache")).unwrap()
}

#[test]
fn reads_this_machines_cache_as_ldconfig_does() {
    let (cache, listed) =
        (Cache::new(fs::read("/etc/ld.so.cache").unwrap(), std::env::consts::ARCH), listed("/etc/ld.so.cache"));
    assert!(listed.contains_key("libc.so.6"));
    for (name, path) in &listed {
        assert_eq!(cache.find(name).as_ref(), Some(path));
    }
    assert!(cache.starting_with("").all(|(name, _)| listed.contains_key(str::from_utf8(name).unwrap())));
}

#[test]
fn reads_both_formats() {
    for format in ["new", "compat"] {
        let cache = Cache::new(written(format), std::env::consts::ARCH);
        assert_eq!(cache.find("libp.so.1").as_deref(), Some(Path::new("/a/libp.so.1")), "{format}");
        assert_eq!(cache.find("libp.so.10").as_deref(), Some(Path::new("/b/libp.so.10")), "{format}");
        assert_eq!((cache.find("libp.so"), cache.starting_with("libp").count()), (None, 3), "{format}");
    }
}
