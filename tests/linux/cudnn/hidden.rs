//! A faulty or unchecked copy ahead of a good one, for a program that has none of its own.

use super::ARCHIVE;
use crate::stage::cudnn::{CUDNN_9_1, CUDNN_9_10, CUDNN_9_20_CU13};
use crate::stage::{HOME, Machine};

#[test]
fn the_entry_that_hides_a_good_system_copy_is_taken_off_the_path() {
    type Spoil = fn(&Machine);
    let cases: [(Spoil, &str); 3] = [
        (|machine| machine.write(format!("{ARCHIVE}/libcudnn.so.9"), ""), "cudnn-damaged"),
        (|machine| machine.cudnn(CUDNN_9_20_CU13, ARCHIVE), "driver-too-old"),
        (
            |machine| {
                for stem in ["libcudnn", "libcudnn_graph"] {
                    machine.copy(&CUDNN_9_1.file(stem, &[]), format!("{ARCHIVE}/{stem}.so.9"));
                }
            },
            "cudnn-shadowed",
        ),
    ];
    for (spoil, code) in cases {
        let mut machine = Machine::workstation();
        spoil(&machine);
        let fix = machine.set_paths("LD_LIBRARY_PATH", &[ARCHIVE]).check(&[]).fails_with(code).fix.unwrap();
        assert_eq!((fix.commands, fix.verified), (vec!["unset LD_LIBRARY_PATH".to_owned()], true), "{code}");
    }
}

#[test]
fn an_unexpanded_tilde_is_named_as_the_reason_that_a_copy_does_not_count() {
    let mut machine = Machine::without_cudnn();
    machine.cudnn(CUDNN_9_10, &format!("{HOME}/cudnn/lib"));

    let finding = machine.set("LD_LIBRARY_PATH", "~/cudnn/lib").check(&[]).fails_with("cudnn-not-on-path");
    assert!(finding.evidence[1].contains("a tilde that the shell did not expand"), "{finding:?}");
}
