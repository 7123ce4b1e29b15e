//! `--require` and `--ignore` on the doctor's own probes.

use model::report::{Severity, Status, Verdict};

use super::assert_refused;
use crate::stage::driver::{H100, RTX_4090};
use crate::stage::{Answer, Machine};

fn two_gpus() -> Machine {
    let machine = Machine::bare();
    machine.driver("570.133.07", &[H100, RTX_4090]);
    machine
}

fn requiring(machine: &Machine, list: &str, more: &[&str]) -> Answer {
    machine.check(&[&["--only", "system", "--require", list], more].concat())
}

#[test]
fn requirements_have_a_row_only_when_there_are_some() {
    let machine = two_gpus();
    let answer = requiring(&machine, "driver >= 570.86, cuda==12.8, compute>=8.9, gpus=2, memory>=24", &[]);
    assert_eq!((answer.status, answer.probe("requirements").status), (0, Status::Pass));
    assert!(machine.check(&["--only", "system"]).report().probes.iter().all(|probe| probe.name != "requirements"));
}

#[test]
fn an_unmet_requirement_names_what_falls_short() {
    let mut machine = two_gpus();
    let summary = |machine: &Machine, list| requiring(machine, list, &[]).fails_with("requirement-not-met").summary;
    let cases = [
        ("driver>=580", "the driver is 570.133.07"),
        ("cuda>=13", "the driver runs CUDA up to 12.8"),
        ("compute>=9.0", "NVIDIA GeForce RTX 4090 has capability 8.9"),
        ("memory>=40GiB", "NVIDIA GeForce RTX 4090 has 24 GiB"),
        ("toolkit>=12", "no CUDA toolkit of a known release is in use"),
    ];
    for (list, found) in cases {
        assert_eq!(summary(&machine, list), format!("the requirement {list} is not met: {found}"));
    }
    assert!(summary(machine.set("CUDA_VISIBLE_DEVICES", "1"), "gpus>=2").ends_with("programs see 1 GPU"));
}

#[test]
fn assumed_gpus_and_drivers_answer_for_requirements() {
    let assumed = ["--no-gpu", "--assume-gpu", "7.0,9.0", "--assume-driver", "570.86"];
    let status = |list| requiring(&Machine::bare(), list, &assumed).status;
    assert_eq!(["compute>=7,driver>=570,cuda>=12.8", "compute>=8", "gpus>=1", "memory>=1"].map(status), [0, 1, 2, 2]);
}

#[test]
fn a_requirement_that_cannot_be_evaluated_never_passes() {
    let machine = Machine::bare();
    for (list, more) in
        [("cudnn<99", &[][..]), ("headers", &[]), ("compute<12", &["--no-gpu"]), ("gpus<9", &["--skip", "driver"])]
    {
        let answer = requiring(&machine, list, more);
        assert_eq!((answer.status, answer.probe("requirements").status), (2, Status::Error), "{list}");
    }
    let gpu_less = ["--only", "driver", "--require", "gpus>=1"];
    machine.check(&gpu_less).fails_with("gpu-not-found");
    assert_eq!(machine.check(&[&gpu_less[..], &["--ignore", "gpu-not-found"]].concat()).status, 2);
    assert_refused(&machine.run(&["--require", "gpus>=1", "--skip", "requirements"]), "cannot go with");
    assert_refused(&machine.run(&["--only", "requirements"]), "no probe to run");
    assert_refused(&machine.run(&["--require", "cudnn"]), "in quotes");
}

#[test]
fn ignoring_a_failure_passes_and_leaves_what_it_blocked_unchecked() {
    let answer = Machine::bare().check(&["--ignore", "gpu-not-found,cudnn-not-found"]);
    assert_eq!((answer.status, answer.report().verdict), (0, Verdict::Pass));
    let waived = answer.finding("gpu-not-found");
    assert_eq!(
        (waived.waived, waived.severity, answer.probe("gpu-run").status),
        (true, Severity::Fail, Status::Blocked)
    );
    assert_eq!(Machine::bare().check(&["--ignore", "gpu-not-found"]).status, 1);
}

#[test]
fn env_prints_only_what_can_be_evaluated() {
    let mut machine = two_gpus();
    machine.set("CUDA_VISIBLE_DEVICES", "7");
    let printed = |shell| machine.run(&["env", "--only", "driver", "--shell", shell]).stdout;
    assert_eq!([printed("sh"), printed("fish")], ["unset CUDA_VISIBLE_DEVICES\n", "set -e CUDA_VISIBLE_DEVICES\n"]);
    let beyond = Machine::bare().run(&["env", "--only", "driver"]);
    assert_eq!((beyond.status, &*beyond.stdout), (0, ""));
    assert!(beyond.stderr.starts_with("Variables alone do not fix 1 problem."), "{}", beyond.stderr);
}

#[test]
fn a_wheel_below_the_required_cudnn_gets_its_upgrade() {
    let mut machine = Machine::without_cudnn();
    machine.venv();
    machine.cudnn_wheel(crate::stage::cudnn::CUDNN_9_1);
    let finding = machine.check(&["--require", "cudnn>=9.10"]).fails_with("requirement-not-met");
    assert_eq!(
        crate::stage::commands(&finding),
        ["/home/tester/venv/bin/python -m pip install 'nvidia-cudnn-cu12>=9.10,<10'"]
    );
}

#[test]
fn a_four_part_version_is_held_against_the_build_that_is_installed() {
    let mut machine = Machine::workstation();
    let statuses = |machine: &Machine| {
        ["cudnn==9.10.2.21", "cudnn!=9.10.2.21", "cudnn>=9.10.2.22", "cudnn<9.11.0.98"]
            .map(|asked| machine.check(&["--require", asked]).status)
    };
    assert_eq!(statuses(&machine), [0, 1, 1, 0]);
    machine.venv();
    machine.cuda_12_wheels();
    assert_eq!(statuses(&machine), [0, 1, 1, 0]);
    assert_eq!(machine.check(&["--no-gpu", "--assume-driver", "570", "--require", "driver>=570.86"]).status, 2);
}

#[test]
fn a_run_that_checks_nothing_has_no_verdict() {
    let machine = Machine::workstation();
    for arguments in [&["--only", "system"][..], &["--no-gpu", "--only", "driver"], &["--no-gpu", "--only", "gpu-run"]]
    {
        let answer = machine.check(arguments);
        assert_eq!((answer.status, answer.report().verdict), (2, Verdict::Error), "{arguments:?}");
    }
}
