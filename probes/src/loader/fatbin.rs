//! Which GPUs a library has code for, from the entry headers of its `.nv_fatbin` section.
//!
//! The section is a run of containers, with padding between them. All numbers are little-endian.
//! A container has a u32 magic at 0, a u16 header size at 6, and the u64 size of its entries at 8.
//! An entry has a u16 kind at 0, a u32 header size at 4, a u64 payload size at 8, a u32
//! architecture at 28, and u64 flags at 40.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use crate::Version;
use crate::driver::Capability;

const MAGIC: u64 = 0xBA55_ED50;
const HEADER: usize = 48;
/// An architecture with a smaller share of the best-served one's entries is a stray.
const STRAY_SHARE: usize = 20;
/// Jetson's GPUs, which run only machine code that was compiled for them.
const TEGRA: [Capability; 5] = [Capability::new(5, 3), Capability::new(6, 2), XAVIER, ORIN, Capability::new(10, 1)];
const XAVIER: Capability = Capability::new(7, 2);
const ORIN: Capability = Capability::new(8, 7);
const LONGEST_PADDING: u64 = 1 << 16;

/// How far beyond its own architecture a piece of code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suffix {
    /// Later revisions of the generation; as PTX, every later GPU.
    None,
    /// `a`: this architecture alone.
    Exact,
    /// `f`: later revisions of the generation, also as PTX.
    Family,
}

/// One compilation target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    fn numbered(ptx: bool, number: u32, suffix: Suffix) -> Self {
        Self { ptx, capability: Capability::new(number / 10, number % 10), suffix }
    }

    fn runs_on(self, gpu: Capability, cuda: Option<&Version>) -> bool {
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
fn is_before_13_2(cuda: &Version) -> bool {
    *cuda < Version::new(&[13, 2]).first(cuda.numbers().len())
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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuCode {
    entries: BTreeMap<Architecture, usize>,
    /// The CUDA release that compiled it, where that is known.
    cuda: Option<Version>,
}

impl FromIterator<Architecture> for GpuCode {
    fn from_iter<I: IntoIterator<Item = Architecture>>(architectures: I) -> Self {
        Self { entries: architectures.into_iter().map(|architecture| (architecture, 1)).collect(), cuda: None }
    }
}

fn field(header: &[u8], bytes: Range<usize>) -> u64 {
    header[bytes].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

impl GpuCode {
    /// Walks the section, as far as it makes sense.
    pub fn read(file: &mut (impl Read + Seek), section: Range<u64>) -> Self {
        let mut code = Self::default();
        let (mut position, mut container_end) = (section.start, section.start);
        let mut header = [0; HEADER];
        while position.saturating_add(HEADER as u64) <= section.end
            && file.seek(SeekFrom::Start(position)).and_then(|_| file.read_exact(&mut header)).is_ok()
        {
            let length = if position < container_end {
                code.count(&header);
                field(&header, 4..8)
                    .max(HEADER as u64)
                    .saturating_add(field(&header, 8..16))
                    .min(container_end - position)
            } else if field(&header, 0..4) == MAGIC {
                let header_size = field(&header, 6..8).max(16);
                container_end = position.saturating_add(header_size).saturating_add(field(&header, 8..16));
                header_size
            } else if position - container_end < LONGEST_PADDING {
                header.iter().position(|byte| *byte != 0).unwrap_or(HEADER).max(1) as u64
            } else {
                break;
            };
            position = position.saturating_add(length);
        }
        code
    }

    fn count(&mut self, header: &[u8]) {
        let suffix = match field(header, 40..48) {
            flags if flags & 0x10_0000 != 0 => Suffix::Exact,
            flags if flags & 0x20_0000 != 0 => Suffix::Family,
            _ => Suffix::None,
        };
        if let kind @ (1 | 2) = field(header, 0..2) {
            *self
                .entries
                .entry(Architecture::numbered(kind == 1, field(header, 28..32) as u32, suffix))
                .or_default() += 1;
        }
    }

    /// The architectures that it really serves. A few stray entries make no GPU supported.
    pub fn architectures(&self) -> impl Iterator<Item = Architecture> + '_ {
        let most = self.entries.values().copied().max().unwrap_or(0);
        self.entries
            .iter()
            .filter(move |(_, count)| **count * STRAY_SHARE >= most)
            .map(|(architecture, _)| *architecture)
    }

    /// The same code, known to be compiled by this CUDA release.
    pub fn built_with(&self, cuda: Option<Version>) -> Self {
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

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn code(names: &str) -> GpuCode {
        names.split(' ').map(|name| Architecture::parse(name).unwrap()).collect()
    }

    fn read(bytes: &[u8]) -> GpuCode {
        GpuCode::read(&mut Cursor::new(bytes), 0..bytes.len() as u64)
    }

    fn container(architectures: &[Architecture], payload: usize) -> Vec<u8> {
        let mut bytes = vec![0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
        bytes.extend(((64 + payload) as u64 * architectures.len() as u64).to_le_bytes());
        for architecture in architectures {
            let mut entry = vec![0; 64 + payload];
            (entry[0], entry[4], entry[8]) = (if architecture.ptx { 1 } else { 2 }, 64, payload as u8);
            entry[28] = (architecture.capability.major * 10 + architecture.capability.minor) as u8;
            entry[42] = [0, 0x10, 0x20][architecture.suffix as usize];
            bytes.extend(entry);
        }
        bytes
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

    #[test]
    fn one_stray_entry_supports_no_gpu() {
        let [usual, stray] = ["sm_75", "compute_52"].map(|name| Architecture::parse(name).unwrap());
        let found = read(&[container(&[usual; 100], 8), container(&[stray], 8)].concat());
        assert_eq!(found.support(Capability::new(6, 1), false), Support::None);
    }

    #[test]
    fn reads_generated_sections_and_survives_their_corruption() {
        let mut random = fastrand::Rng::with_seed(4);
        let all: Vec<Architecture> =
            code("sm_50 sm_86 sm_90a sm_100f compute_120 compute_120f").architectures().collect();
        for _ in 0..500 {
            let (mut bytes, mut expected) = (Vec::new(), GpuCode::default());
            for _ in 0..random.usize(1..5) {
                let chosen: Vec<Architecture> =
                    (0..random.usize(1..4)).map(|_| *random.choice(&all).unwrap()).collect();
                chosen.iter().for_each(|architecture| *expected.entries.entry(*architecture).or_default() += 1);
                bytes.extend(container(&chosen, random.usize(0..200)));
                bytes.resize(bytes.len() + random.usize(0..100), 0);
            }
            assert_eq!(read(&bytes), expected);
            for _ in 0..20 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            assert!(read(&bytes).entries.values().sum::<usize>() <= bytes.len());
        }
    }
}
