//! What a worker writes to the doctor, as one line of JSON each.

use std::path::PathBuf;

use model::child::WorkerStep;
use serde::{Deserialize, Serialize};

/// One line from a worker.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkerMessage<Event> {
    /// Announces a call, which starts a new deadline.
    Step(WorkerStep),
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
