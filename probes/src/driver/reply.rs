//! What a worker learns from libcuda or NVML. It is sent again as it grows, so a crash loses nothing.

use serde::{Deserialize, Serialize};

use super::Capability;
use crate::Version;
use crate::worker::WirePath;

/// One library's answers so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The loader's message, when it refused the library.
    pub load_error: Option<String>,
    /// The file that was loaded.
    pub file: Option<WirePath>,
    /// What its start-up call, or else counting the GPUs, returned.
    pub status: Option<u32>,
    /// The driver's release. Only NVML knows it.
    pub version: Option<Version>,
    /// The newest CUDA that it runs.
    pub cuda: Option<Version>,
    /// In the library's own order.
    pub devices: Vec<Device>,
}

/// One GPU, or one MIG instance. Old drivers and WSL leave many questions unanswered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Device {
    /// What the library returned instead of the device.
    pub error: Option<u32>,
    pub name: Option<String>,
    /// Lower case, with dashes and without `GPU-` or `MIG-`. For matching only: never reported.
    pub uuid: Option<String>,
    pub capability: Option<Capability>,
    /// In bytes.
    pub memory: Option<u64>,
    /// In bytes.
    pub free_memory: Option<u64>,
    /// In the numbering that CUDA and NVML share.
    pub compute_mode: Option<u32>,

    /// Its MIG instances, when MIG is on.
    pub instances: Option<Vec<Device>>,
}
