//! Workers, rights and paths on Windows.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use loader::{Loader, Process};
use machine::platform::{self, Confined};
use machine::{Host, children::Program};

use crate::stage::{DOCTOR, HOME, Machine, SYSTEM32, stand_in};

fn spawn(program: &Path, arguments: &[&str], host: &Host) -> Confined {
    let mut command = Program::new(program).command(host).unwrap();
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    platform::spawn_confined(&mut command).unwrap()
}

/// What `talker.dll` prints when a worker loads it by name, and the worker's crash.
fn load_in_worker(doctor: &Path, host: &Host) -> (String, Option<String>) {
    let mut child = spawn(doctor, &["--as-worker", "cuda"], host);
    child.0.stdin.take().unwrap().write_all(br#""talker.dll""#).unwrap();
    let mut printed = String::new();
    child.0.stderr.take().unwrap().read_to_string(&mut printed).unwrap();
    (printed.trim().to_owned(), platform::crash_name(child.0.wait().unwrap()))
}

#[test]
fn a_worker_searches_as_the_program_does_and_never_in_its_own_folder() {
    for beside_doctor in [false, true] {
        let mut machine = Machine::bare();
        machine.set_paths("PATH", &[r"\first", r"\second"]);
        let doctor = match beside_doctor {
            true => machine.write(r"\Downloads\cudnn-doctor.exe", std::fs::read(DOCTOR).unwrap()),
            false => DOCTOR.into(),
        };
        machine.write(r"\Downloads\talker.dll", stand_in("talker.dll"));
        let program = machine.write(r"\app\opener.exe", stand_in("opener.exe"));
        let host = || Process::start(&Loader::new(&machine.host().into()), Some(&program)).0.worker_host();
        assert_eq!(load_in_worker(&doctor, &host()), (String::new(), None));
        for folder in [r"\second", r"\first", SYSTEM32, r"\app"] {
            let winner = machine.write(&format!(r"{folder}\talker.dll"), stand_in("talker.dll"));
            assert_eq!(load_in_worker(&doctor, &host()).0.to_lowercase(), winner.to_string_lossy().to_lowercase());
        }
    }
}

#[test]
fn a_crash_is_named() {
    let mut machine = Machine::bare();
    machine.set("CRASH", "1").write(r"\Windows\System32\talker.dll", stand_in("talker.dll"));
    let (_, crash) = load_in_worker(DOCTOR.as_ref(), &machine.host());
    assert_eq!(crash.as_deref(), Some("an access violation (0xC0000005)"));
}

#[test]
fn dropping_a_child_kills_what_it_started() {
    let cmd = std::env::var("ComSpec").unwrap();
    let mut child = spawn(cmd.as_ref(), &["/d", "/c", &cmd, "/d", "/k", "cd"], &Machine::bare().host());
    let (_open_input, mut output) = (child.0.stdin.take(), BufReader::new(child.0.stdout.take().unwrap()));
    let mut printed = String::new();
    while !printed.to_lowercase().contains(r"\system32") {
        assert!(output.read_line(&mut printed).unwrap() > 0, "it did not start in System32: {printed}");
    }
    drop(child);
    // The pipe closes only when both are gone.
    output.read_to_string(&mut printed).unwrap();
}

#[test]
fn a_users_own_folder_is_trusted_and_one_open_to_all_is_not() {
    let machine = Machine::bare();
    let (host, file) = (machine.host(), machine.write(r"\own\a.dll", ""));
    assert!(
        platform::is_trusted(&host, &file) && platform::can_write(&file) && platform::can_write(&machine.path(HOME))
    );
    assert!(!platform::is_trusted(&host, &machine.path(r"\absent")) && !platform::can_write(&machine.path(r"\absent")));
    // Wine derives a folder's rights from its Linux mode.
    assert!(!platform::is_trusted(&host, Path::new(r"Z:\tmp")));
}

#[test]
fn paths_stay_as_people_write_them() {
    let machine = Machine::bare();
    let host = machine.host();
    assert_eq!(host.system_path(r"C:\Program Files"), machine.path(r"\Program Files"));
    assert_eq!(host.resolve(machine.path(r"\Windows\..\Program Files")), machine.path(r"\Program Files"));
    assert_eq!(host.variable("Path"), Some(machine.path(SYSTEM32).as_os_str()));
    assert!(platform::loaded_libraries().iter().any(|path| path.ends_with("kernel32.dll")));
}

#[test]
fn the_doctor_knows_its_system() {
    assert_eq!(Machine::bare().check(&[]).probe("system").facts["os"], "windows");
}
