//! Which GPUs a library has code for.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::CudaVersion;
use crate::gpu::Capability;

/// An architecture with a smaller share of the best-served one's entries is a stray.
const STRAY_SHARE: usize = 20;

/// Jetson's GPUs, which run only machine code that was compiled for them.
const TEGRA: [Capability; 5] = [Capability::new(5, 3), Capability::new(6, 2), XAVIER, ORIN, Capability::new(10, 1)];

const XAVIER: Capability = Capability::new(7, 2);

const ORIN: Capability = Capability::new(8, 7);

/// How far beyond its own architecture a piece of code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Suffix {
    /// Later revisions of the generation; as PTX, every later GPU.
    None,
    /// `a`: this architecture alone.
    Exact,
    /// `f`: later revisions of the generation, also as PTX.
    Family,
}

/// One compilation target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Architecture {
    /// Whether it is PTX, which the driver must compile, as opposed to machine code.
    pub ptx: bool,
    /// The GPU that it was compiled for.
    pub capability: Capability,
    /// See [`Suffix`].
    pub suffix: Suffix,
}

impl Architecture {
    /// Reads `sm_90a` or `compute_120`.
    pub fn parse(name: &str) -> Option<Self> {
        let (kind, rest) = name.split_once('_').filter(|(kind, _)| ["sm", "compute"].contains(kind))?;
        let (number, suffix) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(number), _) => (number, Suffix::Exact),
            (_, Some(number)) => (number, Suffix::Family),
            _ => (rest, Suffix::None),
        };
        Some(Self::numbered(kind == "compute", number.parse().ok()?, suffix))
    }

    /// The architecture of a number such as 86.
    pub fn numbered(ptx: bool, number: u32, suffix: Suffix) -> Self {
        Self { ptx, capability: Capability::new(number / 10, number % 10), suffix }
    }

    fn runs_on(self, gpu: Capability, cuda: Option<&CudaVersion>) -> bool {
        // From CUDA 13.2, code for servers runs on these two. An unknown release raises no alarm.
        let is_unified = [XAVIER, ORIN].contains(&gpu) && cuda.is_none_or(|cuda| !is_before_13_2(cuda));
        match self.suffix {
            Suffix::None if !self.ptx && TEGRA.contains(&gpu) && !is_unified => gpu == self.capability,
            Suffix::Exact => gpu == self.capability,
            Suffix::None if self.ptx => gpu >= self.capability,
            Suffix::None | Suffix::Family => gpu.major == self.capability.major && gpu >= self.capability,
        }
    }
}

/// A bare `13` may be any minor.
fn is_before_13_2(cuda: &CudaVersion) -> bool {
    *cuda < CudaVersion::new(&[13, 2]).first(cuda.numbers().len())
}

impl fmt::Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Exact => "a",
            Suffix::Family => "f",
        };
        write!(
            out,
            "{}_{}{}{suffix}",
            if self.ptx { "compute" } else { "sm" },
            self.capability.major,
            self.capability.minor
        )
    }
}

/// How a GPU can run some code, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    /// Not at all.
    None,
    /// Once the driver has compiled it from PTX.
    Ptx,
    /// As it is.
    Native,
}

/// The architectures in one file, each with its number of entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuCode {
    entries: Vec<(Architecture, usize)>,
    /// The CUDA release that compiled it, where that is known.
    cuda: Option<CudaVersion>,
}

impl FromIterator<Architecture> for GpuCode {
    fn from_iter<I: IntoIterator<Item = Architecture>>(architectures: I) -> Self {
        let mut counts: BTreeMap<Architecture, usize> = BTreeMap::new();
        architectures.into_iter().for_each(|architecture| *counts.entry(architecture).or_default() += 1);
        Self { entries: counts.into_iter().collect(), cuda: None }
    }
}

