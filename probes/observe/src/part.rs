//! One part of a snapshot, which is observed once, by the first thread that needs it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use machine::stall;

/// A value or the reason why there is none, with the time that it took.
pub struct Part<T>(OnceLock<(Result<T, String>, Duration)>);

impl<T> Default for Part<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Part<T> {
    /// The value, as soon as this thread or another has observed it. Two parts must not need each other.
    pub fn get(&self, observe: impl FnOnce() -> Result<T, String>) -> Result<&T, String> {
        let (result, _) = self.0.get_or_init(|| {
            let started = Instant::now();
            (contain_panic(observe).flatten(), started.elapsed())
        });
        result.as_ref().map_err(Clone::clone)
    }

    /// The value as it stands now, without waiting.
    pub fn so_far(&self) -> Result<&T, String> {
        let Some((result, _)) = self.0.get() else {
            let stalled = stall::longer_than(Duration::from_secs(1)).first().map(ToString::to_string);
            return Err(stalled.unwrap_or_else(|| "it did not finish; a disk or mount may not be answering".to_owned()));
        };
        result.as_ref().map_err(Clone::clone)
    }

    /// How long it took, waits for other parts included.
    pub fn duration(&self) -> Duration {
        self.0.get().map_or(Duration::ZERO, |(_, duration)| *duration)
    }
}

/// Turns a panic into a reason, since a bug in one check must not silence the others.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        format!("a bug in the doctor stopped it: {}", message.unwrap_or_default())
    })
}
