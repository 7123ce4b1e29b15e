//! Look-ups in `data/driver.toml`. A healthy run needs none, so it is parsed on first use.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::gpu::Capability;
use crate::{CudaVersion, DriverVersion};

#[derive(Deserialize)]
struct Tables {
    branches: Vec<(u32, CudaVersion)>,
    generations: Vec<Generation>,
    cuda_errors: HashMap<String, String>,
    nvml_errors: HashMap<String, String>,
}

static TABLES: LazyLock<Tables> =
    LazyLock::new(|| toml::from_str(include_str!("../../data/driver.toml")).expect("the tests parse it too"));

/// GPUs that the same drivers serve.
#[derive(Debug, Deserialize)]
pub struct Generation {
    pub name: String,
    pub capability: Capability,
    pub first_branch: Option<u32>,
    pub last_branch: Option<u32>,
    /// Whether only the open kernel module drives it.
    #[serde(default)]
    pub open_only: bool,
    ids: Vec<(u16, u16)>,
}

impl Generation {
    pub fn of_pci_id(id: u16) -> Option<&'static Self> {
        TABLES.generations.iter().find(|generation| generation.ids.iter().any(|(from, to)| (*from..=*to).contains(&id)))
    }

    pub fn of_capability(capability: Capability) -> Option<&'static Self> {
        // Reversed, so that of two with one capability the first in the table wins.
        let earlier = TABLES.generations.iter().rev().filter(|generation| generation.capability <= capability);
        earlier.max_by_key(|generation| generation.capability)
    }
}

/// The newest CUDA that a driver runs. A driver newer than the table runs at least the table's last,
/// and there is no telling how much more.
pub fn cuda_of_driver(driver: &DriverVersion) -> Option<CudaVersion> {
    let next = TABLES.branches.iter().position(|(branch, _)| *branch > driver.major());
    match next {
        Some(0) => Some(CudaVersion::new(&[9, 2])),
        Some(next) => Some(TABLES.branches[next - 1].1.clone()),
        None => TABLES.branches.last().filter(|(branch, _)| *branch == driver.major()).map(|(_, cuda)| cuda.clone()),
    }
}

/// The first driver branch that runs a CUDA major.
pub fn first_branch_for(cuda_major: u32) -> Option<u32> {
    TABLES.branches.iter().find(|(_, cuda)| cuda.major() >= cuda_major).map(|(branch, _)| *branch)
}

/// A status of libcuda in words, such as `error 100 (no GPU was found)`.
pub fn cuda_error(status: u32) -> String {
    explained(status, &TABLES.cuda_errors, "cuda.h")
}

pub fn nvml_error(status: u32) -> String {
    explained(status, &TABLES.nvml_errors, "nvml.h")
}

fn explained(status: u32, meanings: &HashMap<String, String>, header: &str) -> String {
    match meanings.get(&status.to_string()) {
        Some(meaning) => format!("error {status} ({meaning})"),
        None => format!("error {status} (an unusual one: NVIDIA's {header} describes it)"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_newer_than_the_table_has_no_known_limit() {
        let cuda = |driver: &str| cuda_of_driver(&driver.parse().unwrap()).map(|cuda| cuda.to_string());
        assert_eq!(cuda("396.26").as_deref(), Some("9.2"));
        assert_eq!(cuda("535.261.03").as_deref(), Some("12.2"));
        assert_eq!(cuda("565.57.01").as_deref(), Some("12.6"));
        assert_eq!(cuda("615.71.09").as_deref(), Some("13.4"));
        assert_eq!(cuda("700"), None);
        assert_eq!([12, 13, 14].map(first_branch_for), [Some(525), Some(580), None]);
    }

    #[test]
    fn branches_ascend_and_no_pci_id_has_two_generations() {
        assert!(TABLES.branches.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
        let mut blocks: Vec<_> = TABLES.generations.iter().flat_map(|generation| &generation.ids).collect();
        blocks.sort();
        assert!(blocks.is_sorted_by(|a, b| a.0 <= a.1 && a.1 < b.0));
    }

    #[test]
    fn finds_a_generation_by_id_or_capability() {
        assert_eq!(Generation::of_pci_id(0x1eb8).unwrap().name, "Turing");
        assert!(Generation::of_pci_id(0x7000).is_none());
        let name = |major, minor| &Generation::of_capability(Capability::new(major, minor)).unwrap().name;
        assert_eq!([name(7, 2), name(9, 0), name(15, 0)], ["Volta", "Hopper", "Blackwell"]);
    }

    #[test]
    fn every_nvml_code_has_its_own_words_and_an_unknown_code_a_pointer() {
        assert!((1..=30).chain([999]).all(|status| !nvml_error(status).contains("nvml.h")));
        assert_eq!(cuda_error(4242), "error 4242 (an unusual one: NVIDIA's cuda.h describes it)");
    }
}
