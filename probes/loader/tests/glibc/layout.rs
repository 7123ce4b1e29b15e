//! Files in a temporary folder, and what the model and the real loader each make of them.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use cudnn_doctor_loader::{Loader, Process};
use machine::Host;

use crate::binaries::Links;

pub struct Layout {
    root: tempfile::TempDir,
    /// The path that the program is started by.
    pub program: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

/// What came of a program that started.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// Whether each `dlopen` succeeded.
    pub opened: Vec<bool>,
    /// The layout's libraries that ended up in the process, in order, with links resolved.
    pub files: Vec<String>,
}

impl Layout {
    /// Holds `bin/program`.
    pub fn new(program: &Links) -> Self {
        let root = tempfile::tempdir().unwrap();
        let layout = Self { program: root.path().join("bin/program"), root, variables: Vec::new() };
        layout.write("bin/program", &program.program());
        layout
    }

    pub fn path(&self, path: &str) -> String {
        self.root.path().join(path).to_str().unwrap().to_owned()
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, bytes: &[u8]) {
        fs::write(self.place(path), bytes).unwrap();
        fs::set_permissions(self.place(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.place(path)).unwrap();
    }

    fn own_files<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Vec<String> {
        let root = self.root.path().canonicalize().unwrap();
        let within = |path: &Path| Some(path.canonicalize().ok()?.strip_prefix(&root).ok()?.to_str()?.to_owned());
        paths.filter_map(within).filter(|path| path != "bin/program").collect()
    }

    /// Runs the program, which `program.c` describes. `None` when it does not start.
    pub fn real(&self, requests: &[impl AsRef<str>]) -> Option<Outcome> {
        let mut command = Command::new(&self.program);
        command.args(requests.iter().map(AsRef::as_ref)).env_clear().envs(self.variables.clone()).current_dir("/");
        let output = loop {
            match command.output() {
                // Another test forked while the program was being written.
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => std::thread::yield_now(),
                output => break output.unwrap(),
            }
        };
        let printed = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| Outcome {
            opened: printed.lines().take(requests.len()).map(|line| line == "opened").collect(),
            files: self.own_files(printed.lines().skip(requests.len()).map(Path::new)),
        })
    }

    /// The model's process, when the program starts.
    pub fn start(&self) -> Option<Process> {
        let loader = Loader::new(&Host::with_variables(self.variables.clone()).into());
        let (process, faults) = Process::start(&loader, Some(&self.program));
        faults.is_empty().then_some(process)
    }

    /// The model's answer to [`Self::real`].
    pub fn predicted(&self, requests: &[impl AsRef<str>]) -> Option<Outcome> {
        let (mut process, mut last) = (self.start()?, None);
        let mut open = |request: &str| {
            let opened = process.open(request.trim_start_matches('+'), last.filter(|_| request.starts_with('+'))).ok();
            last = opened.or(last);
            opened.is_some()
        };
        let opened = requests.iter().map(|request| open(request.as_ref())).collect();
        Some(Outcome { opened, files: self.own_files(process.objects.iter().map(|object| object.path.as_path())) })
    }

    /// Asserts that the model and the real loader both end up with these files.
    #[track_caller]
    pub fn loads(&self, requests: &[&str], files: &[&str]) {
        let real = self.real(requests);
        assert_eq!(real.as_ref().unwrap().files, files, "the real loader");
        assert_eq!(self.predicted(requests), real, "the model");
    }
}