impl GpuCode {
    /// The architectures that it really serves. A few stray entries make no GPU supported.
    pub fn architectures(&self) -> impl Iterator<Item = Architecture> + '_ {
        let most = self.entries.iter().map(|(_, count)| *count).max().unwrap_or(0);
        self.entries
            .iter()
            .filter(move |(_, count)| *count * STRAY_SHARE >= most)
            .map(|(architecture, _)| *architecture)
    }

    /// The same code, known to be compiled by this CUDA release.
    pub fn built_with(&self, cuda: Option<CudaVersion>) -> Self {
        Self { entries: self.entries.clone(), cuda }
    }

    /// Whether the file holds no GPU code, and so rules out no GPU.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How `gpu` can run it. With `ptx_only`, machine code is ignored, as `CUDA_FORCE_PTX_JIT` does.
    pub fn support(&self, gpu: Capability, ptx_only: bool) -> Support {
        let usable =
            self.architectures().filter(|code| code.runs_on(gpu, self.cuda.as_ref()) && (code.ptx || !ptx_only));
        usable.map(|code| if code.ptx { Support::Ptx } else { Support::Native }).max().unwrap_or(Support::None)
    }
}

/// The variables that make the driver ignore one kind of code.
#[derive(Clone, Copy, Debug)]
pub struct JitSettings {
    /// `CUDA_FORCE_PTX_JIT`: the driver ignores machine code.
    pub forces_ptx: bool,
    /// `CUDA_DISABLE_PTX_JIT`: the driver ignores PTX.
    pub forbids_ptx: bool,
}

impl JitSettings {
    pub const FORCE: &str = "CUDA_FORCE_PTX_JIT";
    pub const DISABLE: &str = "CUDA_DISABLE_PTX_JIT";
    pub const UNSET: Self = Self { forces_ptx: false, forbids_ptx: false };

    pub fn read(variables: &BTreeMap<String, String>) -> Self {
        let is_on = |name| variables.get(name).is_some_and(|value| value.trim() == "1");
        Self { forces_ptx: is_on(Self::FORCE), forbids_ptx: is_on(Self::DISABLE) }
    }

    /// How a GPU runs these files together: as well as it runs the worst. `None` when there are none.
    pub fn support(self, files: &[GpuCode], gpu: Capability) -> Option<Support> {
        let of_file = |code: &GpuCode| match code.support(gpu, self.forces_ptx) {
            Support::Ptx if self.forbids_ptx => Support::None,
            support => support,
        };
        files.iter().map(of_file).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(names: &str) -> GpuCode {
        names.split(' ').map(|name| Architecture::parse(name).unwrap()).collect()
    }

    #[test]
    fn applies_the_cubin_ptx_and_suffix_rules() {
        for (names, gpu, expected) in [
            ("sm_80", "8.9", Support::Native),
            ("sm_86", "8.0", Support::None),
            ("sm_86", "9.0", Support::None),
            ("sm_86 compute_86", "12.0", Support::Ptx),
            ("compute_90", "8.9", Support::None),
            ("sm_90a", "9.0", Support::Native),
            ("sm_100a compute_100a", "10.3", Support::None),
            ("sm_100f", "10.3", Support::Native),
            ("compute_120f", "12.1", Support::Ptx),
            ("compute_120f", "13.0", Support::None),
        ] {
            assert_eq!(code(names).support(gpu.parse().unwrap(), false), expected, "{names} on {gpu}");
        }
        assert_eq!(code("sm_80 compute_90").support(Capability::new(8, 0), true), Support::None);
    }

    #[test]
    fn code_for_servers_runs_on_a_jetson_only_from_cuda_13_2() {
        for (names, cuda, gpu, expected) in [
            ("sm_80 sm_86", "12.6", "8.7", Support::None),
            ("sm_80 compute_80", "12.6", "8.7", Support::Ptx),
            ("sm_87", "12.6", "8.7", Support::Native),
            ("sm_80", "13.0", "8.7", Support::None),
            ("sm_80", "13.2", "8.7", Support::Native),
            ("sm_80", "13", "8.7", Support::Native),
            ("sm_60", "10.2", "6.2", Support::None),
            ("sm_100", "12.8", "10.1", Support::None),
        ] {
            let code = code(names).built_with(cuda.parse().ok());
            assert_eq!(code.support(gpu.parse().unwrap(), false), expected, "{names} of {cuda} on {gpu}");
        }
    }
}
