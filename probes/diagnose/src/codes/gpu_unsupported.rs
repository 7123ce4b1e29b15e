//! cuDNN or the program has no code for a visible GPU.

use model::fault::GpuFault;
use model::gpu_code::{JitSettings, Support};
use model::{Code, Problem, Signature};

use crate::gpu_support::Pairing;

pub static CODE: Code = Code {
    id: "gpu-unsupported",
    title: "cuDNN or the program has no code for a visible GPU",
    explanation: "GPU code is compiled for each generation of GPU, named by its compute capability. New releases \
        drop old generations: cuDNN 9.11 and CUDA 13 dropped everything below 7.5. Old releases do not know \
        new ones. The doctor reads the list from the files themselves. The driver's \"CUDA Version\" says \
        nothing about this.",
    cure: "Install a build that has code for the GPU: below capability 7.5, cuDNN 9.10.2 for CUDA 12. A card that \
        only drives the display can be hidden with CUDA_VISIBLE_DEVICES.",
    signatures: &[
        Signature::new(10, &["no kernel image is available"]),
        Signature::new(9, &["device kernel image is invalid"]),
        Signature::new(10, &["is not compatible with the current PyTorch"]),
        Signature::new(9, &["sm_", "is not compatible"]),
        Signature::new(9, &["CUDNN_STATUS_ARCH_MISMATCH"]),
        Signature::new(9, &["CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH"]),
    ],
};

/// The GPU runs none of the holder's code.
pub fn no_code(pairing: &Pairing<'_>) -> Problem {
    if pairing.natural_support() == Support::None {
        return lacking(pairing).because(format!("It has code for capability {}.", pairing.holder.covered()));
    }
    let is_forced = JitSettings::read(&pairing.case.snapshot.variables).forces_ptx;
    let variable = if is_forced { JitSettings::FORCE } else { JitSettings::DISABLE };
    CODE.failure(
        GpuFault::RuledOutBy(variable),
        format!("{variable} rules out all the code that {} has for the {}", pairing.holder.name, pairing.gpu.name),
    )
}

/// The GPU would run only PTX that is known not to work on it.
pub fn ptx_fails(pairing: &Pairing<'_>) -> Option<Problem> {
    let installed = pairing.framework()?;
    let (generation, fixed_in) = installed.about().ptx_fails?;
    let is_affected = pairing.gpu.capability.major == generation && installed.release()? < fixed_in.parse().ok()?;
    (is_affected && pairing.natural_support() == Support::Ptx).then(|| {
        lacking(pairing)
            .because("It has only PTX for that GPU, which users report the driver refusing (CUDA_ERROR_INVALID_PTX).")
    })
}

fn lacking(pairing: &Pairing<'_>) -> Problem {
    let Pairing { holder, gpu, .. } = pairing;
    CODE.failure(
        pairing.lack_of_code(),
        format!("{} has no code for the {} (capability {})", holder.name, gpu.name, gpu.capability),
    )
}
