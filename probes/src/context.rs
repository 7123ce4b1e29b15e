//! One run's shared state: probes observe side by side, and each is observed once.

use std::any::TypeId;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::progress::Progress;
use crate::registry::Observed;
use crate::system::System;
use crate::{Host, Options, Probe, Registry};

pub(crate) struct Observation {
    /// The facts, or the message of the panic that came instead.
    pub facts: Result<Observed, String>,
    pub duration: Duration,
}

/// What a probe observes through.
pub struct Context {
    /// The machine.
    pub host: Host,
    /// What the user asked for.
    pub options: Options,
    pub(crate) registry: Registry,
    pub(crate) progress: Arc<Progress>,
    observations: Vec<OnceLock<Observation>>,
    gpus_on_bus: OnceLock<u32>,
}

impl Context {
    pub(crate) fn new(registry: &Registry, options: Options, host: Host) -> Self {
        let observations = registry.probes().iter().map(|_| OnceLock::new()).collect();
        Self {
            host,
            options,
            registry: registry.clone(),
            progress: Arc::default(),
            observations,
            gpus_on_bus: OnceLock::new(),
        }
    }

    /// Another probe's facts, as soon as it has them. `None` when it is skipped or has crashed.
    /// Two probes must not need each other.
    pub fn need<P: Probe>(&self) -> Option<&P> {
        let index = self.index_of::<P>()?;
        if self.options.skips(P::NAME) && !P::ESSENTIAL {
            return None;
        }
        self.observe(index).facts.as_ref().ok()?.downcast_ref()
    }

    /// The operating system's facts, which every run has.
    pub fn system(&self) -> &System {
        self.need().expect("the system probe is always observed")
    }

    /// The limit for starting the driver. The GPUs are counted only once a call has become slow.
    pub(crate) fn driver_timeout(&self) -> Duration {
        let gpus = *self.gpus_on_bus.get_or_init(|| crate::driver::count_cards(&self.host));
        self.options.timeout.saturating_add(self.options.timeout_per_gpu * gpus)
    }

    pub(crate) fn observe(&self, index: usize) -> &Observation {
        self.observations[index].get_or_init(|| {
            let started = Instant::now();
            let facts = contain_panic(|| (self.registry.probes()[index].observe)(self));
            Observation { facts, duration: started.elapsed() }
        })
    }

    pub(crate) fn observation(&self, index: usize) -> Option<&Observation> {
        self.observations[index].get()
    }

    fn index_of<P: Probe>(&self) -> Option<usize> {
        self.registry.probes().iter().position(|probe| probe.kind == TypeId::of::<P>())
    }
}

/// What rules may read: everything that was observed, and no way to observe more.
pub struct Facts<'a>(pub(crate) &'a Context);

impl<'a> Facts<'a> {
    /// A probe's facts. `None` when it did not run or did not finish.
    pub fn get<P: Probe>(&self) -> Option<&'a P> {
        self.0.observation(self.0.index_of::<P>()?)?.facts.as_ref().ok()?.downcast_ref()
    }

    /// The operating system's facts, which every run has.
    pub fn system(&self) -> &'a System {
        self.get().expect("the system probe is always observed")
    }

    /// What the user asked for.
    pub fn options(&self) -> &'a Options {
        &self.0.options
    }
}

/// A bug in one probe must not silence the others.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let fixed = || panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
        panic.downcast_ref::<String>().cloned().or_else(fixed).unwrap_or_default()
    })
}
