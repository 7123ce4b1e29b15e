//! The GPUs that programs see, from the best source that answers: CUDA, NVML, or the PCI bus.

use std::cmp::Reverse;

use super::observed::Observed;
use super::reply::Device;
use super::visible::{self, Selection};
use super::{Capability, Gpu};

const PROHIBITED: u32 = 2;
/// A CUDA context and a cuDNN handle take a few hundred MiB.
const LEAST_FREE_MEMORY: u64 = 512 << 20;
/// With less than this part free, the GPU's owner may need the rest at any moment.
const LEAST_FREE_PART: u64 = 20;

impl Observed {
    /// Every GPU, visible or not, in the bus's order, which is also NVML's.
    pub fn all_gpus(&self) -> Vec<Device> {
        if !self.nvml.reply.devices.is_empty() {
            return self.nvml.reply.devices.clone();
        }
        let device = |card: &super::linux::Card| Device {
            name: Some(self.card_name(card)),
            capability: card.generation().map(|generation| generation.capability),
            ..Device::default()
        };
        self.kernel.cards.iter().map(device).collect()
    }

    /// What `CUDA_VISIBLE_DEVICES` selects, if it is set.
    pub fn selection(&self) -> Option<Selection> {
        Some(visible::select(self.visible_devices.as_ref()?, &self.all_gpus()))
    }

    pub fn orders_by_bus(&self) -> bool {
        self.device_order.as_deref() == Some("PCI_BUS_ID")
    }

    pub fn visible_gpus(&self) -> Vec<Gpu> {
        let devices = if self.works() { self.cuda.reply.devices.clone() } else { self.likely_visible() };
        let gpu = |(device, ordinal): (&Device, u32)| {
            Some(Gpu {
                ordinal,
                name: device.name.clone().unwrap_or_else(|| "NVIDIA GPU".to_owned()),
                capability: device.capability?,
                memory: device.memory,
                busy: busy(device, self.as_nvml_knows(device)),
            })
        };
        devices.iter().zip(0..).filter_map(gpu).collect()
    }

    /// The GPUs that programs will see once CUDA starts.
    fn likely_visible(&self) -> Vec<Device> {
        let mut gpus = self.all_gpus();
        if !self.orders_by_bus() {
            // CUDA puts the fastest first, which is usually the newest.
            gpus.sort_by_key(|gpu| Reverse(gpu.capability));
        }
        match self.visible_devices.as_ref().map(|value| visible::select(value, &gpus).chosen) {
            Some(chosen) if !chosen.is_empty() => chosen.into_iter().map(|index| gpus[index].clone()).collect(),
            _ => gpus,
        }
    }

    fn as_nvml_knows(&self, device: &Device) -> Option<&Device> {
        let whole = || self.nvml.sound_devices();
        let mut known = whole().chain(whole().flat_map(|gpu| gpu.instances.iter().flatten()));
        known.find(|known| known.uuid.is_some() && known.uuid == device.uuid)
    }
}

fn busy(device: &Device, in_nvml: Option<&Device>) -> Option<String> {
    let mode = device.compute_mode.or_else(|| in_nvml?.compute_mode).unwrap_or(0);
    if mode == PROHIBITED {
        return Some("its compute mode is Prohibited".to_owned());
    }
    // In exclusive mode, only asking for a context tells whether MPS shares the GPU or another process has it.
    let state = in_nvml?;
    let free = state.free_memory?;
    let least = LEAST_FREE_MEMORY.max(state.memory? / LEAST_FREE_PART);
    (free < least).then(|| format!("only {} MiB of its memory is free", free >> 20))
}

/// Stand-ins for the GPUs of `--assume-gpu`.
pub(super) fn assumed(capabilities: &[Capability]) -> Vec<Gpu> {
    let gpu = |(&capability, ordinal): (&Capability, u32)| Gpu {
        ordinal,
        name: format!("an assumed {capability} GPU"),
        capability,
        memory: None,
        busy: None,
    };
    capabilities.iter().zip(0..).map(gpu).collect()
}
