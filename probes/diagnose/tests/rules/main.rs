//! Every rule, on snapshots that are written by hand. No machine is involved, so the Windows rules run anywhere.

mod cudnn;
mod driver;
mod folding;
mod gpu;
mod programs;
mod snapshots;

use std::path::MAIN_SEPARATOR;

use cudnn_doctor_diagnose::{all_codes, problems};
use model::{Os, Snapshot};

/// How one code is raised, and the nearest thing that does not raise it.
struct Example {
    code: &'static str,
    os: Os,
    /// What goes wrong on a healthy machine.
    when: fn(&mut Snapshot),
    /// The summary of the one problem that this gives.
    says: &'static str,
    /// A further change, after which the machine looks much the same and the code no longer fits.
    unless: fn(&mut Snapshot),
}

fn examples() -> impl Iterator<Item = &'static Example> {
    [driver::EXAMPLES, cudnn::EXAMPLES, programs::EXAMPLES, gpu::EXAMPLES].into_iter().flatten()
}

fn said(snapshot: &Snapshot) -> Vec<(&'static str, String)> {
    problems(snapshot)
        .into_iter()
        .map(|problem| (problem.code.id, problem.summary.replace(MAIN_SEPARATOR, "/")))
        .collect()
}

impl Example {
    fn snapshot(&self) -> Snapshot {
        let mut snapshot = snapshots::healthy(self.os);
        (self.when)(&mut snapshot);
        snapshot
    }
}

#[test]
fn a_healthy_machine_raises_nothing() {
    for os in [Os::Linux, Os::Windows] {
        assert_eq!(said(&snapshots::healthy(os)), []);
    }
}

#[test]
fn every_code_has_an_example() {
    let lacking: Vec<&str> =
        all_codes().map(|code| code.id).filter(|id| examples().all(|example| example.code != *id)).collect();
    assert_eq!(lacking, [""; 0]);
}

#[test]
fn each_example_raises_its_code_alone() {
    let wrong = examples()
        .map(|example| (example, said(&example.snapshot())))
        .filter(|(example, said)| *said != [(example.code, example.says.to_owned())]);
    let wrong: Vec<String> = wrong.map(|(example, said)| format!("{}: {said:?}", example.code)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_look_alike_leaves_its_code_silent() {
    for example in examples() {
        let mut snapshot = example.snapshot();
        (example.unless)(&mut snapshot);
        let said = said(&snapshot);
        assert!(said.iter().all(|(code, _)| *code != example.code), "{}: {said:?}", example.code);
    }
}

#[test]
fn a_snapshot_is_judged_the_same_after_it_is_saved() {
    for snapshot in examples().map(Example::snapshot) {
        let read: Snapshot = serde_json::from_str(&serde_json::to_string(&snapshot).unwrap()).unwrap();
        assert_eq!(said(&read), said(&snapshot));
        assert_eq!(read, snapshot);
    }
}
