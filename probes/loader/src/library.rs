//! A library or executable as the loader sees it, and the ways a file can fail to be one.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;

use machine::platform::FileId;
use machine::{Host, platform};
use model::search::Defect;
use object::ReadRef;

use crate::reader::Reader;
use crate::{elf, pe};

/// What the loader reads from a file's headers.
#[derive(Clone, Debug)]
pub struct Library {
    /// The file's identity.
    pub id: FileId,
    /// In bytes.
    pub size: u64,
    /// The name that it gives itself. A renamed DLL keeps it too.
    pub soname: Option<String>,
    /// The libraries that it links to, in order.
    pub needed: Vec<String>,
    /// Folders searched before `LD_LIBRARY_PATH`, for it and for what it links to.
    pub rpath: Option<OsString>,
    /// Folders searched after `LD_LIBRARY_PATH`, for it alone.
    pub runpath: Option<OsString>,
    /// Whether it refuses the system's folders.
    pub no_default_folders: bool,
    /// Whether it is a program, as opposed to a library.
    pub is_program: bool,
    /// The symbol versions that it needs, each with the library that must define it.
    pub version_needs: Vec<(String, String)>,
    /// The symbol versions that it defines.
    pub versions: Vec<String>,
}

/// Reads what the loader would, or finds why it would refuse the file.
pub fn read_library(host: &Host, path: &Path) -> Result<Library, Defect> {
    let file = host.open(path).map_err(|error| open_defect(host, path, &error))?;
    let metadata = file.metadata().map_err(|_| Defect::Unreadable)?;
    let (size, data) = (metadata.len(), &Reader::cached(file));
    let mut library = Library {
        id: platform::file_id(path, &metadata),
        size,
        soname: None,
        needed: Vec::new(),
        rpath: None,
        runpath: None,
        no_default_folders: false,
        is_program: false,
        version_needs: Vec::new(),
        versions: Vec::new(),
    };
    match data.read_bytes_at(0, 64).unwrap_or_default() {
        [b'M', b'Z', ..] if host.os.is_windows() => pe::read_headers(&mut library, data, host.processor),
        [b'M', b'Z', ..] => Err(Defect::OtherSystem("Windows".to_owned())),
        [0x7f, b'E', b'L', b'F', ..] if host.os.is_windows() => Err(Defect::OtherSystem("Linux".to_owned())),
        [0x7f, b'E', b'L', b'F', ..] => elf::read_headers(&mut library, data, host.processor),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => Err(Defect::OtherSystem("macOS".to_owned())),
        _ => Err(Defect::NotALibrary(size)),
    }?;
    Ok(library)
}

fn open_defect(host: &Host, path: &Path, error: &io::Error) -> Defect {
    match (error.kind(), host.link_target(path)) {
        (ErrorKind::PermissionDenied, _) => Defect::Unreadable,
        (ErrorKind::InvalidInput, _) => Defect::NotAFile,
        (ErrorKind::NotFound | ErrorKind::NotADirectory, Some(target)) => Defect::DeadLink(target),
        (_, Some(_)) => Defect::LinkLoop,
        (_, None) => Defect::Missing,
    }
}

pub(crate) fn check_processor(own: &str, processor: String) -> Result<(), Defect> {
    if processor == own { Ok(()) } else { Err(Defect::OtherProcessor(processor, own.to_owned())) }
}
