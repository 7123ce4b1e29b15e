//! Variables that are missing, empty or not text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use model::report::REPORTED_VARIABLES;

use crate::stage::cudnn::CUDNN_9_10;
use crate::stage::{DOCTOR, Machine};

const USUAL: [&str; 6] = ["HOME", "PATH", "USER", "SHELL", "LANG", "TERM"];

/// The fault takes a run through the search of the disk, a trial and the start-up files.
fn with_cudnn_off_the_path() -> Machine {
    let machine = Machine::without_cudnn();
    machine.cudnn(CUDNN_9_10, "/opt/cudnn/lib");
    machine
}

#[track_caller]
fn assert_every_subcommand_names_the_copy(machine: &Machine) {
    assert!(machine.check(&[]).fails_with("cudnn-not-on-path").fix.unwrap().verified);
    for arguments in [&["which"][..], &["env"], &["report", "-o", "-"]] {
        let answer = machine.run(arguments);
        assert!(answer.status == 0 && answer.stdout.contains("/opt/cudnn/lib"), "{arguments:?}: {}", answer.stderr);
    }
}

#[test]
fn none_is_needed() {
    let mut machine = with_cudnn_off_the_path();
    machine.variables.retain(|name, _| !USUAL.contains(&name.as_str()));
    assert_every_subcommand_names_the_copy(&machine);
}

#[test]
fn any_may_be_empty_or_not_utf8() {
    for value in [&b""[..], b"/\xff\xfe:\xc3"] {
        let mut machine = with_cudnn_off_the_path();
        // These would hide the GPU, make the loader complain, or name an environment that is not there.
        let harmless =
            |name: &&&str| !["CUDA_VISIBLE_DEVICES", "LD_PRELOAD", "VIRTUAL_ENV", "CONDA_PREFIX"].contains(name);
        for name in REPORTED_VARIABLES.iter().filter(harmless).chain(&USUAL).chain(&["API_TOKEN"]) {
            machine.set(name, OsStr::from_bytes(value));
        }
        assert_every_subcommand_names_the_copy(&machine);
    }
}

#[test]
fn a_name_or_a_gpu_selection_may_be_any_bytes() {
    let (machine, odd) = (Machine::workstation(), OsStr::from_bytes(b"GPU\xff\xc3"));
    let mut command = machine.command(DOCTOR);
    command.args(["--format", "json"]).env(odd, odd);
    machine.answer(&mut command).passes_quietly();
    machine.answer(command.env("CUDA_VISIBLE_DEVICES", odd)).fails_with("gpu-hidden");
}
