//! Keeps track of the file-system calls in progress, so that one on a dead mount can be named.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;
use std::{fmt, thread};

use crate::clock::Moment;

/// Oldest first.
static CALLS: Mutex<Vec<FileCall>> = Mutex::new(Vec::new());

/// A file-system call that has not returned.
#[derive(Clone, Debug)]
pub struct FileCall {
    /// The thread that waits for it.
    pub thread: ThreadId,
    path: PathBuf,
    since: Moment,
}

impl fmt::Display for FileCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} does not answer; its disk or mount may be down", self.path.display())
    }
}

fn calls() -> MutexGuard<'static, Vec<FileCall>> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes one call on `path`. Calls do not nest.
pub fn watched<'a, T>(path: &'a Path, call: impl FnOnce(&'a Path) -> T) -> T {
    let (thread, owned) = (thread::current().id(), path.to_owned());
    calls().push(FileCall { thread, path: owned, since: Moment::now() });
    let result = call(path);
    calls().retain(|call| call.thread != thread);
    result
}

/// The calls that have lasted at least this long, oldest first.
pub fn longer_than(limit: Duration) -> Vec<FileCall> {
    calls().iter().filter(|call| call.since.elapsed() >= limit).cloned().collect()
}
