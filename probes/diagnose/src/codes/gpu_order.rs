//! CUDA numbers the GPUs differently from nvidia-smi.

use model::driver::{DriverCase, visible};
use model::fault::DriverFault;
use model::{Code, Problem};

pub static CODE: Code = Code {
    id: "gpu-order",
    title: "CUDA numbers the GPUs differently from nvidia-smi",
    explanation: "nvidia-smi numbers GPUs by their place on the bus, and CUDA puts the fastest first. On a machine \
        with several models, a number in CUDA_VISIBLE_DEVICES can therefore select another GPU than the one that \
        nvidia-smi shows under it.",
    cure: "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or select GPUs by UUID.",
    signatures: &[],
};

pub fn rule(seen: &DriverCase<'_>) -> Option<Problem> {
    let by_number = seen.visible_devices.as_deref().is_some_and(|value| !visible::is_uuid(value.trim()));
    if !by_number || seen.orders_by_bus() || seen.surroundings.scheduler().is_some() {
        return None;
    }
    let (number, got, in_nvml) =
        seen.selection()?.chosen.into_iter().zip(&seen.cuda.reply.devices).find_map(|(number, got)| {
            let in_nvml = seen.nvml.reply.devices.get(number).filter(|gpu| gpu.instances.is_none())?;
            // The two libraries can name one GPU differently, as on a Jetson.
            let is_another = seen.nvml.reply.devices.iter().any(|gpu| gpu.name == got.name) && got.name != in_nvml.name;
            is_another.then_some((number, got.name.as_ref()?, in_nvml.name.as_ref()?))
        })?;
    Some(CODE.remark(
        DriverFault::OtherDeviceOrder,
        format!("to CUDA, GPU {number} is the {got}; to nvidia-smi it is the {in_nvml}"),
    ))
}
