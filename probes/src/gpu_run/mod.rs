//! The `gpu-run` probe: one tiny convolution on one GPU of each model, checked against the CPU.

mod problem;
mod rules;

use crate::compute::Compute;
use crate::cudnn::{Cudnn, worker_host};
use crate::driver::{Driver, Gpu};
use crate::loader::Support;
use crate::programs::{Programs, Target};
use crate::toolkit::Toolkit;
use crate::worker::convolution::{Convolution, Refusal};
use crate::worker::load::Opening;
use crate::worker::{self, Run, WirePath};
use crate::{Code, Context, Facts, Outcome, Probe, Unchecked};

/// What came of one convolution.
#[derive(Clone, Debug)]
enum Result {
    Ran(Run<std::result::Result<Vec<u32>, Refusal>>),
    /// Left alone, for this reason.
    Busy(String),
    /// The driver would compile cuDNN first, for longer than any deadline.
    WouldCompile,
}

#[derive(Debug)]
struct Trial {
    /// The first of the targets that get this cuDNN, by index.
    first_target: usize,
    targets: Vec<String>,
    gpu: Gpu,
    /// Whether cuDNN has only the engines that it compiles at run time.
    is_jit_only: bool,
    result: Result,
}

/// The convolutions that were run.
#[derive(Debug)]
pub struct GpuRun(std::result::Result<Vec<Trial>, (Unchecked, &'static str)>);

impl GpuRun {
    /// Whether a target's cuDNN computed the right result on every model of GPU.
    pub fn succeeded_for(&self, target: &str) -> bool {
        let mut trials =
            self.0.iter().flatten().filter(|trial| trial.targets.iter().any(|name| name == target)).peekable();
        trials.peek().is_some() && trials.all(|trial| matches!(&trial.result, Result::Ran(run) if rules::is_right(run)))
    }
}

impl Probe for GpuRun {
    const NAME: &'static str = "gpu-run";
    const ABOUT: &'static str = "a tiny convolution on one GPU of each model, checked against the CPU";
    const CODES: &'static [&'static Code] = rules::CODES;

    fn observe(context: &Context) -> Self {
        Self(trials(context))
    }

    fn judge(&self, facts: &Facts<'_>) -> Outcome {
        rules::judge(self, facts)
    }
}

fn trials(context: &Context) -> std::result::Result<Vec<Trial>, (Unchecked, &'static str)> {
    if context.options.no_gpu {
        return Err((Unchecked::Skipped, "no GPU was asked for"));
    }
    let needed = (context.need::<Programs>(), context.need::<Driver>(), context.need::<Cudnn>());
    let (Some(programs), Some(driver), Some(cudnn)) = needed else {
        return Err((Unchecked::Skipped, "it needs the driver and cudnn probes"));
    };
    let libcuda = driver.working_libcuda.as_ref().ok_or((Unchecked::Blocked, "the driver must work first"))?;
    let (toolkit, compute) = (context.need::<Toolkit>(), context.need::<Compute>());

    let mut planned: Vec<(Trial, Option<(Opening, &Target)>)> = Vec::new();
    for (index, (target, check)) in programs.targets.iter().zip(&cudnn.checks).enumerate() {
        if target.needs.front_name.is_none() {
            continue;
        }
        if target.relative_file.is_some() {
            return Err((Unchecked::Skipped, "the doctor loads nothing from the current folder"));
        }
        let mut opening = target
            .cudnn
            .opening(&target.process)
            .filter(|_| check.is_whole())
            .ok_or((Unchecked::Blocked, "cuDNN must load first"))?;
        if let Some(libraries) = toolkit.and_then(|toolkit| toolkit.libraries.get(index)) {
            if !libraries.faults.is_empty() {
                return Err((Unchecked::Blocked, "the CUDA libraries must be found first"));
            }
            if libraries.uses_current_folder {
                return Err((Unchecked::Skipped, "the doctor loads nothing from the current folder"));
            }
            opening.preloads.extend(libraries.for_cudnn.iter().map(WirePath::from));
        }
        for gpu in one_of_each_model(&driver.gpus) {
            let same = |(trial, job): &&mut (Trial, Option<(Opening, &Target)>)| {
                trial.gpu == *gpu && job.as_ref().is_some_and(|(other, _)| *other == opening)
            };
            if let Some((trial, _)) = planned.iter_mut().find(same) {
                trial.targets.push(target.name.clone());
                continue;
            }
            let left_alone = match (compute.and_then(|compute| compute.cudnn_support(check, gpu.capability)), &gpu.busy)
            {
                (Some(Support::None), _) => return Err((Unchecked::Blocked, "cuDNN must have code for the GPU first")),
                (Some(Support::Ptx), _) => Some(Result::WouldCompile),
                (_, busy) => busy.clone().map(Result::Busy),
            };
            let job = left_alone.is_none().then(|| (opening.clone(), target));
            let trial = Trial {
                first_target: index,
                targets: vec![target.name.clone()],
                gpu: gpu.clone(),
                is_jit_only: target.cudnn.is_jit_only,
                result: left_alone.unwrap_or(Result::WouldCompile),
            };
            planned.push((trial, job));
        }
    }
    if planned.is_empty() {
        return Err((Unchecked::Skipped, "no target has a cuDNN to run"));
    }
    // One after another, so that two trials never compete for one GPU.
    let run = |(mut trial, job): (Trial, Option<(Opening, &Target)>)| {
        if let Some((opening, target)) = job {
            let (image, filters, output) = problem::tensors();
            let job = Convolution {
                libcuda: libcuda.into(),
                opening,
                ordinal: trial.gpu.ordinal.cast_signed(),
                image,
                filters,
                output,
            };
            trial.result = Result::Ran(worker::run(context, &worker_host(target), &job));
        }
        trial
    };
    Ok(planned.into_iter().map(run).collect())
}

/// Of each model, a GPU that is free where there is one.
fn one_of_each_model(gpus: &[Gpu]) -> Vec<&Gpu> {
    let models = crate::wording::distinct(gpus.iter().map(|gpu| &gpu.name));
    models
        .into_iter()
        .filter_map(|model| gpus.iter().filter(|gpu| gpu.name == *model).min_by_key(|gpu| gpu.busy.is_some()))
        .collect()
}
