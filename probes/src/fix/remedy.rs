//! A cure as a rule proposes it: structured, and not yet written for any shell.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Change;
use crate::report::Need;

/// One step of a cure.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Runs a program. Each word is quoted as the shell requires.
    Run {
        /// The program and its arguments.
        words: Vec<OsString>,
        /// Whether it needs root.
        root: bool,
    },
    /// Adds lines to the end of a system file, as root. The file need not exist.
    AddLines {
        /// The file.
        file: PathBuf,
        /// The lines.
        lines: Vec<OsString>,
    },
    /// Writes a value to one of the kernel's control files, as root.
    TellKernel {
        /// The file under `/sys`.
        file: PathBuf,
        /// The value.
        value: String,
    },
    /// Renames a file that passes for another library, unless an earlier step has replaced it.
    SetAside {
        /// The file or link.
        file: PathBuf,
        /// The size of the wrong library, by which it is known.
        size: u64,
        /// Whether it needs root.
        root: bool,
    },
    /// Steps that must stop at the first failure, because a later one removes what an earlier one replaces.
    /// They are written as one line, so this also holds when they are pasted.
    Chain(Vec<Action>),
    /// Deletes files.
    Delete {
        /// The files.
        files: Vec<PathBuf>,
        /// Whether it needs root.
        root: bool,
    },
    /// Changes a variable in the user's shell.
    Variable(Change),
}

impl Action {
    /// A [`Self::Chain`] of these steps.
    pub fn chain(steps: impl IntoIterator<Item = Self>) -> Self {
        let flat = |step| if let Self::Chain(inner) = step { inner } else { vec![step] };
        Self::Chain(steps.into_iter().flat_map(flat).collect())
    }

    fn needs_root(&self) -> bool {
        match self {
            Self::Run { root, .. } | Self::Delete { root, .. } | Self::SetAside { root, .. } => *root,
            Self::AddLines { .. } | Self::TellKernel { .. } => true,
            Self::Chain(steps) => steps.iter().any(Self::needs_root),
            Self::Variable(_) => false,
        }
    }
}

/// One complete cure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remedy {
    /// What to do, in a sentence or two.
    pub summary: String,
    /// In order, and without prompts. None where the cure is not a command on this machine.
    pub actions: Vec<Action>,
    /// What it takes beyond the commands.
    pub needs: Vec<Need>,
    /// Lines for the user's program, container or another machine.
    pub snippet: Vec<String>,
    /// What else to know.
    pub notes: Vec<String>,
    /// Whether it does what the remedy before it does by other means, and so falls with it.
    pub is_variant: bool,
}

/// Builds the words of a command from strings and paths alike.
#[macro_export]
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$(::std::ffi::OsString::from(::std::convert::AsRef::<::std::ffi::OsStr>::as_ref(&$word))),*] };
}

impl Remedy {
    /// Both remedies as one.
    pub fn and(self, next: Self) -> Self {
        Self { summary: format!("{} {}", self.summary, next.summary), ..self }.then(next.actions)
    }

    /// The same, and then sets aside the misnamed files. They stay if the real library cannot be installed.
    pub fn then_setting_aside(self, files: impl IntoIterator<Item = Action>) -> Self {
        Self { summary: format!("{} Then set the misnamed file aside.", self.summary), ..self }.then(files).chained()
    }

    /// The same in words alone. A warning gets this where the commands would replace files that work.
    pub fn into_advice(self) -> Self {
        Self { actions: Vec::new(), ..self }
    }

    /// The same, with its commands as one [`Action::Chain`] ahead of its changes to variables.
    pub fn chained(self) -> Self {
        let (variables, steps): (Vec<_>, Vec<_>) =
            self.actions.into_iter().partition(|action| matches!(action, Action::Variable(_)));
        let chain = (!steps.is_empty()).then(|| Action::chain(steps));
        Self { actions: chain.into_iter().chain(variables).collect(), ..self }
    }

    /// A cure with no steps yet.
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// Adds a command.
    pub fn run(self, words: Vec<OsString>) -> Self {
        self.then([Action::Run { words, root: false }])
    }

    /// Adds a command that needs root.
    pub fn run_as_root(self, words: Vec<OsString>) -> Self {
        self.then([Action::Run { words, root: true }])
    }

    /// Adds a change of a variable.
    pub fn change(self, change: Change) -> Self {
        self.then([Action::Variable(change)])
    }

    /// Adds steps.
    pub fn then(mut self, actions: impl IntoIterator<Item = Action>) -> Self {
        self.actions.extend(actions);
        self
    }

    /// Says that it takes a reboot, a new login or a new container. Root follows from the steps.
    pub fn needing(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    /// Adds a line that is not a command for this shell.
    pub fn snippet(mut self, line: impl Into<String>) -> Self {
        self.snippet.push(line.into());
        self
    }

    /// Adds a remark.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The changes that it makes to variables.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.actions.iter().filter_map(|action| match action {
            Action::Variable(change) => Some(change),
            _ => None,
        })
    }

    /// Whether it only changes variables, and so can be tried.
    pub fn is_triable(&self) -> bool {
        !self.actions.is_empty() && self.changes().count() == self.actions.len()
    }

    pub(super) fn needs_root(&self) -> bool {
        self.actions.iter().any(Action::needs_root)
    }
}
