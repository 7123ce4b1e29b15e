//! The doctor outlives whatever cuDNN does, and nothing outlives the doctor.

use std::process::Stdio;
use std::time::Duration;

use super::archive_with;
use crate::stage::cudnn::CUDNN_9_10;
use crate::stage::driver::{RTX_4090, Start};
use crate::stage::{DOCTOR, Machine};

#[test]
fn a_crash_an_exit_or_a_hang_names_the_step_and_the_file() {
    for (statement, ending) in [
        ("abort()", "crashed with SIGABRT"),
        ("raise(SIGSEGV)", "crashed with SIGSEGV"),
        ("raise(SIGBUS)", "crashed with SIGBUS"),
        ("exit(0)", "ended the process with status 0"),
        ("for (signal(SIGTERM, SIG_IGN);;) pause()", "did not return in 3 s"),
        ("for (;;) puts(\"flood\")", "did not return in 3 s"),
    ] {
        let machine = archive_with("libcudnn_adv", &[&format!("-DAT_LOAD={statement}")]);
        let finding = machine.check(&["--timeout", "3"]).fails_with("cudnn-load-failed");
        assert_eq!(finding.summary, format!("cudnnAdvVersionCheck in /opt/cudnn/lib/libcudnn_adv.so.9.10.2 {ending}"));
    }
}

#[test]
fn what_cudnn_prints_reaches_neither_the_report_nor_the_users_log() {
    let logs = r#"-DAT_LOAD=puts("\"done\""); fflush(stdout); if (getenv("CUDNN_LOGDEST_DBG")) fopen(getenv("CUDNN_LOGDEST_DBG"), "w")"#;
    let mut machine = archive_with("libcudnn_graph", &[logs]);
    machine.write("/home/tester/cudnn.log", "precious");
    machine.set_paths("CUDNN_LOGDEST_DBG", &["/home/tester/cudnn.log"]);
    assert_eq!(machine.check(&[]).passes_quietly().cudnn[0].files.len(), 8);
    assert_eq!(std::fs::read_to_string(machine.path("/home/tester/cudnn.log")).unwrap(), "precious");
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let found = (0..3000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(10));
        look()
    });
    found.expect("it never happened")
}

#[test]
fn interrupting_or_killing_the_doctor_ends_a_worker_that_ignores_signals() {
    let hangs = r#"-DAT_LOAD=signal(SIGINT, SIG_IGN); FILE *file = fopen(getenv("PID_FILE"), "w"); fprintf(file, "%d", getpid()); fclose(file); for (;;) pause()"#;
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let mut machine = archive_with("libcudnn_graph", &[hangs]);
        machine.set_paths("PID_FILE", &["/pid"]);
        let mut command = machine.command(DOCTOR);
        // SAFETY: one async-signal-safe call. A test run in the background inherits an ignored SIGINT.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))
            })
        };
        let mut doctor = command.stdout(Stdio::null()).spawn().unwrap();
        let worker: u32 = eventually(|| std::fs::read_to_string(machine.path("/pid")).ok()?.parse().ok());
        // SAFETY: signals the child that this test started.
        unsafe { libc::kill(doctor.id().cast_signed(), signal) };
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&doctor.wait().unwrap()), Some(signal));
        wait_for_end(worker);
    }
}

#[test]
fn the_load_sees_no_gpu() {
    let sees_one = r#"-DAT_LOAD=char *gpus = getenv("CUDA_VISIBLE_DEVICES"); if (!gpus || *gpus != '-') abort()"#;
    archive_with("libcudnn_graph", &[sees_one]).check(&["--skip", "gpu-run"]).passes_quietly();
}

#[test]
fn a_driver_that_hangs_or_crashes_is_not_blamed_on_cudnn() {
    for start in [Start::Hangs, Start::Crashes] {
        let machine = super::archive();
        machine.driver_that(Start::Works, start, "570.133.07", &[RTX_4090]);
        assert!(machine.check(&["--no-gpu", "--timeout", "2"]).passes_quietly().cudnn[0].loaded);
    }
}

#[test]
fn time_that_the_run_spent_suspended_does_not_count() {
    let waits =
        r#"-DAT_LOAD=fclose(fopen(getenv("STARTED"), "w")); while (access(getenv("RESUMED"), F_OK)) usleep(10000)"#;
    let mut machine = archive_with("libcudnn_graph", &[waits]);
    machine.set_paths("STARTED", &["/started"]).set_paths("RESUMED", &["/resumed"]);
    let mut doctor = machine.command(DOCTOR).args(["--timeout", "3"]).stdout(Stdio::null()).spawn().unwrap();
    eventually(|| machine.path("/started").exists().then_some(()));
    for (signal, pause) in [(libc::SIGSTOP, 5500), (libc::SIGCONT, 300)] {
        // SAFETY: signals the child that this test started.
        unsafe { libc::kill(doctor.id().cast_signed(), signal) };
        std::thread::sleep(Duration::from_millis(pause));
    }
    machine.write("/resumed", "");
    assert_eq!(doctor.wait().unwrap().code(), Some(0));
}

#[test]
fn a_part_that_opens_a_crashing_driver_gives_no_verdict_on_cudnn() {
    let machine = archive_with("libcudnn_engines_precompiled", &[r#"-DAT_LOAD=dlopen("libcuda.so.1", RTLD_NOW)"#]);
    machine.copy(&CUDNN_9_10.file("libcudnn_graph", &["-DAT_LOAD=raise(SIGSEGV)"]), "/opt/cudnn/lib/libcuda.so.1");
    let answer = machine.check(&["--no-gpu"]);
    assert_eq!((answer.status, answer.report().findings), (2, vec![]));
    assert!(answer.probe("cudnn").summary.ends_with("the driver's library does not load"), "{}", answer.stdout);
}

#[test]
fn what_a_plugin_starts_ends_with_it_or_with_the_doctor() {
    for is_killed in [false, true] {
        let machine = Machine::bare();
        let start = r#"/usr/bin/setsid /bin/sh -c 'echo $$ >new; /bin/mv new pid; exec /bin/sleep 600' >/dev/null 2>&1 &
until [ -e "$HOME/pid" ]; do /bin/sleep 0.01; done"#;
        machine.script("/opt/plugin", &format!("cd\n{start}\n{}", if is_killed { "wait" } else { "echo []" }));
        let mut doctor = machine
            .command(DOCTOR)
            .arg("--plugin")
            .arg(machine.path("/opt/plugin"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let grandchild =
            eventually(|| std::fs::read_to_string(machine.path("/home/tester/pid")).ok()?.trim().parse().ok());
        if is_killed {
            doctor.kill().unwrap();
        }
        doctor.wait().unwrap();
        wait_for_end(grandchild);
    }
}

fn wait_for_end(process: u32) {
    let state = || std::fs::read_to_string(format!("/proc/{process}/stat"));
    eventually(|| state().map_or(true, |stat| stat.contains(") Z ")).then_some(()));
}
