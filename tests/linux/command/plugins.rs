//! `--plugin`, and the gates that decide what counts: `--strict` and `--ignore`.

use std::fs;

use model::report::{Report, Status, Verdict};
use serde_json::json;

use super::{PLUGIN_ALONE, assert_refused, finding, raising, run_plugin};
use crate::stage::{Machine, driver::RTX_4090};

#[test]
fn a_plugin_reads_the_facts_and_its_findings_count() {
    let machine = Machine::bare();
    machine.driver("570.133.07", &[RTX_4090]);
    let reply =
        json!({ "facts": { "mounted": false }, "findings": [finding("no-scratch", "fail", "it is not mounted")] });
    machine.script("/opt/storage", &format!("/bin/cat > \"$HOME/input\"; echo '{reply}'"));
    let answer = machine.check(&["--only", "driver", "--plugin", "../../opt/storage"]);
    let failure = answer.fails_with("no-scratch");
    assert_eq!(
        (&*failure.probe, &*failure.fix.unwrap().summary),
        ("storage", "Ask whoever maintains the storage plugin.")
    );
    assert_eq!(answer.probe("storage").facts, json!({ "mounted": false }));
    let input: Report = serde_json::from_slice(&fs::read(machine.path("/home/tester/input")).unwrap()).unwrap();
    assert!(input.probes.iter().any(|probe| probe.name == "driver" && probe.summary.contains("570.133.07")));
}

#[test]
fn a_broken_plugin_gives_no_verdict_and_the_others_still_report() {
    let machine = raising(json!([finding("slow-disk", "warn", "the disk is slow")]));
    let cases = [
        ("kill -SEGV $$", "crashed with SIGSEGV"),
        ("echo []; echo trace >&2; echo KeyError: s3cr3t >&2; exit 3", "exited with status 3: KeyError"),
        ("echo s3cr3t >&2; exit 4", "exited with status 4"),
        ("echo s3cr3t: GPU is lost, s3cr3t >&2; exit 5", "exited with status 5: GPU is lost"),
        ("true", "printed nothing"),
        ("echo s3cr3t", "did not print findings as JSON: the syntax is wrong at line 1 column 1"),
        (r#"echo '"s3cr3t"'"#, "a field is missing or has a wrong value"),
        (r#"echo '{"finding": []}'"#, "a field is missing or has a wrong value at line 1 column 15"),
        (r#"echo '[{"code": "a", "severity": "s3cr3t", "summary": "s"}]'"#, "a wrong value at line 1 column 35"),
        (r#"echo '[{"code": "a s3cr3t", "severity": "fail", "summary": "s"}]'"#, "a code that is not made of letters"),
        ("exec /usr/bin/yes", "more than 1 MiB"),
        ("exec /usr/bin/yes >&2", "did not finish in 2 s"),
    ];
    for (script, told) in cases {
        machine.script("/opt/broken", script);
        let answer = machine.check(&[&["--timeout", "2", "--plugin", "@/opt/broken"], &PLUGIN_ALONE[..]].concat());
        assert_eq!((answer.status, answer.report().verdict), (2, Verdict::Error), "{script}");
        assert!(answer.probe("broken").summary.contains(told), "{script}: {}", answer.probe("broken").summary);
        assert!(!answer.stdout.contains("s3cr3t"), "{script}");
        assert_eq!(answer.probe("storage").status, Status::Warn);
    }
}

#[test]
fn what_a_plugin_leaves_running_is_ended() {
    let machine = Machine::bare();
    machine.script("/opt/checks/storage.sh", "/bin/sleep 60 & echo []");
    assert_eq!(run_plugin(&machine, &[]).status, 0);
}

#[test]
fn a_plugin_cannot_take_the_name_of_a_probe() {
    let machine = Machine::bare();
    machine.script("/opt/system.sh", "echo []");
    assert_eq!(
        machine.check(&["--only", "system", "--plugin", "@/opt/system.sh"]).probe("system-2").status,
        Status::Pass
    );
}

#[test]
fn strict_fails_on_warnings_that_are_not_waived() {
    let machine = raising(json!([finding("slow-disk", "warn", "the disk is slow"), finding("fyi", "info", "hello")]));
    let status = |arguments: &[&str]| run_plugin(&machine, arguments).status;
    assert_eq!([status(&[]), status(&["--strict"]), status(&["--strict", "--ignore", "slow-disk"])], [0, 1, 0]);
}

#[test]
fn a_plugins_code_can_be_ignored_also_when_it_is_not_raised() {
    let machine = Machine::bare();
    machine.script("/opt/checks/storage.sh", r#"echo '{"codes": ["slow-disk"], "findings": []}'"#);
    assert_eq!(run_plugin(&machine, &["--ignore", "slow-disk"]).status, 0);
    assert_refused(&run_plugin(&machine, &["--ignore", "slow-dsk"]), "slow-dsk");
}
