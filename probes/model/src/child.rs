//! How a child process that called into a vendor's library ended.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The [`WorkerStep::call`] of loading a library.
pub const LOADING: &str = "loading";
/// The calls that wait for the driver to wake the GPUs.
pub const CUDA_START: &str = "cuInit";
pub const NVML_START: &str = "nvmlInit";

/// A call that a worker is about to make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerStep {
    /// The function, or [`LOADING`].
    pub call: String,
    /// The library whose code will run.
    pub file: String,
}

impl WorkerStep {
    /// Whether it waits for the driver to wake the GPUs.
    pub fn starts_driver(&self) -> bool {
        [CUDA_START, NVML_START].contains(&self.call.as_str())
    }
}

impl fmt::Display for WorkerStep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.call.as_str() {
            LOADING => write!(formatter, "loading {}", self.file),
            call => write!(formatter, "{call} in {}", self.file),
        }
    }
}

/// How a child ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// It did its whole job.
    #[default]
    Finished,
    /// It died of this signal or exception, such as `SIGSEGV`.
    Crashed(String),
    /// It exited early with this status.
    Exited(i32),
    /// One step took longer than this, and it was killed.
    TimedOut(Duration),
    /// It had too little memory, or was suspended. That says nothing about the machine's libraries.
    CutShort(String),
    /// It could not be started, which says nothing about the machine's libraries.
    NotStarted(String),
}

/// How far a child got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChildRun {
    pub ending: Ending,
    /// The step that it announced last.
    pub last_step: Option<WorkerStep>,
    /// The end of what it and its libraries printed. It may hold a secret, so a report takes only known errors from it.
    pub output: String,
}

impl ChildRun {
    pub fn timed_out(&self) -> bool {
        matches!(self.ending, Ending::TimedOut(_))
    }

    /// What cut the job short, such as `cuInit in libcuda.so.1 crashed with SIGSEGV`.
    pub fn interruption(&self) -> Option<String> {
        let step = self.last_step.as_ref().map_or_else(|| "the child process".to_owned(), WorkerStep::to_string);
        Some(match &self.ending {
            Ending::Finished => return None,
            Ending::Crashed(signal) => format!("{step} crashed with {signal}"),
            Ending::Exited(status) => format!("{step} ended the process with status {status}"),
            Ending::TimedOut(limit) => format!("{step} did not return in {} s", limit.as_secs_f64()),
            Ending::CutShort(why) => format!("{step} was cut short: {why}"),
            Ending::NotStarted(why) => format!("a child process could not be started: {why}"),
        })
    }

    /// Whether the child failed before its first step or for an outside reason, so that no vendor library is to blame.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self.ending, Ending::CutShort(_)) || (self.ending != Ending::Finished && self.last_step.is_none())
    }
}
