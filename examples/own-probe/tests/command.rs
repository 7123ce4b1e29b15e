//! The added probe takes part in the check, in `--ignore` and in `explain`.

#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods, reason = "tests stage their own files")]

use std::process::Command;

#[test]
fn the_probe_is_part_of_the_command() {
    let root = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_site-doctor"));
        let output = command.env("CUDNN_DOCTOR_ROOT", root.path()).args(arguments.split(' ')).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let check = "--only peer-memory --no-gpu --assume-gpu 9.0";
    let (status, report) = run(check);
    assert!(status == 1 && report.contains("modprobe nvidia-peermem"), "{report}");
    assert_eq!(run(&format!("{check} --ignore peer-memory-missing")).0, 0);
    assert!(run("explain peer-memory-missing").1.contains("GPUDirect RDMA"));
    std::fs::create_dir_all(root.path().join("sys/module/nvidia_peermem")).unwrap();
    assert_eq!(run(check).0, 0);
}
