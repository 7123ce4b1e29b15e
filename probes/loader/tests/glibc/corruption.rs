//! Damaged files get a verdict, never a panic or a hang.

use std::path::PathBuf;

use cudnn_doctor_loader::{Cache, Contents, read_library};
use fastrand::Rng;
use machine::Host;
use model::search::Defect;

use crate::binaries::{consumer, provider};
use crate::damage::damaged;

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("libp.so");
    (folder, path)
}

#[test]
fn a_library_cut_anywhere_in_what_the_loader_maps_is_refused() {
    let (host, (_folder, path), sound) = (Host::current(), scratch(), provider("V1", &["newer"]));
    std::fs::write(&path, &sound[..1000]).unwrap();
    let Err(Defect::Truncated { size: 1000, expected }) = read_library(&host, &path) else { panic!("accepted") };
    for length in (0..sound.len()).step_by(37) {
        std::fs::write(&path, &sound[..length]).unwrap();
        assert_eq!(read_library(&host, &path).is_ok(), length as u64 >= expected, "{length} bytes");
    }
}

#[test]
fn damaged_libraries_are_read_or_refused() {
    let (host, (_folder, path), mut random) = (Host::current(), scratch(), Rng::with_seed(5));
    let provider = provider("V1", &["newer"]);
    let (samples, mut refused, mut answers) = ([consumer(&provider), provider], 0, 0);
    for round in 0..3000 {
        std::fs::write(&path, damaged(&mut random, &samples[round % 2])).unwrap();
        refused += usize::from(read_library(&host, &path).is_err());
        let open = || Contents::open(&host, &path).unwrap();
        answers += usize::from(open().integer(|name| name == b"answer") == Some(42));
        let _ = (open().exports().map(|names| names.len()), open().imports(|_| true), open().offered(&["answer"]));
        let _ = (open().texts("lib", 1 << 20), open().gpu_code());
    }
    assert!(refused > 100 && answers > 100, "{refused} refused, {answers} answered");
}

#[test]
fn a_damaged_cache_gives_no_more_entries_than_fit_in_it() {
    let mut random = Rng::with_seed(6);
    for sound in ["new", "compat"].map(crate::cache::written) {
        for _ in 0..3000 {
            let mut bytes = damaged(&mut random, &sound);
            bytes.truncate(random.usize(..sound.len() * 2));
            assert!(Cache::new(bytes.clone(), std::env::consts::ARCH).starting_with("").count() <= bytes.len() / 24);
        }
    }
}

/// A library whose tables point at one name over and over.
fn repetitive(needed: usize) -> Vec<u8> {
    let words = |words: &[usize]| words.iter().flat_map(|word| (*word as u64).to_le_bytes()).collect::<Vec<u8>>();
    let (names, dynamic, length) = (400, 4400, 16 * (needed + 2));
    let versions = dynamic + length;
    let mut bytes = provider("V1", &[])[..32].to_vec();
    bytes.extend(words(&[64, 176, 64 << 32 | 56 << 48, 2 | 64 << 16 | 3 << 32 | 1 << 48]));
    bytes.extend(words(&[1, 0, 0, 0, versions, 0, 0, 2, dynamic, 0, 0, length, 0, 0]));
    bytes.extend(words(&[0; 8]));
    bytes.extend(words(&[3 << 32, 0, 0, names, dynamic - names, 0, 0, 0]));
    bytes.extend(words(&[0x6fff_fffe << 32, 0, 0, versions, 16, 1, 0, 0]));
    bytes.resize(dynamic - 1, b'n');
    bytes.push(0);
    bytes.extend(words(&[&[5, names, 10, dynamic - names], &[1, 0].repeat(needed)[..]].concat()));
    // One need with 65,535 versions, each of which is the entry itself.
    bytes.extend(words(&[1 | 0xffff << 16, 0]));
    bytes
}

#[test]
fn tables_that_repeat_a_long_name_take_bounded_memory() {
    let (host, (_folder, path)) = (Host::current(), scratch());
    let read = |bytes: Vec<u8>| {
        std::fs::write(&path, bytes).unwrap();
        read_library(&host, &path)
    };
    assert!(matches!(read(repetitive(5000)), Err(Defect::NotALibrary(_))));
    let library = read(repetitive(2)).unwrap();
    assert_eq!(library.needed, ["n".repeat(3999), "n".repeat(3999)]);
    assert!((1..2000).contains(&library.version_needs.len()), "{}", library.version_needs.len());
}
