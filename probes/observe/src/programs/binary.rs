//! `--binary`: an executable or a shared library.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use loader::{Contents, DllSearch, Loader, ObjectId, Process};
use model::cudnn::names;
use model::paths::{file_name, folder_of};
use model::search::FoundBy;
use model::target::{Needs, OwnCode, TargetKind};
use model::{CudaVersion, Request, Version, cuda};

use super::{Simulated, plain, replay};

/// How much of each file's constants is searched for cuDNN's name.
const CONSTANTS_LIMIT: u64 = 64 << 20;

pub fn target(loader: &Arc<Loader>, path: &Path, request: &Request) -> Result<Simulated, String> {
    let mut target = replayed(loader, path, request)?;
    let front = |target: &Simulated| Some(target.process.objects[target.predicted.front?].clone());
    // A cuDNN that came with the program shows once the search path is out of the way.
    if loader.host.os.is_linux() && front(&target).is_some_and(|front| *front.found_by() == FoundBy::LibraryPath) {
        let mut host = loader.host.clone();
        host.set_variable(loader.host.os.library_path_variable(), None);
        let own = front(&replayed(&Loader::new(&host), path, request)?)
            .filter(|front| matches!(front.found_by(), FoundBy::Runpath(_)));
        target.own_cudnn = own.map(|front| folder_of(&front.path).to_owned());
    }
    Ok(target)
}

fn replayed(loader: &Arc<Loader>, path: &Path, request: &Request) -> Result<Simulated, String> {
    let library = loader.host.library(path).map_err(|defect| format!("{} {defect}", path.display()))?;
    let (mut process, mut errors) = Process::start(loader, library.is_program.then_some(path));
    let is_module =
        loader.host.os.is_windows() && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pyd"));
    // A DLL beside an executable is taken to be that program's, whose folder every search starts in.
    if loader.host.os.is_windows() && !library.is_program && !is_module {
        let programs = loader.host.list(folder_of(path), |name| name.to_lowercase().ends_with(".exe"));
        process = Process::start(loader, programs.first().map(PathBuf::as_path)).0;
    }
    let order = if is_module { DllSearch::Python } else { DllSearch::BesideFirst };
    let (own, more) = process.searching(order, |process| process.open_regardless(path, None));
    errors.extend(more.into_iter().filter(|error| !replay::comes_with_python(loader.host.os, error, is_module)));

    let links: Vec<String> = process.objects.iter().flat_map(|object| object.library.needed.clone()).collect();
    let linked = links.iter().find(|name| names::is_front(name)).cloned();
    let of_part =
        || links.iter().find_map(|name| names::major_of(name)).map(|major| names::front(loader.host.os, major));
    let usual = plain::wanted_needs(loader.host.os, request);
    let (front_name, caller) = match linked.or_else(of_part) {
        Some(name) => (Some(name), own),
        None => opened_by_name(&process, &usual).map_or((None, own), |(name, caller)| (Some(name), Some(caller))),
    };
    // A program that never names cuDNN may still open it through a name that it builds.
    let is_guessed = front_name.is_none();
    let front_name = front_name.or(usual.front_name);
    if let Some(name) = front_name.as_ref().filter(|name| !links.contains(name)) {
        errors.extend(process.open_regardless(name, caller).1);
    }
    let major = front_name.as_deref().and_then(names::major_of).map(|major| Version::new(&[major]));
    let needs = Needs {
        cudnn: major.or(usual.cudnn),
        front_name,
        cuda: cuda::implied_major(&links).map(|major| CudaVersion::new(&[major])),
        code: OwnCode::InFile(path.to_owned()),
        ..Needs::default()
    };
    let mut target = Simulated::new(file_name(path), TargetKind::Binary, needs, process, errors);
    target.is_guessed = is_guessed;
    Ok(target)
}

/// The name under which the program, or a library that came with it, opens cuDNN at run time.
fn opened_by_name(process: &Process, usual: &Needs) -> Option<(String, ObjectId)> {
    let objects = process.objects.iter().enumerate();
    let mut its_own = objects.filter(|(_, object)| {
        !matches!(
            object.found_by(),
            FoundBy::Cache | FoundBy::SystemFolder | FoundBy::Preload | FoundBy::KnownDll | FoundBy::ApiSet
        )
    });
    its_own.find_map(|(id, object)| {
        let mut texts =
            Contents::open(&process.loader.host, &object.path)?.texts(names::prefix(process.os()), CONSTANTS_LIMIT);
        texts.retain(|text| names::is_front(text));
        // Programs try several names in turn, so one that is there is enough.
        let rank = |name: &String| {
            (
                process.search(name, Some(id)).winner().is_some(),
                usual.front_name.as_ref() == Some(name),
                names::major_of(name),
            )
        };
        Some((texts.into_iter().max_by_key(rank)?, id))
    })
}
