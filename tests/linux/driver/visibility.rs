//! Which GPUs count.

use model::report::Severity;

use super::*;
use crate::stage::driver::{Card, H100, V100};

fn with_cards(cards: &[Card]) -> Machine {
    let machine = Machine::bare();
    machine.driver(RELEASE, cards);
    machine
}

fn of_each_gpu(machine: &Machine, field: &str) -> Value {
    facts(machine)["gpus"].as_array().unwrap().iter().map(|gpu| gpu[field].clone()).collect()
}

#[test]
fn a_valid_selection_is_followed_in_silence() {
    let mut machine = with_cards(&[V100, H100]);
    let cases = [
        ("1", json!(["9.0"])),
        ("1,0", json!(["9.0", "7.0"])),
        ("GPU-c0ffee01", json!(["9.0"])),
        ("0,-1,1", json!(["7.0"])),
    ];
    for (value, capabilities) in cases {
        assert_eq!(check(machine.set("CUDA_VISIBLE_DEVICES", value)).passes_quietly().findings, []);
        assert_eq!(of_each_gpu(&machine, "capability"), capabilities, "{value}");
    }
}

#[test]
fn every_way_to_hide_all_gpus_is_explained_and_cured() {
    let mut machine = with_cards(&[V100, H100]);
    let cases = [
        ("", "set and empty"),
        ("2", "numbered 0 to 1"),
        ("-1", "neither"),
        ("all", "neither"),
        ("0,0", "twice"),
        ("GPU-c0ffee", "several GPUs"),
        ("GPU-c0ffee07-0000", "does not have"),
        ("MIG-c0ffee00-0001", "MIG instance"),
    ];
    for (value, reason) in cases {
        let finding = cured(machine.set("CUDA_VISIBLE_DEVICES", value), "gpu-hidden");
        assert!(finding.evidence[0].contains(reason) && !format!("{finding:?}").contains("c0ffee"), "{finding:?}");
        assert_eq!(of_each_gpu(&machine, "capability"), json!(["9.0", "7.0"]));
    }
}

#[test]
fn a_hiding_variable_is_reported_beside_another_fault() {
    let mut machine = workstation_that(Start::Works, Start::Returns(999));
    assert_eq!(
        check(machine.set("CUDA_VISIBLE_DEVICES", "")).codes(Severity::Fail),
        ["gpu-hidden", "cuda-init-failed"]
    );
    check(machine.set("CUDA_VISIBLE_DEVICES", "0")).fails_with("cuda-init-failed");
}

#[test]
fn a_bad_entry_that_costs_a_gpu_is_a_warning() {
    let mut machine = with_cards(&[H100, H100]);
    check(machine.set("CUDA_VISIBLE_DEVICES", "0,1,2,3")).passes_quietly();
    let answer = check(machine.set("CUDA_VISIBLE_DEVICES", "0,5,1"));
    assert_eq!((answer.status, answer.codes(Severity::Warn)), (0, vec!["gpu-hidden".to_owned()]));
    assert_eq!(answer.finding("gpu-hidden").fix.unwrap().commands, ["export CUDA_VISIBLE_DEVICES=0,1"]);
}

#[test]
fn a_jobs_gpus_are_never_overridden() {
    for (variable, advice) in [("SLURM_JOB_ID", "--gpus=1"), ("KUBERNETES_SERVICE_HOST", "nvidia.com/gpu")] {
        let mut machine = workstation();
        check(machine.set(variable, "7").set("CUDA_VISIBLE_DEVICES", "0")).passes_quietly();
        let fix = fix(machine.set("CUDA_VISIBLE_DEVICES", "3"), "gpu-hidden", "CUDA_VISIBLE_DEVICES");
        assert!(fix.commands.is_empty() && fix.summary.contains(advice), "{fix:?}");
    }
}

#[test]
fn a_job_without_a_gpu_is_one_fault() {
    let mut machine = workstation_that(Start::Works, NO_DEVICE);
    machine.nvml(LIB, Start::Works, RELEASE, &[]);
    fix(machine.set("SLURM_JOB_ID", "7"), "gpu-hidden", "Slurm job was given no GPU");
    fix(machine.set("CUDA_VISIBLE_DEVICES", "NoDevFiles"), "gpu-hidden", "Slurm job was given no GPU");
}

#[test]
fn mig_needs_an_instance() {
    let mut machine = with_cards(&[Card { mig_instances: Some(0), ..H100 }]);
    assert_eq!(fix(&machine, "gpu-hidden", "MIG").commands, ["nvidia-smi -i 0 -mig 0"]);
    machine.driver(RELEASE, &[Card { mig_instances: Some(2), free_mib: 9, ..H100 }]);
    check(machine.set("CUDA_VISIBLE_DEVICES", "MIG-c0ffee00-0002")).passes_quietly();
    assert_eq!(of_each_gpu(&machine, "busy"), json!(["only 9 MiB of its memory is free"]));
}

#[test]
fn a_number_that_means_another_gpu_to_cuda_is_noted() {
    let mut machine = with_cards(&[V100, H100]);
    machine.libcuda(LIB, Start::Works, RELEASE, &[H100, V100]);
    assert_eq!(check(&machine).passes_quietly().findings, []);
    let answer = check(machine.set("CUDA_VISIBLE_DEVICES", "0"));
    answer.passes_quietly();
    assert_eq!(answer.finding("gpu-order").fix.unwrap().commands, ["export CUDA_DEVICE_ORDER=PCI_BUS_ID"]);
}

#[test]
fn a_misspelt_order_is_suspected_only_when_cuda_finds_no_gpu() {
    let mut machine = workstation();
    check(machine.set("CUDA_DEVICE_ORDER", "PCI_BUS")).passes_quietly();
    machine.libcuda(LIB, Start::Returns(101), RELEASE, &[RTX_4090]);
    // This stand-in fails whatever the order is, which the trial of the fix brings out.
    let answer = check(&machine);
    assert_eq!(answer.codes(model::report::Severity::Fail), ["gpu-hidden", "cuda-init-failed"]);
    assert_eq!(answer.finding("gpu-hidden").fix.unwrap().commands, ["export CUDA_DEVICE_ORDER=PCI_BUS_ID"]);
}

#[test]
fn a_full_or_closed_gpu_is_busy() {
    let exclusive = Card { compute_mode: 3, ..H100 };
    let cards = [
        Card { free_mib: 40_000, processes: 2, ..H100 },
        exclusive,
        Card { free_mib: 2000, ..H100 },
        Card { processes: 1, ..exclusive },
        Card { compute_mode: 2, ..H100 },
    ];
    // Only asking for a context tells whether an exclusive GPU is taken, or shared through MPS.
    let expected = json!([null, null, "only 2000 MiB of its memory is free", null, "its compute mode is Prohibited"]);
    assert_eq!(of_each_gpu(&with_cards(&cards), "busy"), expected);
}

#[test]
fn a_sound_variable_is_not_blamed_for_another_fault() {
    check(workstation_that(Start::Works, NO_DEVICE).set("CUDA_VISIBLE_DEVICES", "0")).fails_with("cuda-init-failed");
}

#[test]
fn without_nvml_a_foreign_uuid_is_found_by_trial() {
    let mut machine = workstation();
    remove_library(&machine, "libnvidia-ml");
    cured(machine.set("CUDA_VISIBLE_DEVICES", "GPU-c0ffee07"), "gpu-hidden");
}
