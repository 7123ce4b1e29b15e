//! The glibc loader model and the readers under it, held against the real loader and `ldconfig`.

#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods, reason = "tests stage their own files")]

mod binaries;
mod cache;
mod corruption;
#[path = "../common/damage.rs"]
mod damage;
mod layout;
mod rules;
mod search_order;
