//! What a user's own probe observes through, and what its rules may read.

use std::any::{Any, TypeId};
use std::sync::Arc;

use machine::Host;
use model::Snapshot;
use model::driver::Driver;
use observe::{Observer, Part};

use super::registry::OwnProbe;
use super::{Probe, Registry};

/// What a probe observes through.
pub struct Context {
    /// The machine's files and variables.
    pub host: Host,
    pub(crate) observer: Arc<Observer>,
    /// Each of the user's probes, with its facts.
    pub(crate) own: Vec<(OwnProbe, Part<Box<dyn Any + Send + Sync>>)>,
}

/// Facts that a probe can ask for: the [`Driver`]'s, or another [`Probe`]'s.
pub trait Observed: Sized {
    #[doc(hidden)]
    fn wait_for(context: &Context) -> Option<&Self>;

    #[doc(hidden)]
    fn among<'a>(facts: &Facts<'a>) -> Option<&'a Self>;
}

impl Observed for Driver {
    fn wait_for(context: &Context) -> Option<&Self> {
        context.observer.driver().ok()
    }

    fn among<'a>(facts: &Facts<'a>) -> Option<&'a Self> {
        facts.snapshot.driver.seen()
    }
}

impl<P: Probe> Observed for P {
    fn wait_for(context: &Context) -> Option<&Self> {
        context.observe(context.index_of::<P>()?).ok()?.downcast_ref()
    }

    fn among<'a>(facts: &Facts<'a>) -> Option<&'a Self> {
        facts.context.own[facts.context.index_of::<P>()?].1.so_far().ok()?.downcast_ref()
    }
}

impl Context {
    pub(crate) fn new(registry: &Registry, host: Host, observer: Arc<Observer>) -> Self {
        Self { host, observer, own: registry.own().iter().map(|probe| (*probe, Part::default())).collect() }
    }

    /// Other facts, as soon as they have been observed. `None` when that failed. Two probes must not need each other.
    pub fn need<T: Observed>(&self) -> Option<&T> {
        T::wait_for(self)
    }

    pub(crate) fn observe(&self, index: usize) -> Result<&(dyn Any + Send + Sync), String> {
        let (probe, part) = &self.own[index];
        part.get(|| Ok((probe.observe)(self))).map(|facts| &**facts)
    }

    fn index_of<P: Probe>(&self) -> Option<usize> {
        self.own.iter().position(|(probe, _)| probe.kind == TypeId::of::<P>())
    }
}

/// What rules may read: everything that was observed, and no way to observe more.
pub struct Facts<'a> {
    pub(crate) context: &'a Context,
    pub(crate) snapshot: &'a Snapshot,
}

impl<'a> Facts<'a> {
    /// Other facts. `None` when they were not observed.
    pub fn get<T: Observed>(&self) -> Option<&'a T> {
        T::among(self)
    }

    /// All that the doctor itself has seen. Its shape may change in any release.
    pub fn snapshot(&self) -> &'a Snapshot {
        self.snapshot
    }
}
