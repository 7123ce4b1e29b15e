//! Opens the files that the user names.

use std::io::{self, Read};
use std::path::Path;

use anstream::adapter::strip_bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr2};

use crate::error::Error;

/// The usual endings of compressed files.
const COMPRESSED: &[&str] = &["7z", "bz2", "gz", "lz", "lz4", "rar", "xz", "Z", "zip", "zst"];
const HEADER_SIZE: u64 = 512;

/// A file, or for `-` standard input. Compressed data is refused, since it would read as text with nothing in it.
pub fn open(file: &Path) -> io::Result<impl Read + use<>> {
    let (header, source) = peek(machine::files::open(file)?)?;
    match infer::get(&header).map(|kind| kind.extension()).filter(|ending| COMPRESSED.contains(ending)) {
        Some(ending) => Err(io::Error::other(format!("it is compressed (.{ending}); unpack it first"))),
        None => Ok(source),
    }
}

/// The first bytes, and a reader that still starts with them.
pub fn peek(mut source: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut header = Vec::new();
    source.by_ref().take(HEADER_SIZE).read_to_end(&mut header)?;
    Ok((header.clone(), io::Cursor::new(header).chain(source)))
}

/// The same text in UTF-8, also where PowerShell has saved it as UTF-16.
pub fn as_utf8(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Appends the text without its colour codes. Each line is read alone, so that a broken code cannot swallow the next.
pub fn push_without_colour(plain: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(escape) = memchr(0x1b, text) {
        let end = memchr2(b'\n', b'\r', &text[escape..]).map_or(text.len(), |length| escape + length);
        plain.extend(&text[..escape]);
        strip_bytes(&text[escape..end]).for_each(|part| plain.extend(part));
        text = &text[end..];
    }
    plain.extend(text);
}

/// What messages call the file.
pub fn name(file: &Path) -> String {
    if file == Path::new("-") { "standard input".to_owned() } else { file.display().to_string() }
}

pub fn unreadable(file: &Path, reason: impl ToString) -> Error {
    Error::Read { place: name(file), reason: reason.to_string() }
}
