//! Limits on memory. Under a tight one, a sound library fails to load just as a broken one does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;

use crate::platform;

/// What glibc's loader says when it gets no room.
const LOADER_COMPLAINTS: [&str; 3] = ["failed to map segment", "cannot map zero-fill pages", "allocate memory"];
const ROOM_FOR_ANY_LIBRARY: Layout = Layout::new::<[u8; 2 << 30]>();

/// The tightest limit that this process and its children are under.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    /// What it allows.
    pub bytes: u64,
    option: &'static str,
}

impl MemoryLimit {
    /// `None` when memory is unlimited.
    pub fn current() -> Option<Self> {
        platform::memory_limit().map(|(bytes, option)| Self { bytes, option })
    }

    /// The limit, if it accounts for this message of the loader's. A `noexec` mount gives the same one.
    pub fn behind(message: &str) -> Option<Self> {
        let is_about_room = LOADER_COMPLAINTS.iter().any(|complaint| message.contains(complaint));
        if is_about_room && !has_room() { Self::current() } else { None }
    }
}

fn has_room() -> bool {
    // SAFETY: the layout is not empty, and the block is freed with it. Untouched, it costs nothing.
    unsafe {
        let block = std::hint::black_box(System.alloc(ROOM_FOR_ANY_LIBRARY));
        !block.is_null() && {
            System.dealloc(block, ROOM_FOR_ANY_LIBRARY);
            true
        }
    }
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`ulimit {}` allows only {} MiB of memory; raise that limit", self.option, self.bytes >> 20)
    }
}
