//! Reads PE files piece by piece. `object`'s own tables fetch whole sections, and cuDNN's are huge.

use std::collections::HashSet;
use std::ops::Range;

use model::Version;
use model::search::Defect;
use object::pe::{self, ImageDosHeader, ImageFileHeader, ImageImportDescriptor, ImageNtHeaders64};
use object::read::pe::{DataDirectories, ExportOrdinal, ExportTable, ImageNtHeaders, ResourceDirectory, SectionTable};
use object::{LittleEndian, Pod, ReadCache, ReadRef, U64};

use crate::contents::text;
use crate::contents::{BinaryFormat, NameBudget};
use crate::library;
use crate::library::Library;
use crate::reader::Reader;

type PeData<'a> = &'a ReadCache<Reader>;
const LE: LittleEndian = LittleEndian;
const MOST_RESOURCE_BYTES: u32 = 1 << 20;
const BY_ORDINAL: u64 = 1 << 63;
/// Starts the fixed part of a version resource.
const VERSION_SIGNATURE: [u8; 4] = 0xFEEF_04BD_u32.to_le_bytes();

/// Fills in what the loader reads, or finds why it would refuse the file.
pub(crate) fn read_headers(library: &mut Library, data: PeData<'_>, own_processor: &str) -> Result<(), Defect> {
    let size = library.size;
    let header = file_header(data).ok_or(Defect::NotALibrary(size))?;
    library::check_processor(
        own_processor,
        match header.machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_AMD64 => "x86_64".to_owned(),
            pe::IMAGE_FILE_MACHINE_ARM64 => "aarch64".to_owned(),
            pe::IMAGE_FILE_MACHINE_I386 => "a 32-bit processor".to_owned(),
            other => format!("processor type {}", other.0),
        },
    )?;
    let file = Pe::parse(data).ok_or(Defect::NotALibrary(size))?;
    let ends = file.sections.iter().map(|section| section.pe_file_range());
    let expected = ends.map(|(start, length)| u64::from(start) + u64::from(length)).max().unwrap_or(0);
    if expected > size {
        return Err(Defect::Truncated { size, expected });
    }
    library.is_program = !header.characteristics.get(LE).contains(pe::IMAGE_FILE_DLL);
    library.needed = file.imported_dlls().ok_or(Defect::NotALibrary(size))?.into_iter().map(|(name, _)| name).collect();
    library.soname = file.own_name();
    Ok(())
}

/// The part of the headers that is alike for every processor.
fn file_header(data: PeData<'_>) -> Option<&ImageFileHeader> {
    let start = u64::from(ImageDosHeader::parse(data).ok()?.nt_headers_offset());
    if data.read_bytes_at(start, 4) == Ok(b"PE\0\0") { data.read_at(start + 4).ok() } else { None }
}

/// A 64-bit DLL or program. Addresses are relative to where it is loaded.
pub(crate) struct Pe<'a> {
    data: PeData<'a>,
    directories: DataDirectories<'a>,
    sections: SectionTable<'a>,
}

impl<'a> Pe<'a> {
    pub fn parse(data: PeData<'a>) -> Option<Self> {
        let mut offset = ImageDosHeader::parse(data).ok()?.nt_headers_offset().into();
        let (headers, directories) = ImageNtHeaders64::parse(data, &mut offset).ok()?;
        Some(Self { data, directories, sections: headers.sections(data, offset).ok()? })
    }

