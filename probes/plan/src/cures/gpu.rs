//! Cures for what is wrong between the code and a GPU.

use model::driver::visible::VISIBLE_DEVICES;
use model::fault::GpuFault;
use model::gpu::{Capability, Gpu};
use model::plan::{Change, Plan};
use model::report::Need;
use model::target::Installed;
use model::{Case, Snapshot};

use crate::installers::pip;
use crate::supply::framework;
use crate::{driver, steps, supply};

/// The most that the driver accepts.
const LARGEST_CACHE: u64 = 4 << 30;

pub fn cures(case: &Case<'_>, fault: &GpuFault, fails: bool) -> Vec<Plan> {
    match fault {
        GpuFault::NoCode { gpu, is_cudnn, is_gpu_newer, has_ptx, usable_gpus } => {
            let meanwhile =
                if *has_ptx && !fails { larger_cache(case.snapshot) } else { using_only(case.snapshot, usable_gpus) };
            [better_build(case, gpu, *is_cudnn, *is_gpu_newer)].into_iter().chain(meanwhile).collect()
        }
        GpuFault::RuledOutBy(variable) => vec![steps::unset(variable)],
        GpuFault::ConvolutionFails => {
            let restart = Plan::new("Restart the machine, which resets the driver.")
                .note(driver::kernel_log(case.os))
                .needing(Need::Reboot);
            [restart].into_iter().chain(case.current_copy().map(|copy| supply::cudnn::repairing(case, copy))).collect()
        }
        GpuFault::Busy => vec![
            Plan::new("Check again when the programs that hold the GPU have ended.").note("`nvidia-smi` lists them."),
        ],
    }
}

fn better_build(case: &Case<'_>, gpu: &Gpu, is_cudnn: bool, is_gpu_newer: bool) -> Plan {
    let has_other_cuda = case.cuda_major().is_some_and(|cuda| !case.hardware.runs_cuda(cuda));
    if is_cudnn && !has_other_cuda {
        return supply::cudnn::suitable(case);
    }
    let of_framework = |installed: &Installed| {
        let variant =
            if has_other_cuda || installed.about().has_builds_by_gpu { framework::for_target(case) } else { None };
        variant.or_else(|| if is_gpu_newer && !installed.from_conda { upgrading(case, installed) } else { None })
    };
    let Capability { major, minor } = gpu.capability;
    case.target.framework.as_ref().and_then(of_framework).unwrap_or_else(|| {
        Plan::new(format!("Build {} for sm_{major}{minor}, or use a build of it that has that code.", case.target.name))
    })
}

fn upgrading(case: &Case<'_>, installed: &Installed) -> Option<Plan> {
    let plan = Plan::new(format!(
        "Upgrade {}, and check again. If its newest release has no code for this GPU either, build it from source.",
        installed.name
    ));
    Some(plan.then(pip::upgrade(&supply::pip_of(case)?, &[&installed.wheels.first()?.name])))
}

fn larger_cache(snapshot: &Snapshot) -> Option<Plan> {
    let size = snapshot.variable("CUDA_CACHE_MAXSIZE").and_then(|size| size.trim().parse::<u64>().ok());
    let plan = Plan::new("Let the driver keep what it compiles, so that only the first start is slow.")
        .change(Change::Set("CUDA_CACHE_MAXSIZE", LARGEST_CACHE.to_string().into()));
    size.is_none_or(|size| size < LARGEST_CACHE).then_some(plan)
}

/// Narrows the GPUs that are visible now, so that a job never gets one that it was not given.
fn using_only(snapshot: &Snapshot, ordinals: &[u32]) -> Option<Plan> {
    let number = |ordinal: &u32| match snapshot.variable(VISIBLE_DEVICES) {
        Some(list) => list.split(',').nth(*ordinal as usize)?.trim().parse::<u32>().ok(),
        None => Some(*ordinal),
    };
    let numbers: Vec<String> =
        ordinals.iter().map(|ordinal| Some(number(ordinal)?.to_string())).collect::<Option<_>>()?;
    (!numbers.is_empty()).then(|| {
        Plan::new("Hide that GPU from CUDA, and use the others.")
            .change(Change::Set(VISIBLE_DEVICES, numbers.join(",").into()))
    })
}
