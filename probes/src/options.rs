//! What the user asked for.

use std::path::PathBuf;
use std::time::Duration;

use crate::Version;
use crate::driver::Capability;
use crate::fix::Shell;
use crate::requirements::Requirement;

/// The inputs of one run. Paths are absolute.
#[derive(Clone, Debug)]
pub struct Options {
    /// An interpreter, or an environment's folder.
    pub python: Option<PathBuf>,
    /// Only these frameworks of the environment.
    pub frameworks: Vec<String>,
    /// Modules to really import, in order.
    pub imports: Vec<String>,
    /// Executables or shared libraries to answer for.
    pub binaries: Vec<PathBuf>,
    /// A running process to answer for.
    pub pid: Option<u32>,
    /// One cuDNN: a file or a folder.
    pub lib: Option<PathBuf>,
    /// The major wanted when no program decides it.
    pub cudnn_major: Option<u32>,
    /// The probes to report on; all when empty.
    pub only: Vec<String>,
    /// The probes not to run.
    pub skip: Vec<String>,
    /// Check the software alone.
    pub no_gpu: bool,
    /// With `no_gpu`: the GPUs that the software will meet.
    pub assume_gpus: Vec<Capability>,
    /// With `no_gpu`: the driver that the software will meet.
    pub assume_driver: Option<Version>,
    /// The conditions that the machine must meet.
    pub requirements: Vec<Requirement>,
    /// The limit for each call into the driver or cuDNN.
    pub timeout: Duration,
    /// What each GPU adds to that limit for starting the driver, which wakes idle GPUs one after another.
    pub timeout_per_gpu: Duration,
    /// The shell to write commands for; the user's own when absent.
    pub shell: Option<Shell>,
    /// Look through the disk for every cuDNN, also when each target has found its own.
    pub list_all: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            python: None,
            frameworks: Vec::new(),
            imports: Vec::new(),
            binaries: Vec::new(),
            pid: None,
            lib: None,
            cudnn_major: None,
            only: Vec::new(),
            skip: Vec::new(),
            no_gpu: false,
            assume_gpus: Vec::new(),
            assume_driver: None,
            requirements: Vec::new(),
            timeout: Duration::from_secs(30),
            timeout_per_gpu: Duration::from_secs(10),
            shell: None,
            list_all: false,
        }
    }
}

impl Options {
    /// Whether `--skip` names this probe.
    pub fn skips(&self, probe: &str) -> bool {
        self.skip.iter().any(|name| name == probe)
    }

    /// Whether this probe's findings count.
    pub fn selects(&self, probe: &str) -> bool {
        !self.skips(probe) && (self.only.is_empty() || self.only.iter().any(|name| name == probe))
    }
}
