//! Commands for pip, uv and conda. Each names its environment, so it works whether that is active or not.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Action;
use crate::python::{Conda, CondaPackage};
use crate::words;

/// pip or uv, for one folder of packages.
#[derive(Clone, Debug, PartialEq)]
pub struct Pip {
    /// The environment's interpreter.
    pub interpreter: PathBuf,
    /// Whether the environment is uv's, and has no pip.
    pub uv: bool,
    /// Whether pip itself must be installed first.
    pub bootstrap: bool,
    /// A folder outside the environment to install into.
    pub target: Option<PathBuf>,
    /// The pins of NVIDIA's wheels in that folder. They share a top folder, which pip replaces whole.
    pub in_target: Vec<String>,
    /// Whether the packages are in the user's own site.
    pub user: bool,
    /// Whether pip refuses this Python unless told otherwise, as it was for what is there.
    pub externally_managed: bool,
    /// Whether only root may write there.
    pub root: bool,
}

impl Pip {
    /// Installs requirements, with any further pip arguments among them.
    pub fn install(&self, arguments: &[impl AsRef<str>]) -> Vec<Action> {
        self.installing(Vec::new(), arguments)
    }

    /// Writes these wheels' files afresh. A plain install does nothing when pip lists the wheel.
    pub fn reinstall(&self, requirements: &[impl AsRef<str>]) -> Vec<Action> {
        self.installing(words![if self.uv { "--reinstall" } else { "--force-reinstall" }, "--no-deps"], requirements)
    }

    /// Removes wheels.
    pub fn uninstall(&self, names: &[impl AsRef<str>]) -> Vec<Action> {
        self.command("uninstall", if self.uv { Vec::new() } else { words!["-y"] }, names)
    }

    fn installing(&self, mut flags: Vec<OsString>, arguments: &[impl AsRef<str>]) -> Vec<Action> {
        match &self.target {
            Some(folder) => flags.extend(words!["--upgrade", "--target", folder]),
            None if self.user => flags.extend(words!["--user"]),
            None => {}
        }
        let mut arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        let name = |requirement: &'_ str| requirement.split(['=', '<', '>', '~', '!']).next().map(str::to_owned);
        let named: Vec<_> = arguments.iter().map(|argument| name(argument)).collect();
        arguments.extend(self.in_target.iter().map(String::as_str).filter(|pin| !named.contains(&name(pin))));
        self.command("install", flags, &arguments)
    }

    fn command(&self, verb: &str, flags: Vec<OsString>, arguments: &[impl AsRef<str>]) -> Vec<Action> {
        let python = &self.interpreter;
        let mut line =
            if self.uv { words!["uv", "pip", verb, "--python", python] } else { words![python, "-m", "pip", verb] };
        line.extend(self.externally_managed.then(|| "--break-system-packages".into()));
        line.extend(flags.into_iter().chain(arguments.iter().map(|argument| argument.as_ref().into())));
        let bootstrap = (self.bootstrap && !self.uv).then(|| words![python, "-m", "ensurepip"]);
        bootstrap.into_iter().chain([line]).map(|words| Action::Run { words, root: self.root }).collect()
    }
}

impl Conda {
    /// Installs packages from conda-forge.
    pub fn install(&self, arguments: &[impl AsRef<str>]) -> Vec<Action> {
        let mut words = words![self.program, "install", "-y", "-p", self.prefix, "-c", "conda-forge"];
        words.extend(arguments.iter().map(|argument| argument.as_ref().into()));
        vec![Action::Run { words, root: false }]
    }

    /// Writes a package's files afresh.
    pub fn reinstall(&self, package: &CondaPackage) -> Vec<Action> {
        self.install(&["--force-reinstall", &format!("{}={}={}", package.name, package.version, package.build)])
    }
}
