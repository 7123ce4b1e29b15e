//! NVIDIA's archives of cuDNN, through curl and tar, which Windows has too.

use std::path::{Path, PathBuf};

use model::cudnn::{CudnnBuild, CudnnCopy, Owner, parts};
use model::plan::{Action, Change, Intent, Risk, Step};
use model::search::Defect;
use model::system::System;
use model::{Case, CudnnVersion, Version, words};

use crate::steps;

const ARCHIVES: &str = "https://developer.download.nvidia.com/compute/cudnn/redist/cudnn";

/// The first release whose zip keeps its DLLs in `bin\x64`.
const FIRST_IN_X64: [u32; 2] = [9, 18];

/// Unpacks a release of a build: over `old` where that is the place for it, and else into a folder of its own.
pub fn install(case: &Case<'_>, build: &CudnnBuild, old: Option<&CudnnCopy>) -> Option<Vec<Step>> {
    let kept = old
        .and_then(|old| old.version.as_ref())
        .filter(|its| **its >= build.least && case.cudnn.missing_functions.is_empty());
    let (system, release) = (&case.snapshot.system, build.release(kept)?);
    if case.os.is_windows() {
        return on_windows(case, &release, build.cuda, old);
    }
    let Some(old) = old.filter(|old| old.owner == Owner::Nobody) else {
        let folder = PathBuf::from(format!("/opt/cudnn-{}-cuda{}/lib", release.first(3), build.cuda));
        return Some(
            [untar(system, &release, build.cuda, &folder, true, None)]
                .into_iter()
                .chain(steps::index(&folder))
                .collect(),
        );
    };
    let refresh = case.inventory.indexed_folders.contains(&old.place).then(steps::refresh_index);
    Some(
        [untar(system, &release, build.cuda, &old.folder, old.is_read_only, Some(old))]
            .into_iter()
            .chain(refresh)
            .collect(),
    )
}

/// One step that stops at its first failure.
fn installing(release: &CudnnVersion, cuda: u32, folder: &Path, actions: Vec<Action>) -> Step {
    Step::new(
        Intent::InstallCudnn { release: release.first(3), cuda, overwrites: Some(folder.to_owned()) },
        Risk::Wider,
        [Action::Chain(actions)],
    )
}

/// The file name and the address of one of NVIDIA's archives.
fn archive_address(platform: &str, release: &CudnnVersion, cuda: u32, ending: &str) -> (String, String) {
    let name = format!("cudnn-{platform}-{release}_cuda{cuda}-archive.{ending}");
    let address = format!("{ARCHIVES}/{platform}/{name}");
    (name, address)
}

/// Unpacks a release's libraries into a folder. The files of `old` are moved aside, not deleted, and only
/// once the new ones are whole on the disk.
fn untar(
    system: &System,
    release: &CudnnVersion,
    cuda: u32,
    folder: &Path,
    root: bool,
    old: Option<&CudnnCopy>,
) -> Step {
    let platform =
        if system.processor == "aarch64" { "linux-sbsa".to_owned() } else { format!("linux-{}", system.processor) };
    let (name, address) = archive_address(&platform, release, cuda, "tar.xz");
    let (download, staging) = (folder.join(name), folder.join("unpacked"));
    // Beside an older copy, the name without a major may be another major's.
    let members = old.map_or_else(|| "libcudnn*.so*".to_owned(), |old| format!("libcudnn*.so.{}*", old.major));
    let move_all = |from: &Path, to: &Path| {
        words!["find", from.join(""), "-maxdepth", "1", "-name", members, "-exec", "mv", "-t", to, "{}", "+"]
    };
    let unpack = words!["tar", "-xf", download, "-C", staging, "--no-same-owner", "--strip-components=2"];
    let mut commands = vec![
        words!["curl", "-fL", "--create-dirs", "-o", download, address],
        words!["mkdir", "-p", staging],
        [unpack, words!["--wildcards", format!("*/lib/{members}")]].concat(),
    ];
    if let Some(old) = old {
        let aside = folder.join(format!("replaced-cudnn-{}", old.release()));
        commands.extend([words!["mkdir", "-p", aside], move_all(folder, &aside)]);
    }
    commands.extend([move_all(&staging, folder), words!["rm", download], words!["rmdir", staging]]);
    installing(release, cuda, folder, commands.into_iter().map(|words| Action::Run { words, root }).collect())
}

