//! Which GPUs a library has code for, from the entry headers of its `.nv_fatbin` section.
//!
//! The section is a run of containers, with padding between them. All numbers are little-endian.
//! A container has a u32 magic at 0, a u16 header size at 6, and the u64 size of its entries at 8.
//! An entry has a u16 kind at 0, a u32 header size at 4, a u64 payload size at 8, a u32
//! architecture at 28, and u64 flags at 40.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use model::gpu_code::{Architecture, GpuCode, Suffix};

const MAGIC: u64 = 0xBA55_ED50;

const HEADER: usize = 48;

const LONGEST_PADDING: u64 = 1 << 16;

fn field(header: &[u8], bytes: Range<usize>) -> u64 {
    header[bytes].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

/// Walks the section, as far as it makes sense.
pub fn read_gpu_code(file: &mut (impl Read + Seek), section: Range<u64>) -> GpuCode {
    let mut code = Vec::new();
    let (mut position, mut container_end) = (section.start, section.start);
    let mut header = [0; HEADER];
    while position.saturating_add(HEADER as u64) <= section.end
        && file.seek(SeekFrom::Start(position)).and_then(|_| file.read_exact(&mut header)).is_ok()
    {
        let length = if position < container_end {
            code.extend(architecture(&header));
            field(&header, 4..8).max(HEADER as u64).saturating_add(field(&header, 8..16)).min(container_end - position)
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
    code.into_iter().collect()
}

fn architecture(header: &[u8]) -> Option<Architecture> {
    let suffix = match field(header, 40..48) {
        flags if flags & 0x10_0000 != 0 => Suffix::Exact,
        flags if flags & 0x20_0000 != 0 => Suffix::Family,
        _ => Suffix::None,
    };
    let kind @ (1 | 2) = field(header, 0..2) else { return None };
    Some(Architecture::numbered(kind == 1, field(header, 28..32) as u32, suffix))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use model::gpu::Capability;
    use model::gpu_code::Support;

    use super::*;

    fn code(names: &str) -> GpuCode {
        names.split(' ').map(|name| Architecture::parse(name).unwrap()).collect()
    }

    fn read(bytes: &[u8]) -> GpuCode {
        read_gpu_code(&mut Cursor::new(bytes), 0..bytes.len() as u64)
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
            let (mut bytes, mut expected) = (Vec::new(), Vec::new());
            for _ in 0..random.usize(1..5) {
                let chosen: Vec<Architecture> =
                    (0..random.usize(1..4)).map(|_| *random.choice(&all).unwrap()).collect();
                expected.extend(&chosen);
                bytes.extend(container(&chosen, random.usize(0..200)));
                bytes.resize(bytes.len() + random.usize(0..100), 0);
            }
            assert_eq!(read(&bytes), expected.into_iter().collect());
            for _ in 0..20 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            assert!(read(&bytes).architectures().count() <= bytes.len() / HEADER);
        }
    }
}
