//! The job that loads all of cuDNN, the way a program would.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, Reporter, Vendor, WirePath};
use crate::cudnn::names;
use crate::host::file_name;
use crate::platform;

/// `CUDNN_BACKEND_POINTWISE_DESCRIPTOR`. Finalizing other empty descriptors can crash.
const POINTWISE_DESCRIPTOR: c_int = 0;

/// What a function of cuDNN's takes and returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    /// Nothing, and a version number.
    Number,
    /// Nothing, and a status.
    Status,
    /// A descriptor, and a status. Finalizing one makes cuDNN load its engines, with no GPU.
    Engines,
}

/// A call that makes cuDNN load one of its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The function. A release that lacks it is not asked.
    pub name: String,
    /// Its signature.
    pub kind: CallKind,
    /// The file that is expected to answer.
    pub file: WirePath,
}

/// The files to open before cuDNN can be called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// What the program has, or finds, and the worker would not.
    pub preloads: Vec<WirePath>,
    /// cuDNN's front library.
    pub front: WirePath,
}

impl Opening {
    /// Loads them. An error names the file, with the loader's message.
    pub fn perform<E: Serialize>(&self, reporter: &mut Reporter<E>) -> Result<Vendor, (WirePath, String)> {
        for file in &self.preloads {
            // A failure shows again when cuDNN needs the file, and is then reported.
            let _ = reporter.load(&file.path());
        }
        reporter.load(&self.front.path()).map_err(|message| (self.front.clone(), message))
    }
}

/// Loads cuDNN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// How to get at it.
    pub opening: Opening,
    /// The calls to make, in order.
    pub calls: Vec<Call>,
    /// The driver's library. cuDNN's version checks start it, so the worker does that first, in a step of its
    /// own. A driver that hangs or crashes is then not taken for a fault of cuDNN's.
    pub libcuda: Option<WirePath>,
    /// The parts to open by path afterwards, unless cuDNN has loaded them.
    pub parts: Vec<WirePath>,
}

/// What a load reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// What a call returned.
    Answer {
        /// The function.
        call: String,
        /// Its result.
        value: u32,
    },
    /// All of cuDNN's files that are in the process now.
    Mapped(Vec<WirePath>),
    /// On Windows, the entries of `PATH` as the imports have left it.
    Path(Vec<WirePath>),
    /// The loader refused a file.
    Refused {
        /// The file.
        file: WirePath,
        /// The loader's message.
        message: String,
    },
    /// A module's import raised an error.
    Raised {
        /// Python's message.
        message: String,
        /// Whether that very module is not installed.
        no_such_module: bool,
    },
}

/// The files that were mapped last.
pub fn mapped(events: &[Event]) -> Vec<PathBuf> {
    let latest = events.iter().rev().find_map(|event| match event {
        Event::Mapped(paths) => Some(paths.iter().map(WirePath::path)),
        _ => None,
    });
    latest.into_iter().flatten().filter(|path| names::parse(&file_name(path)).is_some()).collect()
}

impl Job for Load {
    const NAME: &'static str = "load";
    type Event = Event;

    fn perform(self, reporter: &mut Reporter<Event>) {
        let front = match self.opening.perform(reporter) {
            Ok(front) => front,
            Err((file, message)) => return reporter.send(Event::Refused { file, message }),
        };
        let mut present = report_mapped(reporter);
        let mut libcuda = self.libcuda;
        for call in self.calls {
            if let Some(file) = libcuda.take_if(|_| call.kind == CallKind::Status) {
                super::cuda::start_driver(&file, reporter);
            }
            reporter.step(&call.name, &call.file.path());
            if let Some(value) = make(&front, &call) {
                reporter.send(Event::Answer { call: call.name, value });
                present = report_mapped(reporter);
            }
        }
        for file in self.parts {
            let part = names::part_of(&file.path());
            if !present.iter().any(|path| names::part_of(path) == part) {
                if let Err(message) = reporter.load(&file.path()) {
                    reporter.send(Event::Refused { file, message });
                }
                present = report_mapped(reporter);
            }
        }
    }
}

fn report_mapped(reporter: &mut Reporter<Event>) -> Vec<PathBuf> {
    let mut paths = platform::loaded_libraries();
    paths.retain(|path| names::parse(&file_name(path)).is_some());
    reporter.send(Event::Mapped(paths.iter().map(WirePath::from).collect()));
    paths
}

fn make(front: &Vendor, call: &Call) -> Option<u32> {
    type Create = unsafe extern "system" fn(c_int, *mut *mut c_void) -> u32;
    // SAFETY: the types are those of cudnn_graph.h, and the descriptor is the one just created.
    unsafe {
        Some(match call.kind {
            CallKind::Number => front.function::<unsafe extern "system" fn() -> usize>(&call.name)?() as u32,
            CallKind::Status => front.function::<unsafe extern "system" fn() -> u32>(&call.name)?(),
            CallKind::Engines => {
                let finalize = front.function::<unsafe extern "system" fn(*mut c_void) -> u32>(&call.name)?;
                let mut descriptor = std::ptr::null_mut();
                match front.function::<Create>("cudnnBackendCreateDescriptor")?(
                    POINTWISE_DESCRIPTOR,
                    &raw mut descriptor,
                ) {
                    0 => finalize(descriptor),
                    status => status,
                }
            }
        })
    }
}
