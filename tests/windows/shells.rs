//! What cmd makes of the commands that are written for it.

use std::ffi::OsString;

use cudnn_doctor::in_memory::Shell;
use machine::Hive;
use model::plan::Change;

use crate::stage::{Machine, stand_in};

const WORDS: &[&str] = &[
    r"C:\Program Files (x86)\NVIDIA [9]",
    r"C:\R&D\a^b;C:\it's!",
    r"C:\Users\Žofie 陈\",
    r"C:\100%\%USERNAME%\a & b (c)",
    "nvidia-cudnn-cu12>=9.1,<10",
];

/// What `repeat.exe` was given, when cmd runs `before` and then starts it with `arguments`.
fn repeated(before: Option<String>, arguments: &[&str]) -> Vec<String> {
    let mut machine = Machine::bare();
    let (program, output) = (machine.write(r"\R&D\repeat.exe", stand_in("repeat.exe")), machine.write(r"\output", ""));
    let words: Vec<OsString> = [program.into()].into_iter().chain(arguments.iter().map(Into::into)).collect();
    let lines: Vec<String> = before.into_iter().chain([Shell::Cmd.command(&words)]).collect();
    let done = machine.set("OUTPUT", &output).cmd(&lines).output().unwrap();
    assert!(done.status.success(), "{lines:?}: {done:?}");
    std::fs::read_to_string(output).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn a_percent_sign_in_a_programs_name_stands_outside_the_quotes() {
    // Wine's cmd ends a quotation only before a space, so it cannot run this one.
    assert_eq!(Shell::Cmd.command(&[r"C:\a %b%\c.exe".into()]), r#""C:\a "^%"b"^%"\c.exe""#);
}

#[test]
fn arguments_reach_the_program_unchanged() {
    assert_eq!(repeated(None, WORDS), WORDS);
}

#[test]
fn values_reach_the_variable_unchanged() {
    for word in WORDS {
        assert_eq!(repeated(Some(Shell::Cmd.assign("P", Some(word.as_ref()))), &[]), [*word]);
    }
}

#[test]
fn the_lasting_change_reaches_powershell_unchanged() {
    for word in WORDS {
        let keep = |shell: Shell| shell.keep(&Change::Prepend("PATH", word.into()), Hive::User).unwrap();
        let mut machine = Machine::bare();
        let (_, output) =
            (machine.write(r"\bin\powershell.exe", stand_in("repeat.exe")), machine.write(r"\output", ""));
        machine.set_paths("PATH", &[r"\bin"]).set("OUTPUT", &output).cmd(&[keep(Shell::Cmd)]).output().unwrap();
        let expected = format!("-NoProfile\n-Command\n{}\n", keep(Shell::Cmd).split('"').nth(1).unwrap());
        assert_eq!(std::fs::read_to_string(output).unwrap(), expected);
    }
}
