//! What the PE reader finds in sound, damaged and real DLLs.

use loader::{Contents, read_library};
use machine::Host;
use model::Version;
use model::gpu::Capability;
use model::gpu_code::{Architecture, GpuCode, Support};
use model::search::Defect;

use super::damage::damaged;
use crate::stage::{Machine, real_wheel, stand_in};

#[test]
fn reads_every_part_of_a_dll() {
    let machine = Machine::bare();
    let (host, path) = (machine.host(), machine.write(r"\renamed.dll", stand_in("leaf.dll")));
    let library = read_library(&host, &path).unwrap();
    assert_eq!((library.soname.as_deref(), library.is_program), (Some("leaf.dll"), false));
    assert_eq!(library.needed, ["KERNEL32.dll", "msvcrt.dll"]);
    let open = || Contents::open(&host, &path).unwrap();
    assert_eq!(open().exports(), Some([&b"answer"[..], b"newer"].into()));
    assert_eq!((open().integer(|name| name == b"answer"), open().integer(|name| name == b"newer")), (Some(42), None));
    assert_eq!(open().file_version(), Some(Version::new(&[9, 29, 0, 40])));
    assert_eq!(open().texts("cublas", 1 << 20), ["cublasLt64_13.dll"]);
    assert_eq!(open().gpu_code(), GpuCode::from_iter(Architecture::parse("sm_89")));
}

#[test]
fn says_why_a_file_is_no_dll() {
    let (machine, sound) = (Machine::bare(), stand_in("leaf.dll"));
    let defect = |bytes: &[u8]| read_library(&machine.host(), &machine.write(r"\a.dll", bytes)).unwrap_err();
    assert_eq!(defect(b""), Defect::NotALibrary(0));
    assert_eq!(defect(&b"\x7fELF".repeat(20)), Defect::OtherSystem("Linux".into()));
    assert_eq!(defect(&stand_in("32-bit.dll")), Defect::OtherProcessor("a 32-bit processor".into(), "x86_64".into()));
    assert!(matches!(defect(&sound[..3000]), Defect::Truncated { size: 3000, .. }));
}

#[test]
fn damaged_dlls_are_read_or_refused() {
    let (machine, mut random) = (Machine::bare(), fastrand::Rng::with_seed(8));
    let (host, sound, mut refused, mut answers) = (machine.host(), stand_in("leaf.dll"), 0, 0);
    for _ in 0..600 {
        let path = machine.write(r"\a.dll", damaged(&mut random, &sound));
        refused += usize::from(read_library(&host, &path).is_err());
        let contents = Contents::open(&host, &path).unwrap();
        answers += usize::from(contents.integer(|name| name == b"answer") == Some(42));
        let _ = (contents.exports().map(|names| names.len()), contents.imports(|_| true), contents.file_version());
        contents.gpu_code();
    }
    assert!(refused > 10 && answers > 100, "{refused} refused, {answers} answered");
}

#[test]
#[ignore = "needs the real wheel: scripts/windows.sh test-real"]
fn reads_the_real_wheel() {
    let (host, folder) = (Host::current(), real_wheel().join("bin"));
    let open = |name: &str| Contents::open(&host, &folder.join(name)).unwrap();
    let library = read_library(&host, &folder.join("cudnn_cnn64_9.dll")).unwrap();
    assert!(["cudnn_ops64_9.dll", "cudnn_graph64_9.dll"].iter().all(|name| library.needed.contains(&(*name).into())));
    assert_eq!(open("cudnn64_9.dll").file_version(), Some(Version::new(&[9, 29, 0, 40])));
    assert_eq!(open("cudnn_graph64_9.dll").file_version(), None);
    assert!(open("cudnn64_9.dll").exports().unwrap().contains(&b"cudnnGetVersion"[..]));
    assert!(open("cudnn_graph64_9.dll").texts("zlibwapi", u64::MAX).contains(&"zlibwapi.dll".to_owned()));
    let code = open("cudnn_engines_precompiled64_9.dll").gpu_code();
    assert_eq!(
        [(7, 0), (8, 9)].map(|(major, minor)| code.support(Capability::new(major, minor), false)),
        [Support::None, Support::Native]
    );
}
