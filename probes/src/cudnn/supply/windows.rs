//! Installing and removing on Windows: NVIDIA's zip through Windows's own curl and tar, and the toolkit through winget.

use std::path::Path;

use super::Supplier;
use super::paths::show;
use super::system::archive_address;
use crate::cudnn::{Build, Install, Owner, names, parts, windows_layout};
use crate::fix::{Action, Change, Remedy, python_lines, winget};
use crate::loader;
use crate::toolkit::catalog::CudaLibrary;
use crate::wording::distinct;
use crate::{Version, toolkit, words};

/// The first release whose zip keeps its DLLs in `bin\x64`.
const FIRST_IN_X64: [u32; 2] = [9, 18];
const FIRST_WITH_ZLIB: [u32; 3] = [8, 9, 4];

impl Supplier<'_> {
    /// Whether a copy lies in Windows's own folders, which every search reaches before `PATH`.
    pub fn is_in_system_folder(&self, install: &Install) -> bool {
        self.programs.loader.is_in_system_folder(&install.folder.join(names::front(install.major)))
    }

    /// Whether any program finds cuBLAS for this CUDA major.
    pub fn has_cublas_on_path(&self, cuda: u32) -> bool {
        self.toolkit.is_some_and(|toolkit| toolkit.has_cublas_on_path(cuda))
    }

    /// Gets the target the CUDA libraries that it lacks, and shows it those on the disk that this copy will open.
    pub fn libraries_for(&self, install: &Install) -> Vec<Action> {
        let Some(cuda) = install.cuda else { return self.library_steps(&self.missing_libraries()) };
        let at_hand = self.needed_by_cudnn(cuda).filter(|name| self.usable_folder(name).is_some());
        self.library_steps(&self.still_missing_with(cuda).into_iter().chain(at_hand).collect::<Vec<_>>())
    }

    /// Deletes the DLLs of a copy, and nothing else in its folder.
    pub fn deleting(install: &Install) -> Action {
        let broken = install.defects.iter().filter(|(_, defect)| *defect != loader::Defect::Missing);
        let files = install.files.iter().map(|file| &file.path).chain(broken.map(|(path, _)| path));
        Action::Delete { files: files.cloned().collect(), root: !install.writable }
    }

    /// Unpacks a release over `old` where that is the place for it, and else into a folder of its own.
    pub(super) fn unzipping(&self, release: &Version, cuda: u32, old: Option<&Install>) -> Option<Vec<Action>> {
        let is_same = |old: &Install| old.version == Some(release.first(3)) && old.cuda.is_none_or(|its| its == cuda);
        let stays = |old: &&Install| match old.owner {
            Owner::Nobody => !self.is_in_system_folder(old),
            Owner::Installer(_) => old.version.is_none() || is_same(old),
            _ => false,
        };
        let below: &[&str] = if *release >= Version::new(&FIRST_IN_X64) { &["bin", "x64"] } else { &["bin"] };
        if let Some(old) = old.filter(stays) {
            // The new release may not overwrite these, and would then load them.
            let is_optional = |file: &&Path| {
                names::part_of(file)
                    .and_then(|part| parts::named(&part))
                    .is_some_and(|part| part.optional_from.is_some())
            };
            let optional = old.files.iter().map(|file| file.path.as_path()).filter(is_optional);
            let files: Vec<_> = optional.filter(|_| !is_same(old)).map(Path::to_owned).collect();
            let clearing = (!files.is_empty()).then_some(Action::Delete { files, root: !old.writable });
            let dlls = format!("*/{}/*.dll", below.join("/"));
            return Some(vec![unzip(
                release,
                cuda,
                &old.folder,
                !old.writable,
                (below.len() + 1, Some(&dlls)),
                clearing,
            )]);
        }
        let top = windows_layout::users_folder(&self.programs.loader.host)?;
        let top = top.join(format!("v{}-cuda{cuda}", release.first(3)));
        let dlls = below.iter().fold(top.clone(), |folder, name| folder.join(name));
        let unzip = unzip(release, cuda, &top, false, (1, None), None);
        let in_system = old.filter(|old| self.is_in_system_folder(old)).map(Self::deleting);
        // The old copy stays on PATH, where it serves if the download fails.
        Some(vec![Action::chain([unzip].into_iter().chain(in_system)), Action::Variable(Change::Prepend("PATH", dlls))])
    }

    /// Naming the toolkit's parts keeps its installer from replacing the display driver too.
    pub(super) fn libraries_through_winget<'b>(
        &self,
        libraries: impl Iterator<Item = &'b CudaLibrary>,
        cuda: &Version,
    ) -> Vec<Action> {
        let part = |library: &CudaLibrary| {
            format!("{}_{cuda}", library.package.trim_start_matches("lib").trim_start_matches("cuda-"))
        };
        let arguments = format!("-s {}", distinct(libraries.map(part)).join(" "));
        let home = toolkit::windows_folder(&self.programs.loader.host).join(format!("v{cuda}"));
        // Without --force, winget will not install beside another release.
        let install = winget("Nvidia.CUDA", &["--version", &cuda.to_string(), "--force", "--override", &arguments]);
        vec![install, show(&home.join(if cuda.major() >= 13 { r"bin\x64" } else { "bin" }))]
    }

    /// For a cuDNN 8 that links to zlibwapi.dll, which NVIDIA never shipped with it.
    pub fn cudnn_with_zlib_built_in(&self) -> Option<Remedy> {
        let old = self.current().filter(|old| old.major == 8)?;
        let build = Build::choose(&self.hardware, &Version::new(&FIRST_WITH_ZLIB), old.cuda.or(self.cuda()))?;
        let summary =
            format!("Upgrade to cuDNN 8.9 for CUDA {}, whose late releases need no zlibwapi.dll.", build.cuda);
        Some(
            Remedy { summary, ..self.installing(&build, Some(old)) }
                .note("Never take zlibwapi.dll from a DLL download site."),
        )
    }

    /// Where the load that fails does not search `PATH`, gives Python's way to add the folders instead.
    pub fn heeded(&self, mut remedy: Remedy) -> Remedy {
        if cfg!(unix) || !self.target.skips_path() {
            return remedy;
        }
        let lines = python_lines(remedy.changes().filter_map(Change::added_folder));
        if lines.is_empty() {
            return remedy;
        }
        remedy.actions.retain(|action| !matches!(action, Action::Variable(change) if change.added_folder().is_some()));
        if remedy.actions.is_empty() {
            remedy.summary = "Put these lines at the top of your program, before its imports.".to_owned();
        }
        remedy.snippet.extend(lines);
        remedy
            .note("PATH alone would not help, since this load does not search it.")
            .note("To check the result, give your own module to --import.")
    }
}

/// Downloads the zip and unpacks it, or the members that match a pattern, less so many of their leading folders.
/// `clearing` makes room, once the download is known to be a whole zip.
fn unzip(
    release: &Version,
    cuda: u32,
    folder: &Path,
    root: bool,
    (depth, members): (usize, Option<&str>),
    clearing: Option<Action>,
) -> Action {
    let (name, address) = archive_address("windows-x86_64", release, cuda, "zip");
    let download = folder.join(name);
    // In Windows PowerShell, plain `curl` is another command.
    let fetch = words!["curl.exe", "-fL", "--create-dirs", "-o", download, address];
    let mut unpack = words!["tar.exe", "-xf", download, "-C", folder, "--strip-components", depth.to_string()];
    unpack.extend(members.map(Into::into));
    let run = |words| Action::Run { words, root };
    let clearing = clearing.map(|clearing| [run(words!["tar.exe", "-tf", download]), clearing]);
    let rest = [run(unpack), Action::Delete { files: vec![download], root }];
    Action::chain([run(fetch)].into_iter().chain(clearing.into_iter().flatten()).chain(rest))
}
