//! The list of probes: the doctor's own rows, and then the user's.

use std::any::{Any, TypeId};

use model::Code;

use super::{Context, Facts, Outcome, Probe};

/// What is listed of any probe.
#[derive(Clone, Copy)]
pub(crate) struct ListedProbe {
    pub name: &'static str,
    pub about: &'static str,
    pub codes: &'static [&'static Code],
}

/// A user's [`Probe`], with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct OwnProbe {
    pub listed: ListedProbe,
    pub kind: TypeId,
    pub observe: fn(&Context) -> Box<dyn Any + Send + Sync>,
    pub judge: fn(&Facts<'_>) -> Option<Outcome>,
}

/// The probes of a run, in the order of the report.
#[derive(Clone)]
pub struct Registry(Vec<OwnProbe>);

impl Registry {
    /// The probes that come with the doctor.
    pub fn standard() -> Self {
        Self(Vec::new())
    }

    /// Adds a probe at the end.
    pub fn with<P: Probe>(mut self) -> Self {
        self.0.push(OwnProbe {
            listed: ListedProbe { name: P::NAME, about: P::ABOUT, codes: P::CODES },
            kind: TypeId::of::<P>(),
            observe: |context| Box::new(P::observe(context)),
            judge: |facts| Some(facts.get::<P>()?.judge(facts)),
        });
        self
    }

    pub(crate) fn own(&self) -> &[OwnProbe] {
        &self.0
    }

    pub(crate) fn probes(&self) -> impl Iterator<Item = ListedProbe> + Clone {
        let built_in =
            diagnose::ROWS.iter().map(|row| ListedProbe { name: row.name, about: row.about, codes: row.codes });
        built_in.chain(self.0.iter().map(|probe| probe.listed))
    }

    pub(crate) fn codes(&self) -> impl Iterator<Item = &'static Code> {
        self.probes().flat_map(|probe| probe.codes.iter().copied())
    }
}
