//! Installing cuDNN and CUDA's libraries for the whole system: from packages, or from NVIDIA's archive.

use std::path::{Path, PathBuf};

use crate::cudnn::{Build, Install};
use crate::fix::{Action, Packages, nvidia_repository, oldest_packaged_cuda};
use crate::system::{PackageManager, System};
use crate::toolkit::catalog::CudaLibrary;
use crate::wording::distinct;
use crate::{Version, words};

const ARCHIVES: &str = "https://developer.download.nvidia.com/compute/cudnn/redist/cudnn";

/// Installs libraries from the packages of one CUDA release.
pub(super) fn cuda_libraries(system: &System, libraries: &[&CudaLibrary], cuda: &Version) -> Vec<Action> {
    let oldest = oldest_packaged_cuda(system);
    let cuda = if oldest.major() == cuda.major() { cuda.max(&oldest) } else { cuda };
    let package = |library: &&CudaLibrary| match library.stem {
        "nccl" if system.distribution.package_manager() == Some(PackageManager::Apt) => "libnccl2".to_owned(),
        "nccl" => "libnccl".to_owned(),
        "cusparseLt" => format!("libcusparselt0-cuda-{}", cuda.major()),
        _ if library.is_separate => format!("{}-cuda-{}", library.package, cuda.major()),
        _ => format!("{}-{}-{}", library.package, cuda.major(), cuda.minor()),
    };
    match (system.distribution.package_manager(), nvidia_repository(system)) {
        (Some(PackageManager::Pacman), _) if cuda.major() >= 13 => Packages(PackageManager::Pacman).install(&["cuda"]),
        (Some(manager), Some(repository)) if *cuda >= oldest => {
            [repository, Packages(manager).install(&distinct(libraries.iter().map(package)))].concat()
        }
        _ => cuda_libraries_apart(libraries, cuda.major()),
    }
}

/// Installs libraries from their wheels into a system folder, where there are no packages of them.
fn cuda_libraries_apart(libraries: &[&CudaLibrary], cuda: u32) -> Vec<Action> {
    // pip replaces all of NVIDIA's wheels in the folder, so each such fix has a folder of its own.
    let packages = distinct(libraries.iter().map(|library| library.package)).join("-");
    let top = PathBuf::from(format!("/opt/cuda-{cuda}-{packages}"));
    let wheels = distinct(libraries.iter().map(|library| library.wheel_name(cuda).into()));
    let install = [words!["python3", "-m", "pip", "install", "--upgrade", "--target", top], wheels].concat();
    let folders = distinct(libraries.iter().map(|library| top.join(library.wheel_folder(cuda)).into()));
    let list =
        Action::AddLines { file: format!("/etc/ld.so.conf.d/cuda-{cuda}-{packages}.conf").into(), lines: folders };
    vec![Action::Run { words: install, root: true }, list, Action::Run { words: words!["ldconfig"], root: true }]
}

/// Installs a build from packages, in place of the package `old`.
pub(super) fn cudnn_package(system: &System, build: &Build, old: Option<&str>) -> Option<Vec<Action>> {
    let (manager, major) = (system.distribution.package_manager()?, build.least.major());
    if manager == PackageManager::Pacman {
        // Arch has one package, which follows the newest release.
        return (major >= 9 && build.cuda >= 13 && build.last.is_none()).then(|| Packages(manager).install(&["cudnn"]));
    }
    // The repositories of current distributions have no cuDNN 8.
    let repository =
        nvidia_repository(system).filter(|_| major >= 9 && build.cuda >= oldest_packaged_cuda(system).major())?;
    let name = format!("libcudnn{major}-cuda-{}", build.cuda);
    let wanted = match (&build.last, manager) {
        (None, _) => vec![name.clone()],
        (Some(last), PackageManager::Apt) => vec!["--allow-downgrades".to_owned(), format!("{name}={last}-1")],
        (Some(last), PackageManager::Zypper) => vec!["--oldpackage".to_owned(), format!("{name}={last}")],
        (Some(last), _) => vec![format!("{name}-{last}")],
    };
    let mut install = match old.filter(|old| *old != name) {
        Some(old) => Packages(manager).replace(old, wanted),
        None => Packages(manager).install(&wanted),
    };
    // After a failed install, the hold would keep the wrong release.
    if build.last.is_some() && manager == PackageManager::Apt {
        let hold = Action::Run { words: words!["apt-mark", "hold", name], root: true };
        let last = install.pop();
        install.push(Action::chain(last.into_iter().chain([hold])));
    }
    Some([repository, install].concat())
}

/// The file name and the address of one of NVIDIA's archives.
pub(super) fn archive_address(platform: &str, release: &Version, cuda: u32, ending: &str) -> (String, String) {
    let name = format!("cudnn-{platform}-{release}_cuda{cuda}-archive.{ending}");
    let address = format!("{ARCHIVES}/{platform}/{name}");
    (name, address)
}

/// Unpacks a release's libraries into a folder. The files of `old` are moved aside, not deleted, and only
/// once the new ones are whole on the disk.
pub(super) fn cudnn_archive(
    system: &System,
    release: &Version,
    cuda: u32,
    folder: &Path,
    root: bool,
    old: Option<&Install>,
) -> Vec<Action> {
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
    vec![Action::chain(commands.into_iter().map(|words| Action::Run { words, root }))]
}
