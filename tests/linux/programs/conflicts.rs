//! Wheels that overwrite each other.

use model::report::Severity;

use super::frameworks::onnxruntime_gpu;
use super::torch;
use crate::stage::cudnn::{CUDNN_9_10, CUDNN_9_20_CU13, library};
use crate::stage::python::{PIP, SITE, WHEEL};
use crate::stage::{Machine, commands};

fn onnxruntime_cpu(machine: &Machine) {
    machine.wheel("onnxruntime-1.22.0", &[], &[("onnxruntime/capi/state.so".to_owned(), library("state.so", &[]))]);
    machine.write(format!("{SITE}/onnxruntime/__init__.py"), "def preload_dlls(): ...");
}

#[test]
fn the_cuda_13_wheel_over_torchs_is_one_fault_and_the_reverse_only_a_risk() {
    let machine = torch();
    machine.cudnn_wheel(CUDNN_9_20_CU13);
    let wheel = "nvidia-cudnn-cu12==9.10.2.21";
    assert_eq!(
        commands(&machine.check(&[]).fails_with("package-conflict")),
        [crate::stage::python::swap(wheel, "nvidia-cudnn-cu13", "--force-reinstall --no-deps ", wheel)]
    );
    machine.cudnn_wheel(CUDNN_9_10);
    let answer = machine.check(&[]);
    assert_eq!((answer.status, answer.codes(Severity::Warn)), (0, vec!["package-conflict".to_owned()]));
    assert_eq!(commands(&answer.finding("package-conflict")), [""; 0]);
}

#[test]
fn a_wheel_that_pip_lists_and_whose_files_are_gone_is_reinstalled_by_force() {
    for (folder, code, wheel) in [
        (WHEEL, "cudnn-incomplete", "cudnn-cu12==9.10.2.21"),
        (&format!("{SITE}/nvidia/cublas"), "cuda-library-missing", "cublas-cu12==12.8.4"),
    ] {
        let machine = torch();
        machine.remove(folder);
        let answer = machine.check(&[]);
        assert_eq!(
            commands(&answer.fails_with(code)),
            [format!("{PIP} install --force-reinstall --no-deps nvidia-{wheel}")]
        );
        assert_eq!(answer.report().findings.len(), 1);
    }
}

#[test]
fn a_changed_file_that_still_works_is_a_warning() {
    let machine = torch();
    machine.copy(&CUDNN_9_10.file("libcudnn_heuristic", &[]), format!("{WHEEL}/libcudnn_heuristic.so.9"));
    let answer = machine.check(&[]);
    assert_eq!((answer.status, answer.codes(Severity::Warn)), (0, vec!["package-altered".to_owned()]));
}

#[test]
fn a_cpu_onnxruntime_that_came_along_is_nobodys_fault() {
    let machine = torch();
    onnxruntime_cpu(&machine);
    machine.check(&[]).passes_quietly();
    machine.check(&["--framework", "onnxruntime"]).fails_with("framework-cpu-only");
}

#[test]
fn overwriting_the_gpu_onnxruntime_does_not_hide_what_else_it_lacks() {
    let machine = torch();
    onnxruntime_gpu(&machine, "");
    onnxruntime_cpu(&machine);
    let answer = machine.check(&[]);
    assert_eq!(answer.codes(Severity::Fail), ["cuda-library-missing", "package-conflict"]);
    assert_eq!(commands(&answer.finding("cuda-library-missing")), [format!("{PIP} install nvidia-curand-cu12")]);
    assert_eq!(answer.finding("package-conflict").summary, "onnxruntime has overwritten onnxruntime-gpu");
}

#[test]
fn without_a_framework_the_wheel_whose_cublas_is_there_is_kept() {
    let machine = super::wheels();
    machine.driver("580.95.05", &[crate::stage::driver::RTX_4090]);
    machine.cudnn_wheel(CUDNN_9_20_CU13);
    let finding = machine.check(&[]).fails_with("package-conflict");
    assert_eq!(finding.summary, "nvidia-cudnn-cu13 has overwritten nvidia-cudnn-cu12");
}

#[test]
fn a_framework_whose_module_went_with_its_rival_is_reinstalled_by_force() {
    let machine = torch();
    onnxruntime_gpu(&machine, "");
    machine.cuda_wheel("curand", &["libcurand.so.10"]);
    machine.remove(&format!("{SITE}/onnxruntime/__init__.py"));
    assert_eq!(
        commands(&machine.check(&[]).finding("package-conflict")),
        [format!("{PIP} install --force-reinstall --no-deps onnxruntime-gpu==1.22.0")]
    );
    machine.remove(&format!("{SITE}/torch"));
    machine.check(&["--framework", "torch"]).fails_with("package-altered");
}
