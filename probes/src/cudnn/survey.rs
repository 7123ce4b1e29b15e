//! Finds the folders that may hold a cuDNN: the usual places, and a bounded walk for the rest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{names, windows_layout};
use crate::host::{file_name, folder_of};
use crate::programs::Programs;
use crate::{Host, loader, python, toolkit};

const DEPTH_LIMIT: usize = 6;
const FOLDER_LIMIT: usize = 1500;
const ENTRY_LIMIT: usize = 40_000;
const ENTRIES_PER_FOLDER: usize = 2000;
/// For a slow or dead mount.
const TIME_LIMIT: Duration = Duration::from_secs(2);
const PROMISING: &[&str] = &["cudnn", "cuda", "nvidia", "conda", "forge", "mamba", "env", "lib"];
const BARREN: &[&str] = &["node_modules", "include", "man", "share", "doc", "docs", "pkgs", "__pycache__", "target"];
/// The first is huge, and listing the second can download it.
const AVOIDED_ON_WINDOWS: &[&str] = &["appdata", "onedrive"];
const HIDDEN_BUT_USED: &[&str] = &[".local", ".conda", ".venv", ".virtualenvs", ".pyenv"];

/// The loader's folders, the environment's, and the toolkits'.
pub(super) fn usual_folders(programs: &Programs) -> Vec<PathBuf> {
    let (system, host) = (&programs.loader, &programs.loader.host);
    let cached = system.cache.starting_with(names::PREFIX).map(|(_, path)| host.system_path(folder_of(&path)));
    let environment = programs.environment.iter().flat_map(|environment| {
        let wheels = environment.path.iter().map(|site| site.join(names::wheel_folder()));
        wheels.chain(environment.conda.as_ref().map(|conda| conda.library_folder()))
    });
    let named = ["CUDNN_HOME", "CUDNN_PATH", "CUDNN_ROOT"].iter().filter_map(|name| host.path_variable(name));
    let homes = named.chain(toolkit::homes(host));
    let under: Vec<PathBuf> = if cfg!(windows) {
        let near_path = loader::library_path(host).into_iter().filter(|entry| windows_layout::is_cudnns_own(entry));
        let tops = homes.chain(windows_layout::releases(host)).chain(near_path);
        tops.flat_map(|top| windows_layout::dll_folders(host, &top)).collect()
    } else {
        homes.flat_map(|home| ["lib64", "lib"].map(|lib| home.join(lib))).collect()
    };
    let configured = system.configured_folders();
    environment
        .chain(search_folders(host))
        .chain(cached)
        .chain(under)
        .chain(configured)
        .chain(system.system_folders.clone())
        .collect()
}

/// The folders, in the home folder and where archives are usually unpacked, that hold a file of cuDNN's.
pub(super) fn walk(host: &Host) -> Vec<PathBuf> {
    let system = match cfg!(windows) {
        true => windows_layout::unpacking_places(host),
        false => ["/opt", "/usr/local"].map(|top| host.system_path(top)).into(),
    };
    let (sender, found) = mpsc::channel();
    // A dead mount never lets a search go. So none is joined, and a home folder on one hides nothing else.
    for tops in [system, host.home().into_iter().collect()] {
        let (host, sender) = (host.clone(), sender.clone());
        let _ = std::thread::Builder::new().spawn(move || search(&host, tops, &|folder| drop(sender.send(folder))));
    }
    drop(sender);
    let deadline = Instant::now() + TIME_LIMIT;
    let mut folders: Vec<PathBuf> =
        std::iter::from_fn(|| found.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()).collect();
    folders.sort();
    folders
}

/// Shallow folders and those with a promising name come first, so the limits cut off the least likely.
fn search(host: &Host, tops: Vec<PathBuf>, found: &dyn Fn(PathBuf)) {
    let mut queue: BinaryHeap<_> = tops.into_iter().map(|top| Reverse((0, 0, top))).collect();
    let (mut folders, mut entries) = (0, 0);
    while let Some(Reverse((cost, depth, folder))) =
        queue.pop().filter(|_| folders < FOLDER_LIMIT && entries < ENTRY_LIMIT)
    {
        let (mut below, mut has_cudnn, mut is_environment) = (Vec::new(), false, false);
        for entry in host.entries(&folder).take(ENTRIES_PER_FOLDER) {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            entries += 1;
            has_cudnn |= names::parse(&name).is_some();
            is_environment |= name == "pyvenv.cfg" || name == "conda-meta";
            let is_avoided = cfg!(windows) && AVOIDED_ON_WINDOWS.iter().any(|start| name.starts_with(start));
            let worth_it = !is_avoided
                && !BARREN.contains(&name.as_str())
                && (!name.starts_with('.') || HIDDEN_BUT_USED.contains(&name.as_str()));
            if worth_it && depth < DEPTH_LIMIT && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.push((usize::from(!PROMISING.iter().any(|word| name.contains(word))), entry.path()));
            }
        }
        folders += 1;
        if is_environment {
            environment_folders(host, &folder).into_iter().for_each(found);
            below.retain(|(_, path)| file_name(path) == "envs");
        }
        for (extra, path) in below {
            if file_name(&path).ends_with("-packages") {
                found(path.join(names::wheel_folder()));
            } else {
                queue.push(Reverse((cost + extra, depth + 1, path)));
            }
        }
        if has_cudnn {
            found(folder);
        }
    }
}

fn environment_folders(host: &Host, prefix: &Path) -> Vec<PathBuf> {
    let wheels = python::site_folders_under(host, prefix).into_iter().map(|site| site.join(names::wheel_folder()));
    wheels
        .chain(
            python::Conda::read(host, prefix)
                .filter(|conda| conda.cudnn().is_some())
                .map(|conda| conda.library_folder()),
        )
        .collect()
}

/// The folder on the way to `folder` that this user cannot enter, if its name suggests cuDNN.
pub(super) fn locked_part(host: &Host, folder: &Path) -> Option<PathBuf> {
    let is_closed = |place: &&Path| {
        host.metadata(place.join(".")).is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    };
    let suggests_cudnn =
        |place: &&Path| ["cudnn", "cuda"].iter().any(|word| place.to_string_lossy().to_lowercase().contains(word));
    folder
        .ancestors()
        .take_while(suggests_cudnn)
        .take_while(is_closed)
        .last()
        .filter(|place| host.exists(place))
        .map(Path::to_owned)
}

/// Where the search path's entries lead, the empty and relative ones too.
pub(super) fn search_folders(host: &Host) -> Vec<PathBuf> {
    let folder = |entry: PathBuf| if entry.is_absolute() { entry } else { host.tidy(&host.in_current_folder(&entry)) };
    loader::library_path_entries(host).into_iter().map(folder).collect()
}
