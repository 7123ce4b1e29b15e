//! The `driver` probe: the kernel module, NVML and libcuda, each checked against the others.

mod finder;
mod gpu;
mod install;
mod inventory;
mod library;
mod linux;
mod observed;
pub(crate) mod reply;
mod rules;
mod summary;
mod tables;
mod visible;
mod windows;

use std::path::PathBuf;

use crate::fix::Remedy;
use crate::system::System;
use crate::{Code, Context, Facts, Options, Outcome, Probe, Unchecked, Version};
pub use gpu::{Capability, Gpu};
pub use library::{LIBCUDA, NVML};
use observed::Observed;
pub use rules::KERNEL_LOG;
pub use tables::cuda_error;

/// The NVIDIA driver and its GPUs.
#[derive(Debug, Default)]
pub struct Driver {
    /// The GPUs that programs see, in CUDA's order. When CUDA does not start: those they would see.
    pub gpus: Vec<Gpu>,
    /// The driver's release, such as 570.133.07.
    pub version: Option<Version>,
    /// The newest CUDA that it runs.
    pub cuda: Option<Version>,
    /// The libcuda that started CUDA and found a GPU. `None` when CUDA does not work.
    pub working_libcuda: Option<PathBuf>,
    /// `None` under `--no-gpu`.
    seen: Option<Observed>,
}

impl Driver {
    /// How to get a driver that runs this CUDA major, where this machine can have one.
    pub fn upgrade(&self, system: &System, cuda_major: u32) -> Option<Remedy> {
        install::upgrade(self.seen.as_ref(), system, &self.gpus, cuda_major)
    }

    fn assumed(options: &Options) -> Self {
        Self {
            gpus: inventory::assumed(&options.assume_gpus),
            version: options.assume_driver.clone(),
            cuda: options.assume_driver.as_ref().and_then(tables::cuda_of_driver),
            ..Self::default()
        }
    }
}

/// How many of NVIDIA's cards the PCI bus has.
pub(crate) fn count_cards(host: &crate::Host) -> u32 {
    let cards = if cfg!(windows) { windows::cards(host) } else { linux::Card::on_the_bus(host) };
    cards.nvidia.len() as u32
}

impl Probe for Driver {
    const NAME: &'static str = "driver";
    const ABOUT: &'static str = "the kernel module, NVML and libcuda, each against the others";
    const CODES: &'static [&'static Code] = rules::CODES;

    fn observe(context: &Context) -> Self {
        if context.options.no_gpu {
            return Self::assumed(&context.options);
        }
        let seen = Observed::read(context);
        Self {
            gpus: seen.visible_gpus(),
            version: seen.release(),
            cuda: seen.newest_cuda(),
            working_libcuda: seen.cuda.path.clone().filter(|_| seen.works()),
            seen: Some(seen),
        }
    }

    fn judge(&self, _: &Facts<'_>) -> Outcome {
        let facts = summary::facts(self);
        let Some(seen) = &self.seen else {
            return Outcome { facts, ..Outcome::unchecked(Unchecked::Skipped, summary::skipped(self)) };
        };
        let outcome = match seen.cuda.run.as_ref().filter(|run| run.is_inconclusive()).and_then(|run| run.mishap()) {
            Some(mishap) => Outcome::unchecked(Unchecked::Unknown, mishap),
            None => Outcome { findings: rules::apply(seen), ..Outcome::checked(summary::headline(self, seen)) },
        };
        Outcome { facts, details: summary::details(seen), ..outcome }
    }
}
