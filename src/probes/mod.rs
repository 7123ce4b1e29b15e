//! What a probe of your own needs. `docs/probes.md` describes it.

mod context;
mod probe;
mod registry;

pub use context::{Context, Facts, Observed};
pub use model::{Code, Finding, Signature, Unchecked, words};
pub use probe::{Outcome, Probe};
pub use registry::Registry;

/// The facts about the driver, for [`Context::need`].
pub mod driver {
    pub use model::driver::Driver;
}

/// The cures that a finding can have.
pub mod fix {
    pub use model::Plan as Remedy;
    pub use model::plan::Change;
}
