//! The child process, which is the only code that loads vendor libraries.
//!
//! The doctor starts itself again with a [`Job`]. The worker announces each step before it takes
//! it, so a crash or a hang can be pinned on a call and a file.

mod child;
pub mod convolution;
pub(crate) mod cuda;
pub mod load;
pub(crate) mod nvml;
mod supervisor;

use std::fmt;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use child::{Reporter, Vendor, serve_if_asked};
pub use supervisor::{Ending, Run, command, run, supervise};

/// The first argument of a worker.
const WORKER_ARGUMENT: &str = "--as-worker";

/// Work that calls into a vendor library.
pub trait Job: Serialize + DeserializeOwned {
    /// Its name on the worker's command line.
    const NAME: &'static str;
    /// What it reports as it goes. What was reported before a crash is kept.
    type Event: Serialize + DeserializeOwned;

    /// Runs in the worker.
    fn perform(self, reporter: &mut Reporter<Self::Event>);
}

/// Every job that a worker can be given.
const JOBS: &[(&str, child::Serve)] = &[
    child::entry::<load::Load>(),
    child::entry::<convolution::Convolution>(),
    child::entry::<cuda::AskCuda>(),
    child::entry::<nvml::AskNvml>(),
];

/// A call that a worker is about to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The function, or `loading`.
    pub call: String,
    /// The library whose code will run.
    pub file: String,
}

impl Step {
    /// Whether it waits for the driver to wake the GPUs.
    pub fn starts_driver(&self) -> bool {
        [CUDA_START, NVML_START].contains(&self.call.as_str())
    }
}

const CUDA_START: &str = "cuInit";
const NVML_START: &str = "nvmlInit";

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.call.as_str() {
            LOADING => write!(formatter, "loading {}", self.file),
            call => write!(formatter, "{call} in {}", self.file),
        }
    }
}

/// The [`Step::call`] of loading a library.
pub const LOADING: &str = "loading";

/// One line from a worker.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message<Event> {
    Step(Step),
    Event(Event),
    /// The limit that left no room for a library.
    OutOfMemory(String),
    Done,
}

/// A path that crosses to or from a worker unchanged, also when it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WirePath {
    /// The usual case.
    Text(String),
    /// Any other path.
    Raw(std::ffi::OsString),
}

impl<P: AsRef<std::path::Path> + ?Sized> From<&P> for WirePath {
    fn from(path: &P) -> Self {
        let path = path.as_ref();
        path.to_str().map_or_else(|| Self::Raw(path.into()), |text| Self::Text(text.to_owned()))
    }
}

impl WirePath {
    /// The path.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Raw(raw) => raw.into(),
        }
    }
}