    /// Up to `most` bytes, as far as the section goes.
    fn bytes(&self, address: u32, most: u32) -> Option<&'a [u8]> {
        let (start, left) = self.sections.pe_file_range_at(address)?;
        self.data.read_bytes_at(start.into(), left.min(most).into()).ok()
    }

    fn string(&self, address: u32) -> Option<&'a [u8]> {
        [256, 1 << 10, 1 << 13].into_iter().find_map(|most| {
            let bytes = self.bytes(address, most)?;
            Some(&bytes[..memchr::memchr(0, bytes)?])
        })
    }

    /// The records from `address` to the end of its section, fetched in batches.
    fn records<T: Pod>(&self, address: u32) -> impl Iterator<Item = &'a T> {
        let batch = 64 * size_of::<T>();
        let batches = (address..u32::MAX).step_by(batch).map_while(move |start| self.bytes(start, batch as u32));
        batches.flat_map(|bytes| bytes.read_slice_at(0, bytes.len() / size_of::<T>()).unwrap_or_default())
    }

    fn directory(&self, index: usize) -> Option<(u32, u32)> {
        self.directories.get(index).map(|directory| directory.address_range())
    }

    /// Each DLL that it links to, with the address of the list of symbols. Delay-loaded DLLs are
    /// left out, since a load succeeds without them.
    fn imported_dlls(&self) -> Option<Vec<(String, u32)>> {
        let Some((table, _)) = self.directory(pe::IMAGE_DIRECTORY_ENTRY_IMPORT) else { return Some(Vec::new()) };
        let entries = self.records::<ImageImportDescriptor>(table).take_while(|entry| entry.name.get(LE) != 0);
        let mut budget = NameBudget::new();
        let read = |entry: &ImageImportDescriptor| {
            let lists = [entry.original_first_thunk.get(LE), entry.first_thunk.get(LE)];
            Some((budget.keep(self.string(entry.name.get(LE))?)?, lists.into_iter().find(|list| *list != 0)?))
        };
        entries.map(read).collect()
    }

    fn own_name(&self) -> Option<String> {
        let header = self.bytes(self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT)?.0, 64)?;
        self.string(ExportTable::parse_directory(header).ok()?.name.get(LE)).map(text)
    }

    fn export_table(&self) -> Option<ExportTable<'a>> {
        let (address, length) = self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT)?;
        ExportTable::parse(self.bytes(address, length)?, address).ok()
    }

    pub fn has_ordinal(&self, number: u16) -> bool {
        let address = self.export_table().and_then(|table| table.address_by_ordinal(ExportOrdinal(number)).ok());
        address.is_some_and(|address| address != 0)
    }

    pub fn linker_version(&self) -> Option<Version> {
        let mut offset = ImageDosHeader::parse(self.data).ok()?.nt_headers_offset().into();
        let header = ImageNtHeaders64::parse(self.data, &mut offset).ok()?.0.optional_header;
        Some(Version::new(&[header.major_linker_version.into(), header.minor_linker_version.into()]))
    }

    pub fn file_version(&self) -> Option<Version> {
        let (address, length) = self.directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE)?;
        let resources = ResourceDirectory::new(self.bytes(address, length.min(MOST_RESOURCE_BYTES))?);
        // The tree's levels are kind, name and language.
        let kinds = resources.root().ok()?.entries;
        let kind = kinds.iter().find(|kind| kind.name_or_id().id() == Some(pe::RT_VERSION))?;
        let name = kind.data(resources).ok()?.table()?.entries.first()?;
        let language = name.data(resources).ok()?.table()?.entries.first()?;
        let resource = self.bytes(language.data(resources).ok()?.data()?.offset_to_data.get(LE), 128)?;
        let fixed = resource.get(memchr::memmem::find(resource, &VERSION_SIGNATURE)?..)?.first_chunk::<16>()?;
        Some(Version::new(&[10, 8, 14, 12].map(|at| u16::from_le_bytes([fixed[at], fixed[at + 1]]).into())))
    }
}

impl<'a> BinaryFormat<'a> for Pe<'a> {
    fn section(&self, name: &str) -> Option<Range<u64>> {
        let (start, length) =
            self.sections.iter().find(|section| section.raw_name() == name.as_bytes())?.pe_file_range();
        Some(u64::from(start)..u64::from(start) + u64::from(length))
    }

    fn exports(&self) -> Option<HashSet<&'a [u8]>> {
        if self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).is_none() {
            return Some(HashSet::new());
        }
        let table = self.export_table()?;
        table.name_iter().map(|(name, _)| table.name_from_pointer(name).ok()).collect()
    }

    fn imports(&self, wanted: &dyn Fn(&str) -> bool) -> Option<Vec<(String, String)>> {
        let dlls = self.imported_dlls()?;
        let entries = dlls.iter().filter(|(dll, _)| wanted(dll)).flat_map(|(dll, list)| {
            let entries = self.records::<U64<LittleEndian>>(*list).map(|entry| entry.get(LE));
            entries.take_while(|entry| *entry != 0).map(move |entry| (dll, entry))
        });
        let mut budget = NameBudget::new();
        let read = |(dll, entry): (&String, u64)| {
            // A name follows a two-byte hint.
            let symbol = match entry & BY_ORDINAL {
                0 => budget.keep(self.string(u32::try_from(entry + 2).ok()?)?)?,
                _ => budget.keep(format!("#{}", entry as u16).as_bytes())?,
            };
            Some((budget.keep(dll.as_bytes())?, symbol))
        };
        entries.map(read).collect()
    }

    fn integer(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Option<u32> {
        let table = self.export_table()?;
        let is_data = |address: &u32| {
            let flags = self.sections.section_containing(*address).map(|section| section.characteristics.get(LE));
            !table.is_forward(*address) && flags.is_some_and(|flags| !flags.contains(pe::IMAGE_SCN_MEM_EXECUTE))
        };
        let named = table.name_iter().filter(|(name, _)| table.name_from_pointer(*name).is_ok_and(wanted));
        let address = named.filter_map(|(_, index)| table.address_by_index(index).ok()).find(is_data)?;
        Some(u32::from_le_bytes(*self.bytes(address, 4)?.first_chunk()?))
    }
}
