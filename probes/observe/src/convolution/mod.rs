//! Runs one tiny convolution on one GPU of each model, and checks it against the CPU.

mod example;

use std::path::Path;

use machine::children::WirePath;
use model::convolution::{Convolution, ConvolutionResult, Convolutions, NotRun};
use model::cudnn::CudnnUse;
use model::gpu::Gpu;
use model::gpu_code::{JitSettings, Support};
use model::toolkit::CudaUse;
use model::wording::distinct;

use crate::observer::Observer;
use crate::programs::Simulated;
use crate::worker::convolution::ConvolutionJob;
use crate::worker::load::Opening;
use crate::{cudnn, system, worker};

/// A convolution that is yet to be run.
struct Pending<'a> {
    convolution: Convolution,
    opening: Opening,
    target: &'a Simulated,
}

pub fn observe(observer: &Observer) -> Result<Convolutions, String> {
    if observer.request.no_gpu || observer.request.no_convolution {
        return Ok(Ok(Vec::new()));
    }
    let (programs, driver, cudnn) = (observer.programs()?, observer.driver()?, observer.cudnn()?);
    let ((_, cuda), code) = (observer.toolkits()?, observer.gpu_code()?);
    let Some(libcuda) = &driver.working_libcuda else { return Ok(Err(NotRun::DriverDoesNotWork)) };
    let settings = JitSettings::read(&system::reported_variables(&observer.host));
    let mut pending: Vec<Pending<'_>> = Vec::new();
    for (index, target) in programs.targets.iter().enumerate().filter(|(_, target)| target.needs.front_name.is_some()) {
        let opening = match opening(target, &cudnn.uses[index], &cuda[index]) {
            Ok(opening) => opening,
            Err(why) => return Ok(Err(why)),
        };
        for gpu in one_of_each_model(&driver.gpus) {
            if let Some(same) =
                pending.iter_mut().find(|other| other.convolution.gpu == *gpu && other.opening == opening)
            {
                same.convolution.targets.push(target.name.clone());
                continue;
            }
            let result = match settings.support(&code[index].cudnn, gpu.capability) {
                Some(Support::None) => return Ok(Err(NotRun::NoCodeForGpu)),
                Some(Support::Ptx) => ConvolutionResult::WouldCompile,
                _ => gpu.busy.clone().map_or(ConvolutionResult::Right, ConvolutionResult::Busy),
            };
            let convolution = Convolution {
                targets: vec![target.name.clone()],
                gpu: gpu.clone(),
                is_jit_only: target.prediction.is_jit_only,
                result,
            };
            pending.push(Pending { convolution, opening: opening.clone(), target });
        }
    }
    if pending.is_empty() {
        return Ok(Err(NotRun::NoTargetHasCudnn));
    }
    // One after another, so that two never compete for one GPU.
    Ok(Ok(pending.into_iter().map(|pending| run(observer, libcuda, pending)).collect()))
}

/// What a worker must open to have the target's cuDNN and CUDA libraries.
fn opening(target: &Simulated, cudnn: &CudnnUse, cuda: &CudaUse) -> Result<Opening, NotRun> {
    if target.relative_file.is_some() {
        return Err(NotRun::CurrentFolder);
    }
    match target.predicted.opening(&target.process) {
        Some(_) if !cudnn.loads() => Err(NotRun::CudnnDoesNotLoad),
        None => Err(NotRun::CudnnDoesNotLoad),
        Some(_) if !cuda.errors.is_empty() => Err(NotRun::CudaLibraryMissing),
        Some(_) if cuda.uses_current_folder => Err(NotRun::CurrentFolder),
        Some(mut opening) => {
            opening.preloads.extend(cuda.for_cudnn.iter().map(WirePath::from));
            Ok(opening)
        }
    }
}

fn run(observer: &Observer, libcuda: &Path, Pending { convolution, opening, target }: Pending<'_>) -> Convolution {
    if matches!(convolution.result, ConvolutionResult::WouldCompile | ConvolutionResult::Busy(_)) {
        return convolution;
    }
    let (image, filters, output) = example::tensors();
    let job = ConvolutionJob {
        libcuda: libcuda.into(),
        opening,
        ordinal: convolution.gpu.ordinal.cast_signed(),
        image,
        filters,
        output,
    };
    let (mut events, run) = worker::run(observer, &cudnn::worker_host(target), &job);
    let result = match events.pop() {
        Some(Ok(bits)) if bits.iter().map(|bits| f32::from_bits(*bits)).eq(example::expected()) => {
            ConvolutionResult::Right
        }
        Some(Ok(_)) => ConvolutionResult::Wrong,
        Some(Err(refusal)) if !run.is_inconclusive() => ConvolutionResult::Refused(refusal),
        _ => ConvolutionResult::Interrupted(run),
    };
    Convolution { result, ..convolution }
}

/// Of each model, a GPU that is free where there is one.
fn one_of_each_model(gpus: &[Gpu]) -> Vec<&Gpu> {
    let models = distinct(gpus.iter().map(|gpu| &gpu.name));
    models
        .into_iter()
        .filter_map(|model| gpus.iter().filter(|gpu| gpu.name == *model).min_by_key(|gpu| gpu.busy.is_some()))
        .collect()
}
