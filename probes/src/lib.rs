//! Everything in cudnn-doctor that looks at a machine or judges it.
//!
//! Data flows one way: observe, facts, rules, findings, try the fixes, report. [`diagnose`] runs it
//! all. A check of your own is one implementation of [`Probe`], added with [`Registry::with`].

#![deny(missing_docs)]

mod beside;
mod calling_shell;
mod causes;
mod context;
mod diagnosis;
mod examination;
mod finding;
mod options;
mod probe;
mod progress;
mod registry;
mod table;
mod version;

pub mod clock;
pub mod fix;
pub mod host;
pub mod known_error;
pub mod loader;
pub mod memory;
pub mod platform;
pub mod plugin;
pub mod python;
pub mod report;
pub mod stall;
pub mod wording;
pub mod worker;

pub mod compute;
pub mod cudnn;
pub mod driver;
pub mod gpu_run;
pub mod programs;
pub mod requirements;
pub mod system;
pub mod toolkit;

pub use context::{Context, Facts};
pub use diagnosis::{Diagnosis, diagnose};
pub use examination::OnWait;
pub use finding::{Code, Finding, Signature};
pub use host::Host;
pub use options::Options;
pub use probe::{Outcome, Probe, Unchecked};
pub use progress::Wait;
pub use registry::{Registered, Registry};
pub use version::{NotAVersion, Version};
