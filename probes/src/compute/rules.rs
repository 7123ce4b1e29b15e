//! The rules of the `compute` probe.

use serde_json::json;

use super::Compute;
use crate::cudnn::{Cudnn, DRIVER_TOO_OLD, Supplier};
use crate::driver::{Driver, Gpu};
use crate::fix::{Change, Remedy};
use crate::loader::{GpuCode, Support};
use crate::programs::{Kind, Programs};
use crate::wording::{distinct, listed};
use crate::{Code, Facts, Finding, Outcome, Signature, Unchecked, Version};

static GPU_UNSUPPORTED: Code = Code {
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

static GPU_SLOW_START: Code = Code {
    id: "gpu-slow-start",
    title: "The GPU runs this code only after the driver has compiled it",
    explanation: "The files hold no machine code for this GPU, only PTX, a portable form that the driver compiles \
        at first use. That can take many minutes, and again at every start when the driver's cache is too small. \
        CUDA_FORCE_PTX_JIT=1 has the same effect on any GPU.",
    cure: "Install a build with code for the GPU. Until then, set CUDA_CACHE_MAXSIZE=4294967296 so that it is compiled once.",
    signatures: &[Signature::new(10, &["will be jit-compiled from PTX"])],
};

pub(super) const CODES: &[&Code] = &[&GPU_UNSUPPORTED, &GPU_SLOW_START];

/// The most that the driver accepts.
const LARGEST_CACHE: u64 = 4 << 30;

/// cuDNN or a program, as something that holds GPU code.
struct Holder {
    name: String,
    code: Vec<GpuCode>,
    cuda: Option<Version>,
    is_cudnn: bool,
}

pub(super) fn judge(compute: &Compute, facts: &Facts<'_>) -> Outcome {
    let Some(driver) = facts.get::<Driver>() else {
        return Outcome::unchecked(Unchecked::Skipped, "it needs the driver probe");
    };
    let Some(programs) = facts.get::<Programs>().filter(|_| !driver.gpus.is_empty()) else {
        let why = if facts.options().no_gpu {
            (Unchecked::Skipped, "no GPU was asked for")
        } else {
            (Unchecked::Blocked, "the driver must find a GPU first")
        };
        return Outcome::unchecked(why.0, why.1);
    };
    let (mut findings, mut details) = (Vec::new(), Vec::new());
    for index in 0..programs.targets.len() {
        let supplier = Supplier::new(facts, programs, index);
        let holders = holders(compute, &supplier);
        for gpu in distinct(driver.gpus.iter().map(|gpu| gpu.capability))
            .iter()
            .filter_map(|wanted| driver.gpus.iter().find(|gpu| gpu.capability == *wanted))
        {
            let support = |holder: &&Holder| holder.code.iter().map(|code| compute.support(code, gpu.capability)).min();
            // The program comes first: its other build brings a cuDNN to match.
            let worst = holders.iter().min_by_key(support).and_then(|holder| Some((holder, support(&holder)?)));
            let finding = match worst {
                Some((holder, Support::None)) => unsupported(compute, driver, &supplier, holder, gpu),
                Some((holder, Support::Ptx)) => through_ptx(compute, driver, &supplier, holder, gpu),
                _ => continue,
            };
            findings.push(finding.affecting(&supplier.target.name));
        }
        details.extend(holders.iter().map(|holder| format!("{} has code for {}", holder.name, covered(holder))));
    }
    let lacks_cudnn = |cudnn: &Cudnn| {
        programs
            .targets
            .iter()
            .zip(&cudnn.checks)
            .any(|(target, check)| target.needs.cudnn.is_some() && check.files.is_empty())
    };
    let outcome = match facts.get::<Cudnn>() {
        Some(cudnn) if lacks_cudnn(cudnn) || programs.targets.is_empty() => {
            Outcome::unchecked(Unchecked::Blocked, format!("cuDNN must be found first ({})", summary(&driver.gpus)))
        }
        None if details.is_empty() => {
            Outcome::unchecked(Unchecked::Skipped, format!("it needs the cudnn probe; {}", summary(&driver.gpus)))
        }
        _ => Outcome::checked(summary(&driver.gpus)),
    };
    let capabilities: Vec<String> = distinct(driver.gpus.iter().map(|gpu| gpu.capability.to_string()));
    Outcome { findings, details: distinct(details), facts: json!({ "capabilities": capabilities }), ..outcome }
}

fn summary(gpus: &[Gpu]) -> String {
    let model = |gpu: &Gpu| {
        let memory =
            gpu.memory.map(|bytes| format!(", {:.0} GiB", bytes as f64 / f64::from(1 << 30))).unwrap_or_default();
        format!("{}, capability {}{memory}", gpu.name, gpu.capability)
    };
    let line = |wanted: String| match gpus.iter().filter(|gpu| model(gpu) == wanted).collect::<Vec<_>>().as_slice() {
        [only] => format!("GPU {}: {wanted}", only.ordinal),
        several => format!("{} x {wanted}", several.len()),
    };
    distinct(gpus.iter().map(model)).into_iter().map(line).collect::<Vec<_>>().join("; ")
}

fn holders(compute: &Compute, supplier: &Supplier<'_>) -> Vec<Holder> {
    let target = supplier.target;
    let name = target
        .framework()
        .map_or_else(|| target.name.clone(), |installed| format!("{} {}", target.name, installed.version));
    let own = compute.of_program(target).map(|code| Holder {
        name,
        code: vec![code],
        cuda: target.needs.cuda.clone(),
        is_cudnn: false,
    });
    let cudnn = supplier.check().and_then(|check| {
        let name = format!("cuDNN {}", check.version()?);
        Some(Holder { name, code: compute.of_cudnn(check), cuda: check.cuda(), is_cudnn: true })
    });
    own.into_iter().chain(cudnn).filter(|holder| !holder.code.is_empty()).collect()
}

/// The capabilities for which all of its files have machine code.
fn covered(holder: &Holder) -> String {
    let mut listed_anywhere =
        distinct(holder.code.iter().flat_map(|code| code.architectures()).map(|architecture| architecture.capability));
    listed_anywhere
        .retain(|capability| holder.code.iter().all(|code| code.support(*capability, false) == Support::Native));
    listed_anywhere.sort();
    if listed_anywhere.is_empty() { "no capability in particular".to_owned() } else { listed(listed_anywhere) }
}

fn better_build(supplier: &Supplier<'_>, holder: &Holder, gpu: &Gpu) -> Remedy {
    let name = &supplier.target.name;
    let has_other_cuda =
        supplier.target.needs.cuda.as_ref().is_some_and(|cuda| !supplier.hardware.runs_cuda(cuda.major()));
    if holder.is_cudnn && !has_other_cuda {
        return supplier.new_cudnn();
    }
    let is_newer_than_code = holder
        .code
        .iter()
        .flat_map(|code| code.architectures())
        .any(|architecture| architecture.capability < gpu.capability);
    let own_build = || {
        Remedy::new(format!(
            "Build {name} for sm_{}{}, or use a build of it that has that code.",
            gpu.capability.major, gpu.capability.minor
        ))
    };
    let (Kind::Framework(installed), Some(environment)) = (&supplier.target.kind, &supplier.programs.environment)
    else {
        return own_build();
    };
    let upgrade = || {
        let (pip, wheel) = (
            environment.pip_for(installed.site())?,
            installed.wheels.first().filter(|_| is_newer_than_code && !installed.from_conda)?,
        );
        let remedy = Remedy::new(format!(
            "Upgrade {name}, and check again. If its newest release has no code for this GPU either, build it from source."
        ));
        Some(remedy.then(pip.install(&["--upgrade", &wheel.name])))
    };
    let has_variants = has_other_cuda || installed.framework.has_builds_by_gpu();
    supplier.other_framework_build().filter(|_| has_variants).or_else(upgrade).unwrap_or_else(own_build)
}

fn unset(name: &'static str) -> Remedy {
    Remedy::new(format!("Unset {name}.")).change(Change::Unset(name))
}

fn unsupported(compute: &Compute, driver: &Driver, supplier: &Supplier<'_>, holder: &Holder, gpu: &Gpu) -> Finding {
    let finding = |summary: String| GPU_UNSUPPORTED.fail(summary).about(format!("{} {}", holder.name, gpu.capability));
    if holder.code.iter().all(|code| code.support(gpu.capability, false) != Support::None) {
        let variable = if compute.forces_ptx { "CUDA_FORCE_PTX_JIT" } else { "CUDA_DISABLE_PTX_JIT" };
        return finding(format!("{variable} rules out all the code that {} has for the {}", holder.name, gpu.name))
            .remedy(unset(variable));
    }
    let runs_it =
        |other: &&Gpu| holder.code.iter().all(|code| compute.support(code, other.capability) != Support::None);
    finding(format!("{} has no code for the {} (capability {})", holder.name, gpu.name, gpu.capability))
        .because(format!("It has code for capability {}.", covered(holder)))
        .remedy(better_build(supplier, holder, gpu))
        .with_remedies(
            only_these(compute, driver.gpus.iter().filter(runs_it)).filter(|_| driver.working_libcuda.is_some()),
        )
}

/// Narrows the GPUs that are visible now, so that a job never gets one that it was not given.
fn only_these<'a>(compute: &Compute, gpus: impl Iterator<Item = &'a Gpu>) -> Option<Remedy> {
    let number = |gpu: &Gpu| match &compute.visible_devices {
        Some(list) => list.split(',').nth(gpu.ordinal as usize)?.trim().parse::<u32>().ok(),
        None => Some(gpu.ordinal),
    };
    let numbers: Vec<String> = gpus.map(|gpu| number(gpu).map(|number| number.to_string())).collect::<Option<_>>()?;
    let remedy = Remedy::new("Hide that GPU from CUDA, and use the others.")
        .change(Change::Set("CUDA_VISIBLE_DEVICES", numbers.join(",").into()));
    (!numbers.is_empty()).then_some(remedy)
}

