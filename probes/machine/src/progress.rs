//! What the run is waiting for, for the terminal's status line and the watchdog.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::clock::Moment;

/// A step in progress.
#[derive(Clone, Debug)]
pub struct Wait {
    /// What is being waited for, such as `cuInit in libcuda.so.1`.
    pub step: String,
    /// When the step began.
    pub since: Instant,
}

#[derive(Debug, Default)]
struct Waits {
    waits: Vec<(ThreadId, Wait)>,
    last_change: Option<Moment>,
}

#[derive(Debug, Default)]
pub struct Progress(Mutex<Waits>);

impl Progress {
    /// Replaces this thread's step; `None` ends it.
    pub fn announce(&self, step: Option<String>) {
        let (mut state, thread, since) = (self.state(), thread::current().id(), Instant::now());
        state.waits.retain(|(owner, _)| *owner != thread);
        state.waits.extend(step.map(|step| (thread, Wait { step, since })));
        state.last_change = Some(Moment::now());
    }

    /// The step that has lasted longest.
    pub fn oldest(&self) -> Option<Wait> {
        self.state().waits.first().map(|(_, wait)| wait.clone())
    }

    pub fn silent_for(&self) -> Duration {
        self.state().last_change.map_or(Duration::ZERO, Moment::elapsed)
    }

    fn state(&self) -> MutexGuard<'_, Waits> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
/// Called several times a second while a run is slow, with the step that has lasted longest.
pub type OnWait<'a> = &'a dyn Fn(Option<&Wait>);
