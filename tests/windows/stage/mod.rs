//! A staged machine: a temporary folder that stands in for `C:\`, and a scrubbed environment.

#[allow(dead_code, reason = "the Linux tests use the rest")]
#[path = "../../linux/stage/answer.rs"]
mod answer;
pub mod nvidia;
pub mod python;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use answer::{Answer, commands};
use machine::Host;
use model::report::ReportedFinding;

pub const DOCTOR: &str = env!("CARGO_BIN_EXE_cudnn-doctor");
pub const HOME: &str = r"\Users\tester";
pub const SYSTEM32: &str = r"\Windows\System32";

fn provided(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("scripts/windows.sh sets {variable}")).into()
}

/// A file that `stand-ins/Makefile` builds.
pub fn stand_in(name: &str) -> Vec<u8> {
    fs::read(stand_in_path(name)).unwrap()
}

pub fn stand_in_path(name: &str) -> PathBuf {
    provided("CUDNN_DOCTOR_TEST_STAND_INS").join(name)
}

/// The folder of a real Python, for tests that are marked `#[ignore]`.
pub fn real_python() -> PathBuf {
    provided("CUDNN_DOCTOR_TEST_PYTHON")
}

/// The `nvidia\cudnn` folder of the real wheel, for tests that are marked `#[ignore]`.
pub fn real_wheel() -> PathBuf {
    provided("CUDNN_DOCTOR_TEST_WHEEL")
}

pub struct Machine {
    root: tempfile::TempDir,
    pub variables: BTreeMap<String, OsString>,
}

impl Machine {
    /// Windows with no NVIDIA software. Every path holds a space, brackets and a non-ASCII letter.
    pub fn bare() -> Self {
        let root = tempfile::tempdir_in(provided("LOCALAPPDATA")).unwrap();
        let mut machine = Self { root, variables: BTreeMap::new() };
        for folder in [HOME, SYSTEM32, r"\Program Files"] {
            fs::create_dir_all(machine.path(folder)).unwrap();
        }
        machine
            .set_paths("CUDNN_DOCTOR_ROOT", &[r"\"])
            .set_paths("USERPROFILE", &[HOME])
            .set_paths("PATH", &[SYSTEM32]);
        machine.set("USERNAME", "tester").set("SystemRoot", r"C:\Windows");
        machine.set_paths("LOCALAPPDATA", &[r"\Users\tester\AppData\Local"]);
        machine.set_paths("APPDATA", &[r"\Users\tester\AppData\Roaming"]);
        machine
    }

    /// Where a path of the machine, written without its drive, really is.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join("PC (é)").join(path.strip_prefix('\\').unwrap()).components().collect()
    }

    /// The machine's own path for a real one that lies within it.
    pub fn own_path(&self, real: &Path) -> Option<String> {
        Some(format!(r"\{}", real.strip_prefix(self.path(r"\")).ok()?.display()))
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

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    /// Puts folders last in this window's `PATH`, and in the one that is saved for all users.
    pub fn add_to_path(&mut self, folders: &[&str]) {
        let old: Vec<PathBuf> = std::env::split_paths(&self.variables["PATH"]).collect();
        let value =
            std::env::join_paths(old.into_iter().chain(folders.iter().map(|folder| self.path(folder)))).unwrap();
        self.write(r"\Machine-PATH.txt", value.to_str().unwrap());
        self.set("PATH", value);
    }

    /// The machine as the probes would see it.
    pub fn host(&self) -> Host {
        Host::with_variables(&self.variables)
    }

    /// A program, set up to run on this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.path(HOME)).stdin(Stdio::null());
        command
    }

    /// cmd, about to run these lines as if they were typed, each able to see what the last has set.
    pub fn cmd(&self, lines: &[String]) -> Command {
        let mut cmd = self.command(provided("ComSpec"));
        cmd.raw_arg(format!("/d /s /c \"{}\"", lines.join("& ")));
        cmd
    }

    /// Runs the doctor. In an argument, `@\` stands for the machine's root.
    pub fn run(&self, arguments: &[&str]) -> Answer {
        let root = self.path(r"\").display().to_string();
        let arguments = arguments.iter().map(|argument| argument.replace(r"@\", &format!(r"{root}\")));
        let output = self.command(DOCTOR).args(arguments).output().unwrap();
        Answer::new(&output, if output.stdout.starts_with(b"{") { root.replace('\\', r"\\") } else { root }.as_ref())
    }

    /// Runs the doctor for its JSON report, with fixes for cmd.
    pub fn check(&self, arguments: &[&str]) -> Answer {
        self.run(&[&["--format", "json", "--shell", "cmd"], arguments].concat())
    }

    /// Types a line into the real cmd, and keeps the `PATH` that it leaves.
    pub fn paste(&mut self, line: &str) {
        let (repeat, output) = (stand_in_path("repeat.exe"), self.write(r"\output", ""));
        let mut cmd = self.cmd(&[line.to_owned(), format!("\"{}\" --path", repeat.display())]);
        let done = cmd.env("OUTPUT", &output).output().unwrap();
        assert!(done.status.success(), "{line}: {done:?}");
        self.set("PATH", fs::read_to_string(output).unwrap().trim_end());
    }

    /// Checks that there is just this failure, pastes its fix, and checks that all is well then.
    #[track_caller]
    pub fn is_cured_of(&mut self, code: &str, arguments: &[&str]) -> ReportedFinding {
        let answer = self.check(arguments);
        let finding = answer.fails_with(code);
        answer.real_commands().iter().for_each(|line| self.paste(line));
        self.check(arguments).passes_quietly();
        finding
    }
}

#[track_caller]
pub fn assert_says(finding: &ReportedFinding, words: &str) {
    assert!(finding.evidence.iter().chain([&finding.summary]).any(|line| line.contains(words)), "{finding:#?}");
}