fn on_windows(case: &Case<'_>, release: &CudnnVersion, cuda: u32, old: Option<&CudnnCopy>) -> Option<Vec<Step>> {
    let is_same = |old: &CudnnCopy| old.version == Some(release.first(3)) && old.cuda.is_none_or(|its| its == cuda);
    let stays = |old: &&CudnnCopy| match old.owner {
        Owner::Nobody => !case.is_in_windows_folder(old),
        Owner::Installer(_) => old.version.is_none() || is_same(old),
        _ => false,
    };
    let below: &[&str] = if *release >= Version::new(&FIRST_IN_X64) { &["bin", "x64"] } else { &["bin"] };
    if let Some(old) = old.filter(stays) {
        // Another release may not overwrite these, and would then load them.
        let optional =
            old.files.iter().filter(|file| !is_same(old) && file.part.as_deref().is_some_and(parts::is_optional));
        let files: Vec<PathBuf> = optional.map(|file| file.path.clone()).collect();
        let clearing = (!files.is_empty()).then_some(Action::Delete { files, root: old.is_read_only });
        let dlls = format!("*/{}/*.dll", below.join("/"));
        return Some(vec![unzip(
            release,
            cuda,
            &old.folder,
            old.is_read_only,
            (below.len() + 1, Some(&dlls)),
            clearing,
        )]);
    }
    let top = case.snapshot.system.users_cudnn_folder()?.join(format!("v{}-cuda{cuda}", release.first(3)));
    let dlls = below.iter().fold(top.clone(), |folder, name| folder.join(name));
    let in_windows_folder = old.filter(|old| case.is_in_windows_folder(old)).map(|old| deleting(old).after_success());
    // The old copy stays on PATH, where it serves if the download fails.
    Some(
        [unzip(release, cuda, &top, false, (1, None), None)]
            .into_iter()
            .chain(in_windows_folder)
            .chain([Change::Prepend("PATH", dlls).into()])
            .collect(),
    )
}

/// Deletes the DLLs of a copy, and nothing else in its folder.
pub fn deleting(copy: &CudnnCopy) -> Step {
    let broken = copy.defects.iter().filter(|(_, defect)| *defect != Defect::Missing).map(|(path, _)| path);
    steps::delete(copy.files.iter().map(|file| &file.path).chain(broken).cloned().collect(), copy.is_read_only)
}

/// Downloads the zip and unpacks it, or the members that match a pattern, less so many of their leading folders.
/// `clearing` makes room, once the download is known to be a whole zip.
fn unzip(
    release: &CudnnVersion,
    cuda: u32,
    folder: &Path,
    root: bool,
    (depth, members): (usize, Option<&str>),
    clearing: Option<Action>,
) -> Step {
    let (name, address) = archive_address("windows-x86_64", release, cuda, "zip");
    let download = folder.join(name);
    // In Windows PowerShell, plain `curl` is another command.
    let fetch = words!["curl.exe", "-fL", "--create-dirs", "-o", download, address];
    let mut unpack = words!["tar.exe", "-xf", download, "-C", folder, "--strip-components", depth.to_string()];
    unpack.extend(members.map(Into::into));
    let run = |words| Action::Run { words, root };
    let clearing = clearing.map(|clearing| [run(words!["tar.exe", "-tf", download]), clearing]);
    let rest = [run(unpack), Action::Delete { files: vec![download], root }];
    installing(
        release,
        cuda,
        folder,
        [run(fetch)].into_iter().chain(clearing.into_iter().flatten()).chain(rest).collect(),
    )
}
