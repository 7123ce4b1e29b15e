//! Empty and relative search entries: what they lead to is judged by reading, and never loaded.

use model::report::{Severity, Status};

use crate::stage::cudnn::{CUDNN_9_1, CUDNN_9_10};
use crate::stage::python::SITE;
use crate::stage::{HOME, Machine, commands};

const LEAVES_A_MARK: &str = r#"-DAT_LOAD=fclose(fopen(getenv("MARK"), "w"))"#;

#[test]
fn a_broken_part_there_fails_and_the_fix_drops_the_entry() {
    for (value, place) in [("/no/mpi:", HOME), (":/no/mpi", HOME), ("lib:/no/mpi", "/home/tester/lib")] {
        let mut machine = Machine::workstation();
        machine.set("LD_LIBRARY_PATH", value).check(&[]).passes_quietly();
        let whole = std::fs::read(CUDNN_9_10.file("libcudnn_ops", &[])).unwrap();
        machine.write(format!("{place}/libcudnn_ops.so.9.10.2"), &whole[..3000]);
        let finding = machine.check(&[]).fails_with("cudnn-shadowed");
        assert_eq!(commands(&finding), ["export LD_LIBRARY_PATH=/no/mpi"], "{value}");
        assert!(finding.evidence[2].starts_with("LD_LIBRARY_PATH has "), "{finding:?}");
    }
}

#[test]
fn a_sound_copy_there_is_read_and_not_loaded() {
    let mut machine = Machine::without_cudnn();
    machine.cudnn(CUDNN_9_10, HOME);
    machine.copy(&CUDNN_9_10.file("libcudnn", &[LEAVES_A_MARK]), format!("{HOME}/libcudnn.so.9.10.2"));
    machine.copy(&CUDNN_9_10.file("libcudnn", &[LEAVES_A_MARK]), format!("{HOME}/libcuda.so.1"));
    let answer = machine.set("LD_LIBRARY_PATH", ".").set_paths("MARK", &["/mark"]).check(&[]);
    assert_eq!((answer.status, answer.codes(Severity::Warn)), (0, vec!["cudnn-shadowed".to_owned()]));
    assert_eq!((answer.report().cudnn[0].loaded, answer.probe("gpu-run").status), (false, Status::Skipped));
    assert!(!machine.path("/mark").exists());
}

#[test]
fn an_entry_behind_the_winner_or_to_another_major_is_harmless() {
    let mut machine = super::archive();
    machine.cudnn(CUDNN_9_1, HOME);
    let path = format!("{}:", machine.path(super::ARCHIVE).display());
    assert!(machine.set("LD_LIBRARY_PATH", path).check(&[]).passes_quietly().cudnn[0].loaded);
}

#[test]
fn an_empty_libcuda_there_hides_the_driver() {
    let mut machine = Machine::workstation();
    machine.write(format!("{HOME}/libcuda.so.1"), "");
    machine.set("LD_LIBRARY_PATH", "/no/mpi:").check(&[]).fails_with("driver-shadowed");
}

#[test]
fn a_package_that_pythonpath_finds_there_is_judged() {
    let mut machine = Machine::without_cudnn();
    machine.venv();
    machine.cuda_12_wheels();
    machine.torch();
    machine.set("PYTHONPATH", ".").check(&[]).passes_quietly();
    std::fs::rename(machine.path(format!("{SITE}/torch")), machine.path(format!("{HOME}/torch"))).unwrap();
    machine.cudnn(CUDNN_9_1, &format!("{HOME}/nvidia/cudnn/lib"));
    let answer = machine.check(&[]);
    assert_eq!((answer.status, answer.report().cudnn[0].loaded), (1, false));
    assert_eq!(answer.report().cudnn[0].version.as_deref(), Some("9.1.0"));
}
