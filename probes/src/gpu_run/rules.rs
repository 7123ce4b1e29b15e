//! The rules of the `gpu-run` probe.

use super::{GpuRun, Result, Trial, problem};
use crate::cudnn::{Supplier, parts};
use crate::driver::KERNEL_LOG;
use crate::fix::Remedy;
use crate::known_error::known_error;
use crate::programs::Programs;
use crate::report::Need;
use crate::wording::{distinct, listed};
use crate::worker::convolution::Refusal;
use crate::worker::{Ending, Run, Step};
use crate::{Code, Facts, Finding, Outcome, Signature, Unchecked};

static GPU_RUN_FAILED: Code = Code {
    id: "gpu-run-failed",
    title: "Everything loads, and a convolution on the GPU fails",
    explanation: "The doctor created a cuDNN handle and ran one tiny convolution. A call failed, crashed or \
        hung, or the result differed from the CPU's. No other check explains it, so the likely causes are the \
        state of the driver, or the GPU itself.",
    cure: "Restart the machine. If it fails again, look for Xid errors in the kernel's log, which point to \
        the hardware, and then reinstall cuDNN and the driver.",
    signatures: &[
        Signature::new(4, &["CUDNN_STATUS_EXECUTION_FAILED"]),
        Signature::new(3, &["CUDNN_STATUS_INTERNAL_ERROR"]),
        Signature::new(2, &["CUDNN_STATUS_NOT_INITIALIZED"]),
    ],
};

static GPU_BUSY: Code = Code {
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

pub(super) const CODES: &[&Code] = &[&GPU_RUN_FAILED, &GPU_BUSY];

type ConvolutionRun = Run<std::result::Result<Vec<u32>, Refusal>>;

pub(super) fn is_right(run: &ConvolutionRun) -> bool {
    matches!(run.events.last(), Some(Ok(bits)) if bits.iter().map(|bits| f32::from_bits(*bits)).eq(problem::expected()))
}

/// The driver has just started for another worker, so a second start that runs out of time is only slow.
fn is_inconclusive(run: &ConvolutionRun) -> bool {
    let is_slow_driver =
        matches!(run.ending, Ending::TimedOut(_)) && run.last_step.as_ref().is_some_and(Step::starts_driver);
    run.is_inconclusive() || is_slow_driver
}

/// Without its precompiled engines, cuDNN makes a handle and refuses the older calls that follow.
fn has_only_graph_api(trial: &Trial, run: &ConvolutionRun) -> bool {
    let is_unsupported =
        |refusal: &Refusal| refusal.call != "cudnnCreate" && matches!(refusal.status, Some(3000..4000));
    trial.is_jit_only && matches!(run.events.last(), Some(Err(refusal)) if is_unsupported(refusal))
}

pub(super) fn judge(gpu_run: &GpuRun, facts: &Facts<'_>) -> Outcome {
    let trials = match &gpu_run.0 {
        Ok(trials) => trials,
        Err((why, reason)) => return Outcome::unchecked(*why, *reason),
    };
    let runs = || {
        trials.iter().filter_map(|trial| if let Result::Ran(run) = &trial.result { Some((trial, run)) } else { None })
    };
    let right = distinct(runs().filter(|(_, run)| is_right(run)).map(|(trial, _)| &trial.gpu.name));
    let would_compile = trials.iter().any(|trial| matches!(trial.result, Result::WouldCompile));
    let outcome = match runs().find(|(_, run)| is_inconclusive(run)).and_then(|(_, run)| run.mishap()) {
        Some(mishap) => Outcome::unchecked(Unchecked::Unknown, mishap),
        None if !right.is_empty() => {
            Outcome::checked(format!("a convolution gave the right result on the {}", listed(right)))
        }
        None if runs().any(|(trial, run)| has_only_graph_api(trial, run)) => Outcome::unchecked(
            Unchecked::Skipped,
            "cuDNN starts on the GPU; it has only the graph API, which this check does not use",
        ),
        None if would_compile => {
            Outcome::unchecked(Unchecked::Skipped, "the driver would first compile cuDNN for many minutes")
        }
        None => Outcome::unchecked(Unchecked::Skipped, "the GPU is busy"),
    };
    let finding = |trial: &Trial| Some(trial.targets.iter().fold(of_trial(trial, facts)?, Finding::affecting));
    Outcome { findings: trials.iter().filter_map(finding).collect(), ..outcome }
}

fn of_trial(trial: &Trial, facts: &Facts<'_>) -> Option<Finding> {
    let run = match &trial.result {
        Result::Busy(reason) => return Some(busy(trial, reason)),
        Result::Ran(run) if !is_right(run) && !is_inconclusive(run) && !has_only_graph_api(trial, run) => run,
        _ => return None,
    };
    let (what, said) = match run.events.last() {
        Some(Ok(_)) => ("a convolution gave a wrong result".to_owned(), None),
        Some(Err(refusal)) if is_lack_of_room(refusal) => return Some(busy(trial, &refused(refusal))),
        Some(Err(refusal)) => (refused(refusal), known_error(&refusal.message)),
        None => (run.mishap()?, known_error(&run.output)),
    };
    let restart = Remedy::new("Restart the machine, which resets the driver.").note(KERNEL_LOG).needing(Need::Reboot);
    let supplier = Supplier::new(facts, facts.get::<Programs>()?, trial.first_target);
    let finding = GPU_RUN_FAILED.fail(format!("{what} on the {}", trial.gpu.name));
    let finding = finding
        .because("cuDNN loads whole, and the driver starts and finds the GPU.")
        .with_evidence(said.map(|message| format!("The library says: {message}")));
    Some(finding.remedy(restart).with_remedies(supplier.current().map(|install| supplier.repairing(install))))
}

fn is_lack_of_room(refusal: &Refusal) -> bool {
    // CUDA's "out of memory" and "device unavailable", and cuDNN's failed allocations.
    matches!(refusal.status, Some(2 | 46 | 4004))
}

fn refused(refusal: &Refusal) -> String {
    match refusal.status {
        Some(status) if refusal.call.starts_with("cudnn") => {
            format!("{} returned {}", refusal.call, parts::status_name(status))
        }
        Some(status) => format!("{} returned {}", refusal.call, crate::driver::cuda_error(status)),
        None => format!("{} was not possible", refusal.call),
    }
}

fn busy(trial: &Trial, reason: &str) -> Finding {
    GPU_BUSY.warn(format!("no convolution was run on GPU {} ({}): {reason}", trial.gpu.ordinal, trial.gpu.name)).remedy(
        Remedy::new("Check again when the programs that hold the GPU have ended.").note("`nvidia-smi` lists them."),
    )
}
