//! The `Probe` trait, and what a probe concludes.

use model::{Code, Finding, Unchecked};
use serde_json::Value;

use super::{Context, Facts};

/// One check. The implementing type holds the facts that the probe observed.
pub trait Probe: Sized + Send + Sync + 'static {
    /// The name in reports, `--only` and `--skip`.
    const NAME: &'static str;
    /// What it checks, in one line.
    const ABOUT: &'static str;
    /// The codes that it is the home of.
    const CODES: &'static [&'static Code];

    /// Does all the I/O, beside the other probes. [`Context::need`] waits for another's facts.
    fn observe(context: &Context) -> Self;

    /// The rules: a pure function of what was observed.
    fn judge(&self, facts: &Facts<'_>) -> Outcome;
}

/// What a probe concludes.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// One line: what was found, or why nothing was checked.
    pub summary: String,
    /// Set when the check was not made, or not in full.
    pub unchecked: Option<Unchecked>,
    /// Lines for `-v`.
    pub details: Vec<String>,
    /// The facts as data, for JSON, plugins and `compare`. Never a UUID, serial or host name.
    pub facts: Value,
    /// What is wrong or worth knowing.
    pub findings: Vec<Finding>,
}

impl Outcome {
    /// A check that was made.
    pub fn checked(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// A check that was not made, with the reason.
    pub fn unchecked(why: Unchecked, reason: impl Into<String>) -> Self {
        Self { unchecked: Some(why), ..Self::checked(reason) }
    }
}
