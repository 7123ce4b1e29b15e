//! What came of running a convolution on the GPUs.

use serde::{Deserialize, Serialize};

use crate::child::ChildRun;
use crate::gpu::Gpu;

/// The convolutions that were run, or why none was.
pub type Convolutions = Result<Vec<Convolution>, NotRun>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NotRun {
    DriverDoesNotWork,
    CudnnDoesNotLoad,
    CudaLibraryMissing,
    NoCodeForGpu,
    /// A library would come from the current folder.
    CurrentFolder,
    NoTargetHasCudnn,
}

/// One convolution, with one cuDNN on one GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Convolution {
    /// The targets that get this cuDNN.
    pub targets: Vec<String>,
    pub gpu: Gpu,
    /// Whether cuDNN has only the engines that it compiles at run time.
    pub is_jit_only: bool,
    pub result: ConvolutionResult,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ConvolutionResult {
    /// It equals the CPU's.
    #[default]
    Right,
    Wrong,
    /// A call did not succeed.
    Refused(Refusal),
    /// The worker crashed, hung or did not start.
    Interrupted(ChildRun),
    /// The GPU was left alone, for this reason.
    Busy(String),
    /// The driver would compile cuDNN first, for longer than any deadline.
    WouldCompile,
}

/// A call that did not succeed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusal {
    /// The function.
    pub call: String,
    /// What it returned. `None` when it could not be called.
    pub status: Option<u32>,
    /// The library's own explanation.
    pub message: String,
}
