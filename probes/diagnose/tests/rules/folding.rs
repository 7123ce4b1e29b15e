//! Each root cause is named once, and none is lost.

use cudnn_doctor_diagnose::{fold, problems};
use model::convolution::ConvolutionResult;
use model::search::Defect;
use model::{Os, Snapshot};

use crate::snapshots::{HOME, breaks, cuda, healthy, missing, target};
use crate::{cudnn, gpu};

/// Each cause, followed by what was folded into it.
fn causes(snapshot: &Snapshot, waived: &[&str]) -> Vec<Vec<&'static str>> {
    let waived: Vec<String> = waived.iter().map(|code| code.to_string()).collect();
    let causes = fold(snapshot, problems(snapshot), &waived).into_iter();
    causes
        .map(|cause| [&cause.problem].into_iter().chain(&cause.folded).map(|problem| problem.code.id).collect())
        .collect()
}

#[test]
fn a_symptom_is_folded_into_its_cause_unless_that_is_waived() {
    let mut snapshot = healthy(Os::Linux);
    gpu::has_code(&mut snapshot, "sm_90");
    gpu::convolves(&mut snapshot, ConvolutionResult::Wrong);
    assert_eq!(causes(&snapshot, &[]), [["gpu-unsupported", "gpu-run-failed"]]);
    assert_eq!(causes(&snapshot, &["gpu-unsupported"]), [["gpu-unsupported"], ["gpu-run-failed"]]);
}

#[test]
fn a_fault_that_would_outlast_the_fix_stays() {
    let mut snapshot = healthy(Os::Linux);
    breaks(&mut snapshot, "ops", Defect::NotALibrary(0));
    cuda(&mut snapshot).errors.push(missing("libcublas.so.12"));
    assert_eq!(causes(&snapshot, &[]), [["cuda-library-missing"], ["cudnn-damaged"]]);
}

#[test]
fn a_mixture_is_put_down_to_the_copy_that_intrudes_on_both_systems() {
    for os in [Os::Linux, Os::Windows] {
        let mut snapshot = healthy(os);
        target(&mut snapshot).own_cudnn = Some(HOME.into());
        cudnn::borrow_a_part(&mut snapshot);
        assert_eq!(causes(&snapshot, &[]), [["cudnn-shadowed", "cudnn-mixed"]]);
    }
}

#[test]
fn one_fault_of_two_targets_is_one_problem() {
    let mut snapshot = healthy(Os::Linux);
    breaks(&mut snapshot, "ops", Defect::NotALibrary(0));
    snapshot.targets.push(model::target::Target { name: "other".into(), ..snapshot.targets[0].clone() });
    let causes = fold(&snapshot, problems(&snapshot), &[]);
    assert_eq!(causes.iter().map(|cause| &cause.problem.targets).collect::<Vec<_>>(), [&["app", "other"]]);
}
