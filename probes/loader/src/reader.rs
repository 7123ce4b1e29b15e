//! Reads a binary in small scattered pieces, with few system calls.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use object::ReadCache;

/// Holds a run of names or headers, and is little to waste between the headers of GPU code.
const BLOCK: usize = 1024;

/// A buffered file that keeps its buffer across a seek, which `BufReader::seek` does not.
pub(crate) struct Reader {
    file: BufReader<File>,
    position: u64,
}

impl Reader {
    /// `file` must be at its start.
    pub fn cached(file: File) -> ReadCache<Self> {
        ReadCache::new(Self { file: BufReader::with_capacity(BLOCK, file), position: 0 })
    }
}

impl Read for Reader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read(bytes).inspect(|count| self.position += *count as u64)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(target) => {
                self.file.seek_relative(target.wrapping_sub(self.position).cast_signed()).map(|()| target)?
            }
            other => self.file.seek(other)?,
        };
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use object::ReadRef;

    use super::*;

    #[test]
    fn any_sequence_of_reads_gives_the_files_own_bytes() {
        let mut random = fastrand::Rng::with_seed(9);
        let bytes: Vec<u8> = (0..5000).map(|_| random.u8(..)).collect();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).and_then(|()| file.rewind()).unwrap();
        let data = &Reader::cached(file);
        for _ in 0..2000 {
            let (start, length) = (random.usize(..5200), random.usize(1..1500));
            assert_eq!(data.read_bytes_at(start as u64, length as u64).ok(), bytes.get(start..start + length));
        }
    }
}
