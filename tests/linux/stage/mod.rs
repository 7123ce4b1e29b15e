//! A staged machine: a temporary folder that stands in for `/`, and a scrubbed environment.

mod answer;
mod compiler;
pub mod cudnn;
pub mod driver;
pub mod python;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use model::report::ProbeReport;

pub use answer::{Answer, commands};
pub use compiler::compiled;

pub const DOCTOR: &str = env!("CARGO_BIN_EXE_cudnn-doctor");
pub const HOME: &str = "/home/tester";
/// The loader's own folder, on any processor.
pub const LIB: &str = "/usr/lib";

pub struct Machine {
    root: tempfile::TempDir,
    pub variables: BTreeMap<String, OsString>,
}

impl Machine {
    /// Debian 12, with no GPU and no NVIDIA software.
    pub fn bare() -> Self {
        let mut machine = Self { root: tempfile::tempdir().unwrap(), variables: BTreeMap::new() };
        for folder in [HOME, LIB, "/usr/bin", "/sys/bus/pci/devices", "/dev"] {
            fs::create_dir_all(machine.path(folder)).unwrap();
        }
        machine.write("/etc/os-release", "NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"12\"\n");
        machine.write("/proc/sys/kernel/osrelease", "6.1.0-30-amd64\n");
        machine.set_paths("CUDNN_DOCTOR_ROOT", &["/"]).set_paths("HOME", &[HOME]).set_paths("PATH", &["/usr/bin"]);
        machine.set("USER", "tester").set("SHELL", "/bin/bash").set("LANG", "C.UTF-8");
        machine
    }

    /// Where a path of the machine really is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(path.as_ref().strip_prefix("/").unwrap()).components().collect()
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Sets a variable to paths of the machine.
    pub fn set_paths(&mut self, name: &str, paths: &[&str]) -> &mut Self {
        let value = std::env::join_paths(paths.iter().map(|path| self.path(path))).unwrap();
        self.set(name, value)
    }

    /// Makes room for a file, so that nothing is written through a link.
    fn vacate(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&path);
        path
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.vacate(path), content).unwrap();
    }

    /// Writes a shell script. Another process does it, or a test that forks meanwhile would hold it busy.
    pub fn script(&self, path: &str, body: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod 755 "$0""#;
        assert!(Command::new("sh").args(["-c", write]).arg(self.vacate(path)).arg(body).status().unwrap().success());
    }

    pub fn copy(&self, source: &Path, path: impl AsRef<Path>) {
        fs::copy(source, self.vacate(path)).unwrap();
    }

    /// Copies a program. As for a script, another process does the writing.
    pub fn program(&self, source: &Path, path: &str) {
        assert!(Command::new("cp").arg(source).arg(self.vacate(path)).status().unwrap().success());
    }

    /// `target` is written as given.
    pub fn link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) {
        symlink(target, self.vacate(path)).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// A program, set up to run on this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.path(HOME)).stdin(Stdio::null());
        command
    }

    pub fn answer(&self, command: &mut Command) -> Answer {
        Answer::new(&command.output().unwrap(), self.root.path())
    }

    /// Runs the doctor. In an argument, `@/` stands for the machine's root.
    pub fn run(&self, arguments: &[&str]) -> Answer {
        let root = format!("{}/", self.root.path().display());
        self.answer(self.command(DOCTOR).args(arguments.iter().map(|argument| argument.replace("@/", &root))))
    }

    /// Runs the doctor for its JSON report, and holds it to its promise about `--only`.
    #[track_caller]
    pub fn check(&self, arguments: &[&str]) -> Answer {
        let answer = self.check_once(arguments);
        if !arguments.iter().any(|argument| ["--only", "--skip", "--timeout"].contains(argument))
            && answer.stdout.starts_with('{')
        {
            self.assert_only_changes_no_row(&answer, arguments);
        }
        answer
    }

    /// Checks as a user whom permissions bind, also when the tests run as root.
    pub fn check_unprivileged(&self, arguments: &[&str]) -> Answer {
        self.chmod("/", 0o755);
        // Another user may not reach the build folder.
        self.program(DOCTOR.as_ref(), "/usr/bin/cudnn-doctor");
        let mut command = self.command(self.path("/usr/bin/cudnn-doctor"));
        if self.path("/").metadata().unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
        self.answer(command.args(["--format", "json"]).args(arguments))
    }

    fn check_once(&self, arguments: &[&str]) -> Answer {
        self.run(&[&["--format", "json"], arguments].concat())
    }

    #[track_caller]
    fn assert_only_changes_no_row(&self, full: &Answer, arguments: &[&str]) {
        let timeless = |row: ProbeReport| ProbeReport { duration_ms: 0.0, ..row };
        for row in full.report().probes {
            let alone = self.check_once(&[arguments, &["--only", &row.name]].concat());
            assert_eq!(timeless(alone.probe(&row.name)), timeless(row));
        }
    }

    /// Pastes the fixes of `answer`'s failures into a shell, and checks again in that shell.
    pub fn check_after_fixes(&self, answer: &Answer, arguments: &[&str]) -> Answer {
        let script = format!(
            "set -e\nSTAGED=$PATH PATH=$PATH:/usr/bin:/bin\n{{\n:\n{}\n}} >&2\nPATH=$STAGED exec \"$@\"",
            answer.real_commands().join("\n")
        );
        let root = format!("{}/", self.root.path().display());
        let mut shell = self.command("/bin/sh");
        shell.args(["-c", &script, "sh", DOCTOR, "--format", "json"]);
        self.answer(shell.args(arguments.iter().map(|argument| argument.replace("@/", &root))))
    }
}