fn through_ptx(compute: &Compute, driver: &Driver, supplier: &Supplier<'_>, holder: &Holder, gpu: &Gpu) -> Finding {
    let is_forced = holder.code.iter().all(|code| code.support(gpu.capability, false) == Support::Native);
    let remedy = if is_forced { unset("CUDA_FORCE_PTX_JIT") } else { better_build(supplier, holder, gpu) };
    // Unlike machine code, PTX needs a driver at least as new as the compiler that wrote it.
    if let Some((built, runs)) =
        holder.cuda.as_ref().zip(driver.cuda.as_ref()).filter(|(built, runs)| built.first(2) > **runs)
    {
        let summary = format!(
            "the {} needs {}'s PTX, which is for CUDA {}, and the driver compiles up to {runs}",
            gpu.name,
            holder.name,
            built.first(2)
        );
        return DRIVER_TOO_OLD.fail(summary).remedy(remedy);
    }
    let framework = supplier.target.framework().filter(|_| !holder.is_cudnn && !is_forced);
    if framework.is_some_and(|installed| installed.framework.ptx_fails_on(installed, gpu.capability)) {
        return GPU_UNSUPPORTED
            .fail(format!("{} has no code for the {} (capability {})", holder.name, gpu.name, gpu.capability))
            .because("It has only PTX for that GPU, which users report the driver refusing (CUDA_ERROR_INVALID_PTX).")
            .remedy(remedy);
    }
    let cause = if is_forced {
        "CUDA_FORCE_PTX_JIT is set.".to_owned()
    } else {
        format!("It has machine code for capability {}, and this GPU is {}.", covered(holder), gpu.capability)
    };
    let cache = Remedy::new("Let the driver keep what it compiles, so that only the first start is slow.")
        .change(Change::Set("CUDA_CACHE_MAXSIZE", LARGEST_CACHE.to_string().into()));
    // Such a framework has no other build, and is meant to run this way.
    if framework.is_some_and(|installed| installed.framework.ships_as_ptx()) {
        return GPU_SLOW_START
            .note(format!(
                "the first start of {} is slow, while the driver compiles it for the {}",
                holder.name, gpu.name
            ))
            .because(cause);
    }
    GPU_SLOW_START
        .warn(format!(
            "the driver must first compile {} for the {}, which can take many minutes",
            holder.name, gpu.name
        ))
        .because(cause)
        .remedy(if is_forced { remedy } else { remedy.into_advice() })
        .with_remedies(compute.cache_size.is_none_or(|size| size < LARGEST_CACHE).then_some(cache))
}
