//! Where the doctor runs, which decides who owns the driver and so what a fix may touch.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    pub platform: Platform,
    pub container: Option<Container>,
    /// The batch system whose job this is.
    pub batch_system: Option<Scheduler>,
    /// Whether Slurm's commands are here, as on a cluster's login node.
    pub has_slurm: bool,
    /// Whether the driver came from NVIDIA's `.run` installer, which packages must not be laid over.
    pub has_runfile_driver: bool,
    /// Where WSL or Jetson keeps its own libcuda.
    pub own_folders: Vec<PathBuf>,
    pub wsl_distribution: Option<String>,
    pub user: Option<String>,
    /// `NVIDIA_DRIVER_CAPABILITIES`.
    pub capabilities: Option<String>,
    /// Whether `NVIDIA_VISIBLE_DEVICES` asks for the driver without any GPU.
    pub asked_for_no_gpu: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    /// The GPU is on the PCI bus, and this kernel drives it.
    #[default]
    Native,
    Wsl1,
    Wsl2,
    Jetson,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Container {
    Docker,
    Podman,
    Kubernetes,
    Apptainer,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scheduler {
    Slurm,
    #[serde(rename = "PBS")]
    Pbs,
    #[serde(rename = "LSF")]
    Lsf,
    Kubernetes,
}

impl fmt::Display for Scheduler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Slurm => "Slurm",
            Self::Pbs => "PBS",
            Self::Lsf => "LSF",
            Self::Kubernetes => "Kubernetes",
        })
    }
}

impl Surroundings {
    /// Whether the kernel module is this system's own to load, build and replace.
    pub fn owns_the_module(&self) -> bool {
        self.platform == Platform::Native && self.container.is_none()
    }

    /// Who chose this process's GPUs, if the user did not.
    pub fn scheduler(&self) -> Option<Scheduler> {
        self.batch_system.or((self.container == Some(Container::Kubernetes)).then_some(Scheduler::Kubernetes))
    }

    /// The value of `NVIDIA_DRIVER_CAPABILITIES`, if it is set and leaves CUDA out.
    pub fn capabilities_without_compute(&self) -> Option<&str> {
        let has_compute = |given: &str| given.split(',').any(|name| ["compute", "all"].contains(&name.trim()));
        self.capabilities.as_deref().filter(|given| !given.is_empty() && !has_compute(given))
    }
}
