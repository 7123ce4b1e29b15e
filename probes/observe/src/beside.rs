//! Work that runs side by side, and in turn where the system grants no more threads.

use std::panic::resume_unwind;
use std::thread::{Builder, Scope};

/// Starts `work`, and returns the function that waits for its result.
pub fn start<'scope, T: Send + 'scope, Work: Fn() -> T + Copy + Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: Work,
) -> impl FnOnce() -> T + use<'scope, T, Work> {
    let started = Builder::new().spawn_scoped(scope, work);
    move || started.map_or_else(|_| work(), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
}
