//! What a rule concludes, and the permanent code that it is filed under.

use std::path::PathBuf;

use crate::fault::Fault;
use crate::gpu::Capability;
use crate::report::Severity;

/// A kind of fault. `explain` and the manual's findings page are generated from these.
#[derive(Debug)]
pub struct Code {
    /// The permanent name, such as `cudnn-shadowed`.
    pub id: &'static str,
    /// What it means, in one line.
    pub title: &'static str,
    /// What goes wrong and why, in paragraphs for someone new to the subject.
    pub explanation: &'static str,
    /// How it is cured, and what not to try.
    pub cure: &'static str,
    /// What programs print when they meet it.
    pub signatures: &'static [Signature],
}

/// A log line that points to a code.
#[derive(Debug)]
pub struct Signature {
    /// Exact, case-sensitive pieces that one line must all hold. The first is the rarest.
    pub pieces: &'static [&'static str],
    /// How often such a line has this cause, from 1 (seldom) to 10 (always).
    pub weight: u8,
}

impl Signature {
    /// A signature with these pieces and this weight.
    pub const fn new(weight: u8, pieces: &'static [&'static str]) -> Self {
        Self { pieces, weight }
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// What is at fault. Problems with one code, severity and subject are one problem.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// The machine as a whole, its driver included.
    Machine,
    /// The target of this name.
    Target(String),
    /// A folder or file, with its links resolved.
    Place(PathBuf),
    /// The libraries that are asked for under these names.
    Libraries(Vec<String>),
    /// The package of this name.
    Package(String),
    /// The variable of this name.
    Variable(&'static str),
    /// The GPU with this number in CUDA.
    Gpu(u32),
    /// The code that something holds for GPUs of one capability.
    GpuCode(Box<Subject>, Capability),
    /// A `--require`, or whatever a user's own probe names.
    Named(String),
}

/// One conclusion of a rule. It says what is wrong, and nothing of the cure.
#[derive(Clone, Debug)]
pub struct Problem {
    pub code: &'static Code,
    pub severity: Severity,
    /// The row of the report that raised it.
    pub row: &'static str,
    pub subject: Subject,
    /// What a plan is made from.
    pub fault: Fault,
    /// The targets that it affects; the whole machine when empty.
    pub targets: Vec<String>,
    /// One line.
    pub summary: String,
    /// What was seen, a sentence each.
    pub evidence: Vec<String>,
}

impl Code {
    /// A problem of this kind, about the whole machine until more is said.
    pub fn raise(&'static self, severity: Severity, fault: impl Into<Fault>, summary: impl Into<String>) -> Problem {
        Problem {
            code: self,
            severity,
            row: "",
            subject: Subject::Machine,
            fault: fault.into(),
            targets: Vec::new(),
            summary: summary.into(),
            evidence: Vec::new(),
        }
    }

    /// A problem that fails the check.
    pub fn failure(&'static self, fault: impl Into<Fault>, summary: impl Into<String>) -> Problem {
        self.raise(Severity::Fail, fault, summary)
    }

    /// A problem that fails only under `--strict`.
    pub fn warning(&'static self, fault: impl Into<Fault>, summary: impl Into<String>) -> Problem {
        self.raise(Severity::Warn, fault, summary)
    }

    /// Something that is only worth knowing.
    pub fn remark(&'static self, fault: impl Into<Fault>, summary: impl Into<String>) -> Problem {
        self.raise(Severity::Info, fault, summary)
    }
}

impl Problem {
    /// Names what is at fault, so that one fault that several targets meet is reported once.
    pub fn about(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }

    /// Adds a target that it affects. Without another subject, the problem is that target's own.
    pub fn affecting(mut self, target: &str) -> Self {
        if self.subject == Subject::Machine {
            self.subject = Subject::Target(target.to_owned());
        }
        self.targets.push(target.to_owned());
        self
    }

    /// Adds a sentence of evidence.
    pub fn because(mut self, sentence: impl Into<String>) -> Self {
        self.evidence.push(sentence.into());
        self
    }

    /// Adds any number of sentences of evidence.
    pub fn with_evidence(mut self, sentences: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(sentences);
        self
    }

    /// Whether it fails the check.
    pub fn fails(&self) -> bool {
        self.severity == Severity::Fail
    }

    /// Whether both are of one kind and hit the same targets.
    pub fn is_like(&self, other: &Self) -> bool {
        self.code == other.code && self.severity == other.severity && self.targets == other.targets
    }

    /// Whether it is also about the same subject.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.is_like(other) && self.subject == other.subject
    }
}

/// Why a check was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unchecked {
    /// The user did not ask for it, or there was nothing to check.
    Skipped,
    /// A failure elsewhere is in its way.
    Blocked,
    /// The doctor could not tell, so there is no verdict.
    Unknown,
}
