//! cuDNN's status codes, which were renumbered in 9.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CudnnStatus(pub u32);

impl CudnnStatus {
    pub const SUCCESS: Self = Self(0);
    pub const NOT_SUPPORTED: Self = Self(3000);

    pub fn is_version_mismatch(self) -> bool {
        matches!(self.0, 14 | 1002)
    }

    pub fn is_out_of_gpu_memory(self) -> bool {
        matches!(self.0, 2 | 4004)
    }

    /// Whether it is any of cuDNN 9's ways to say that a call is not supported.
    pub fn is_unsupported(self) -> bool {
        (3000..4000).contains(&self.0)
    }
}

impl fmt::Display for CudnnStatus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.0 {
            1 | 1001 => "NOT_INITIALIZED",
            14 | 1002 => "SUBLIBRARY_VERSION_MISMATCH",
            1008 => "SUBLIBRARY_LOADING_FAILED",
            3009 => "SUBLIBRARY_UNAVAILABLE",
            2 | 4003 | 4004 => "ALLOC_FAILED",
            3 | 2000 => "BAD_PARAM",
            9 | 3000 => "NOT_SUPPORTED",
            3005 => "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER",
            3006 => "NOT_SUPPORTED_INCOMPATIBLE_CUDART",
            6 | 3007 => "ARCH_MISMATCH",
            11 | 3008 => "RUNTIME_PREREQUISITE_MISSING",
            4 | 4000 | 4001 => "INTERNAL_ERROR",
            8 | 5000..=5003 => "EXECUTION_FAILED",
            other => return write!(out, "{other}"),
        };
        write!(out, "{} (CUDNN_STATUS_{name})", self.0)
    }
}
