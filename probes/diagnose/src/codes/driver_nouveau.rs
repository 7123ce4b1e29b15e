//! The open-source nouveau driver holds the GPU.

use model::driver::{Card, DriverCase};
use model::fault::DriverFault;
use model::{Code, Problem, Signature};

use crate::driver_evidence::driver_name;

pub static CODE: Code = Code {
    id: "driver-nouveau",
    title: "The open-source nouveau driver holds the GPU",
    explanation: "Linux comes with nouveau, which can drive the screen and has no CUDA. Only one module can hold a \
        card, and nouveau loads early from the boot image, so NVIDIA's module finds the card taken.",
    cure: "Blacklist nouveau, rebuild the boot image, and reboot.",
    signatures: &[
        Signature::new(10, &["Nouveau kernel driver is currently in use"]),
        Signature::new(7, &["NVIDIA probe routine was not called"]),
        Signature::new(3, &["couldn't communicate with the NVIDIA driver"]),
    ],
};

pub fn holding(seen: &DriverCase<'_>, card: &Card) -> Option<Problem> {
    let holder = card.holder.as_deref().filter(|holder| ["nouveau", "NovaCore", "nova_core"].contains(holder))?;
    let problem = CODE
        .failure(DriverFault::Nouveau, format!("the {} is held by {holder}, which has no CUDA", seen.card_name(card)));
    Some(problem.because(format!("That keeps {} from taking the card.", driver_name(seen.release()))))
}
