//! A problem together with the plans that cure it.

use crate::fault::Fault;
use crate::report::Severity;
use crate::{Code, Plan, Problem, Subject};

/// What is wrong or worth knowing, with its cures.
#[derive(Clone, Debug)]
pub struct Finding {
    pub problem: Problem,
    /// Best first. The first that survives its check is the fix, and the rest are alternatives.
    pub plans: Vec<Plan>,
}

/// For a user's own probe, which brings its own cures.
impl Code {
    /// A finding that fails the check. It needs a remedy.
    pub fn fail(&'static self, summary: impl Into<String>) -> Finding {
        self.finding(Severity::Fail, summary.into())
    }

    /// A finding that fails only under `--strict`.
    pub fn warn(&'static self, summary: impl Into<String>) -> Finding {
        self.finding(Severity::Warn, summary.into())
    }

    /// A finding that never fails.
    pub fn note(&'static self, summary: impl Into<String>) -> Finding {
        self.finding(Severity::Info, summary.into())
    }

    fn finding(&'static self, severity: Severity, summary: String) -> Finding {
        let problem = self.raise(severity, Fault::Unplanned, &summary).about(Subject::Named(summary));
        Finding { problem, plans: Vec::new() }
    }
}

impl Finding {
    /// Adds a sentence of evidence.
    pub fn because(self, sentence: impl Into<String>) -> Self {
        Self { problem: self.problem.because(sentence), ..self }
    }

    /// Adds a cure, after those that it has.
    pub fn remedy(mut self, plan: Plan) -> Self {
        self.plans.push(plan);
        self
    }
}
