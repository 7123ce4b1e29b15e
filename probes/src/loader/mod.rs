//! The loader model: which file a program gets for a library's name, and why.
//!
//! Files are only read here. [`Process`] replays a program's loads, and each [`Search`] keeps the
//! candidates that lost, with the reason.

mod cache;
mod constants;
mod contents;
mod dll_order;
mod elf;
mod fatbin;
mod glibc;
mod library;
mod listing;
mod pe;
mod process;
mod reader;
mod search;
mod setup;
mod symbols;

pub use cache::Cache;
pub use contents::Contents;
pub use dll_order::{DllSearch, program_files, system32, worker_dll_folders};
pub use fatbin::{Architecture, GpuCode, Suffix, Support};
pub use glibc::preload_list;
pub use library::{Defect, Library, read_library};
pub(crate) use listing::Listings;
pub use process::{Object, ObjectId, Process};
pub use search::{Candidate, Fault, Rule, Search};
pub use setup::{Loader, library_path, library_path_entries};
