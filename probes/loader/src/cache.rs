//! `/etc/ld.so.cache`. glibc reads this and not `ld.so.conf`, so a forgotten `ldconfig` shows here.

use std::path::PathBuf;

use machine::platform;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const HEADER_SIZE: usize = 48;
const ENTRY_SIZE: usize = 24;

/// The system's index of libraries.
#[derive(Debug, Default)]
pub struct Cache {
    bytes: Vec<u8>,
    /// The flags of a glibc library for this processor.
    native_flags: usize,
}

fn number(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

impl Cache {
    /// Takes the file's bytes. An unreadable cache is an empty one, to glibc too.
    pub fn new(mut bytes: Vec<u8>, processor: &str) -> Self {
        // Up to glibc 2.31, a table in the old format comes first.
        if let Some(count) = number(&bytes, 12)
            && bytes.starts_with(OLD_MAGIC)
        {
            bytes.drain(..(16 + count * 12).next_multiple_of(8).min(bytes.len()));
        }
        Self {
            bytes: if bytes.starts_with(MAGIC) { bytes } else { Vec::new() },
            native_flags: if processor == "aarch64" { 0x0a03 } else { 0x0303 },
        }
    }

    /// The name and path of each library for this processor whose name starts with `prefix`.
    pub fn starting_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a [u8], PathBuf)> {
        let table = self.bytes.get(HEADER_SIZE..).unwrap_or_default().chunks_exact(ENTRY_SIZE);
        let until_nul = |bytes: &'a [u8]| Some(&bytes[..memchr::memchr(0, bytes)?]);
        table.take(number(&self.bytes, 20).unwrap_or(0)).filter_map(move |entry| {
            let name = self.bytes.get(number(entry, 4)?..).filter(|name| name.starts_with(prefix.as_bytes()))?;
            // Builds for particular processor features stand beside a plain one.
            if number(entry, 0)? != self.native_flags || entry[16..] != [0; 8] {
                return None;
            }
            let path = until_nul(self.bytes.get(number(entry, 8)?..)?)?;
            Some((until_nul(name)?, platform::os_string(path).into()))
        })
    }

    /// The file that the cache gives for a name.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.starting_with(name).find(|(key, _)| *key == name.as_bytes()).map(|(_, path)| path)
    }
}
