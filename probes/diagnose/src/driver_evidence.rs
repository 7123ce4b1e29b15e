//! Sentences about the driver that several rules give as evidence.

use model::DriverVersion;
use model::driver::DriverCase;

/// What the two libraries said.
pub fn answers(seen: &DriverCase<'_>) -> Vec<String> {
    let cuda = seen.cuda_error().map(|status| format!("CUDA does not start: {status}."));
    cuda.into_iter().chain(answer_of_nvml(seen)).collect()
}

pub fn answer_of_nvml(seen: &DriverCase<'_>) -> Option<String> {
    match (seen.nvml_error(), seen.nvml.reply.status) {
        (Some(status), _) => Some(format!("NVML, which nvidia-smi uses, fails with {status}.")),
        (None, Some(_)) if !seen.nvml.has_gpus() => Some("NVML, which nvidia-smi uses, finds no GPU.".to_owned()),
        _ => seen.nvml.interruption().map(|interruption| format!("In a child process, {interruption}.")),
    }
}

/// The libcuda that is there and of no use.
pub fn refused_libcuda(seen: &DriverCase<'_>) -> Option<String> {
    seen.cuda.search.refused().map(|(candidate, defect)| format!("{} {defect}.", candidate.path.display()))
}

/// Such as `driver 570.133.07`.
pub fn driver_name(release: Option<DriverVersion>) -> String {
    release.map_or_else(|| "the driver".to_owned(), |release| format!("driver {release}"))
}
