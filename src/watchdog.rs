//! Ends the command when its main thread is stuck on a dead mount. The probes' threads have a deadline of their own.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use machine::children::Deadlines;
use machine::clock::TICK;
use machine::stall;

use crate::error::NO_VERDICT;
use crate::output;

const LEAST_LIMIT: Duration = Duration::from_secs(1);

/// The paths among the arguments are looked at before `--timeout` is known.
static LIMIT: Mutex<Option<Duration>> = Mutex::new(None);

pub fn set_limit(limit: Duration) {
    *LIMIT.lock().unwrap_or_else(PoisonError::into_inner) = Some(limit.max(LEAST_LIMIT));
}

/// Watches the calling thread from now on.
pub fn start() {
    let (watched, usual) = (thread::current().id(), Deadlines::default().call);
    // Without a thread for this, the command still works wherever the disks do.
    let _ = thread::Builder::new().spawn(move || {
        loop {
            thread::sleep(TICK);
            let limit = LIMIT.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or(usual);
            if let Some(call) = stall::longer_than(limit).iter().find(|call| call.thread == watched) {
                output::remark(&format!("error: {call}"));
                std::process::exit(NO_VERDICT.into());
            }
        }
    });
}
