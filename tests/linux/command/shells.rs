//! Which shell the commands are written for.

use crate::stage::{DOCTOR, Machine};

/// The shell that the doctor writes for when `shell` runs this line. The stand-in for fish is sh under that name.
fn chosen(shell: &str, line: &str) -> String {
    let mut machine = Machine::bare();
    machine.program("/bin/sh".as_ref(), "/usr/bin/fish");
    machine.program("/bin/sh".as_ref(), "/usr/bin/sh");
    machine.script("/usr/bin/job.sh", r#"output=$("$DOCTOR" $OPTIONS); printf %s "$output""#);
    machine.script("/usr/bin/wrapper", r#""$DOCTOR" "$@"; exit"#);
    machine.set("SHELL", "/usr/bin/pwsh").set("DOCTOR", DOCTOR).set("OPTIONS", "--only system --format json");
    let mut command = machine.command(machine.path("/usr/bin").join(shell));
    machine.answer(command.args(["-c", &format!("{line}; exit")])).report().shell
}

#[test]
fn it_is_the_nearest_shell_that_is_no_wrapper() {
    assert_eq!(chosen("sh", r#""$DOCTOR" $OPTIONS"#), "sh");
    assert_eq!(chosen("fish", r#""$DOCTOR" $OPTIONS"#), "fish");
    assert_eq!(chosen("fish", r#"(/usr/bin/timeout 60 "$DOCTOR" $OPTIONS; exit)"#), "fish");
    assert_eq!(chosen("fish", "wrapper $OPTIONS"), "fish");
    assert_eq!(chosen("fish", "job.sh"), "sh");
    assert_eq!(chosen("fish", r#""$DOCTOR" $OPTIONS --shell cmd"#), "cmd");
}

#[test]
fn env_writes_nothing_for_a_shell_whose_syntax_it_does_not_know() {
    let mut machine = Machine::bare();
    machine.program("/bin/sh".as_ref(), "/usr/bin/tcsh");
    machine.set("DOCTOR", DOCTOR);
    let answer = machine.answer(machine.command(machine.path("/usr/bin/tcsh")).args(["-c", r#""$DOCTOR" env; exit"#]));
    super::assert_refused(&answer, "tcsh");
}
