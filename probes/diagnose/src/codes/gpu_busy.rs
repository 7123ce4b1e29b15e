//! The GPU is too full, or in exclusive use.

use model::convolution::{Convolution, ConvolutionResult, Refusal};
use model::cudnn::CudnnStatus;
use model::driver::CudaStatus;
use model::fault::GpuFault;
use model::{Code, Problem, Signature};

use super::gpu_run_failed;

pub static CODE: Code = Code {
    id: "gpu-busy",
    title: "The GPU is too full, or in exclusive use",
    explanation: "cuDNN needs a few hundred megabytes of GPU memory to start. When another program holds nearly \
        all of it, or holds the GPU in exclusive mode, cuDNN reports that it cannot create its handle. \
        TensorFlow and JAX take most of the memory as they start.",
    cure: "Wait for the other program, or use another GPU. To make room beside TensorFlow set \
        TF_FORCE_GPU_ALLOW_GROWTH=true, and beside JAX set XLA_PYTHON_CLIENT_PREALLOCATE=false.",
    signatures: &[
        Signature::new(8, &["Could not create cudnn handle"]),
        Signature::new(8, &["CUDNN_STATUS_ALLOC_FAILED"]),
        Signature::new(8, &["busy or unavailable"]),
        Signature::new(4, &["CUDNN_STATUS_NOT_INITIALIZED"]),
    ],
};

pub fn rule(Convolution { gpu, result, .. }: &Convolution) -> Option<Problem> {
    let reason = match result {
        ConvolutionResult::Busy(reason) => reason.clone(),
        ConvolutionResult::Refused(refusal) if is_lack_of_room(refusal) => gpu_run_failed::refusal_in_words(refusal),
        _ => return None,
    };
    Some(
        CODE.warning(GpuFault::Busy, format!("no convolution was run on GPU {} ({}): {reason}", gpu.ordinal, gpu.name)),
    )
}

pub fn is_lack_of_room(refusal: &Refusal) -> bool {
    refusal.status.is_some_and(|status| {
        matches!(CudaStatus(status), CudaStatus::OUT_OF_MEMORY | CudaStatus::DEVICE_UNAVAILABLE)
            || CudnnStatus(status).is_out_of_gpu_memory()
    })
}
