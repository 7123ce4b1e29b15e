//! Real libraries and programs by the thousand: each is a compiled template with its links rewritten.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

const NEEDED: u64 = 1;
const SONAME: u64 = 14;
const RPATH: u64 = 15;
const RUNPATH: u64 = 29;
const FLAGS_1: u64 = 0x6fff_fffb;
const NODEFLIB: u64 = 0x800;
/// The length of the template's own name, which the new names overwrite.
const ROOM: usize = 2000;

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| template(include_str!("library.c"), &["-shared", "-nostdlib"]));
static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| template(include_str!("program.c"), &["-ldl"]));

/// What `cc` makes of the source. `files` are written beside it first.
pub fn compile(source: &str, flags: &[&str], files: &[(&str, &[u8])]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files.iter().chain(&[("source.c", source.as_bytes())]) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let done = Command::new("cc").args(["source.c", "-fPIC", "-s"]).args(flags).current_dir(&folder).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    fs::read(folder.path().join("a.out")).unwrap()
}

fn template(source: &str, flags: &[&str]) -> Vec<u8> {
    let room = format!("-Wl,--spare-dynamic-tags=12,-soname,{}", "#".repeat(ROOM));
    compile(source, &[flags, &["-fuse-ld=bfd", &room]].concat(), &[])
}

/// What a file tells the loader.
#[derive(Clone, Debug, Default)]
pub struct Links {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub no_default_folders: bool,
}

impl Links {
    pub fn needing(name: &str) -> Self {
        Self { needed: vec![name.to_owned()], ..Self::default() }
    }

    pub fn library(&self) -> Vec<u8> {
        self.written_into(LIBRARY.clone())
    }

    pub fn program(&self) -> Vec<u8> {
        self.written_into(PROGRAM.clone())
    }

    fn written_into(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let number = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
        let dynamic_header = (number(32) as usize..).step_by(56).find(|at| number(*at) as u32 == 2).unwrap();
        let table = number(dynamic_header + 8) as usize;
        let mut entries: Vec<[u64; 2]> =
            (table..).step_by(16).map(|at| [number(at), number(at + 8)]).take_while(|[tag, _]| *tag != 0).collect();
        let room_offset = entries.remove(entries.iter().position(|[tag, _]| *tag == SONAME).unwrap())[1];
        let optional = [(SONAME, &self.soname), (RPATH, &self.rpath), (RUNPATH, &self.runpath)];
        let present = optional.into_iter().filter_map(|(tag, text)| Some((tag, text.as_ref()?)));
        let mut strings = Vec::new();
        for (tag, text) in self.needed.iter().map(|name| (NEEDED, name)).chain(present) {
            entries.push([tag, room_offset + strings.len() as u64]);
            strings.extend(text.bytes().chain([0]));
        }
        if self.no_default_folders {
            entries.push([FLAGS_1, NODEFLIB]);
        }
        assert!(strings.len() < ROOM);
        let room = memchr::memmem::find(&bytes, &[b'#'; ROOM]).unwrap();
        bytes[room..room + strings.len()].copy_from_slice(&strings);
        let encoded: Vec<u8> = entries.iter().flatten().chain(&[0, 0]).flat_map(|word| word.to_le_bytes()).collect();
        bytes[table..table + encoded.len()].copy_from_slice(&encoded);
        bytes
    }
}

/// A library that defines these functions under one symbol version.
pub fn provider(version: &str, functions: &[&str]) -> Vec<u8> {
    let source: String = functions.iter().map(|name| format!("void {name}(void) {{}}\n")).collect();
    let script = format!("{version} {{ global: *; }};");
    let flags = ["-shared", "-Wl,-soname,libprovider.so,--version-script,script"];
    compile(&source, &flags, &[("script", script.as_bytes())])
}

/// A library that calls `newer` in `provider`.
pub fn consumer(provider: &[u8]) -> Vec<u8> {
    let source = "void newer(void); int answer = 42; void call(void) { newer(); }";
    compile(source, &["-shared", "libprovider.so"], &[("libprovider.so", provider)])
}
