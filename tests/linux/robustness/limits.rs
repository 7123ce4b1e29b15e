//! Too little memory, and many runs at once.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use cudnn_doctor::in_memory::parse_saved_report;
use model::report::Verdict;

use super::{check_after, running_at_load, undecided};
use crate::stage::cudnn::CUDNN_9_10;
use crate::stage::{DOCTOR, HOME, LIB, Machine};

#[test]
fn a_memory_limit_is_enough_or_is_named() {
    let machine = Machine::workstation();
    for option in ["-v", "-d"] {
        let answer = check_after(&machine, &format!("ulimit {option} {}", 64 << 10), &[]);
        let message =
            format!("error: cannot start: `ulimit {option}` allows only 64 MiB of memory; raise that limit\n");
        assert_eq!((answer.status, answer.stderr), (2, message));
        for mib in [96, 128, 200, 500] {
            check_after(&machine, &format!("ulimit {option} {}", mib << 10), &[]).passes_quietly();
        }
    }
}

#[test]
fn a_library_that_does_not_fit_under_the_limit_is_not_blamed() {
    for stem in ["libcudnn", "libcudnn_adv"] {
        let machine = Machine::workstation();
        let large = CUDNN_9_10.file(stem, &["-DAT_LOAD=static volatile char room[300 << 20]; room[0] = 1"]);
        machine.copy(&large, format!("{LIB}/{stem}.so.9.10.2"));
        let reason = undecided(&check_after(&machine, "ulimit -v 204800", &[]), "cudnn");
        assert!(reason.contains(stem) && reason.contains("`ulimit -v` allows only 200 MiB"), "{reason}");
    }
}

#[test]
fn a_worker_that_the_system_kills_is_no_fault_of_cudnns() {
    let reason = undecided(&running_at_load("raise(SIGKILL)").check(&[]), "cudnn");
    assert!(reason.ends_with("runs out of memory"), "{reason}");
}

#[test]
fn a_huge_value_in_a_saved_report_is_refused_in_little_memory() {
    let machine = Machine::bare();
    machine.write(format!("{HOME}/huge.json"), format!(r#"{{"schema": [{}0]}}"#, "0,".repeat(4 << 20)));
    let answer = check_after(&machine, "ulimit -v 102400", &["show", "huge.json"]);
    assert!(answer.status == 2 && answer.stderr.contains("it holds no report"), "{}", answer.stderr);
}

#[test]
fn fifty_runs_at_once_each_write_a_whole_report_of_their_own() {
    let machine = Machine::workstation();
    let start = |number: u32| {
        let mut command = machine.command(DOCTOR);
        command.args(["report", "--label", &number.to_string()]);
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let runs: Vec<_> = (0..50).map(start).collect();
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    let label = |entry: std::io::Result<fs::DirEntry>| {
        let report = parse_saved_report(&fs::read(entry.unwrap().path()).unwrap()).unwrap();
        assert_eq!(report.verdict, Verdict::Pass, "{report:?}");
        report.label
    };
    assert_eq!(fs::read_dir(machine.path(HOME)).unwrap().map(label).collect::<BTreeSet<_>>().len(), 50);
}
