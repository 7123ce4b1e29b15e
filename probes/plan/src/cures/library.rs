//! Cures for the CUDA libraries that a target or its cuDNN needs.

use std::path::PathBuf;

use model::fault::LibraryFault;
use model::paths::{file_name, folder_of};
use model::plan::Plan;
use model::search::{Defect, LoadError};
use model::target::Target;
use model::wording::distinct;
use model::{Case, cuda};

use super::dependency;
use crate::supply::{libraries, search_path};
use crate::{steps, supply};

pub fn cures(case: &Case<'_>, fault: &LibraryFault) -> Vec<Plan> {
    match fault {
        LibraryFault::CudaMissing(names) => missing(case, names),
        LibraryFault::NvrtcMissing(name) => vec![libraries::supplying(case, std::slice::from_ref(name))],
        LibraryFault::CudaMisnamed(files) => {
            let names: Vec<String> = files.iter().map(|file| file_name(&file.path)).collect();
            vec![steps::then_setting_aside(libraries::supplying(case, &names), files)]
        }
        LibraryFault::CudaTooOld(error) => too_old(case, error),
        LibraryFault::Dependency(error) => dependency::cures(case, error),
        LibraryFault::DriverLinkMissing => dependency::linking_driver(case).into_iter().collect(),
        LibraryFault::OldRuntime(old) => vec![dependency::new_runtime(case, Some(&old.file))],
        LibraryFault::NeedsPreload => vec![prelude(case.target)],
    }
}

fn missing(case: &Case<'_>, names: &[String]) -> Vec<Plan> {
    let refused = case.cuda.errors.iter().filter_map(LoadError::refused);
    let closed =
        distinct(refused.filter(|(_, defect)| **defect == Defect::Unreadable).map(|(file, _)| file.path.clone()));
    let closed_toolkit = case.inventory.closed_folders.iter().find(|folder| folder.to_string_lossy().contains("cuda"));
    let plans = [
        (!closed.is_empty()).then(|| steps::making_readable(case.os, &closed)),
        supply::cudnn::matching_other_libraries(case),
        Some(libraries::supplying(case, names)),
        closed_toolkit.map(|folder| steps::asking_for_access(case.os, folder)),
    ];
    plans.into_iter().flatten().collect()
}

fn too_old(case: &Case<'_>, error: &LoadError) -> Vec<Plan> {
    let LoadError::LacksSymbol { requester, provider, .. } = error else { return Vec::new() };
    let (name, found) = (error.library(), provider.winner());
    let other_folder =
        case.toolkits.folders_with(&name).find(|folder| found.is_none_or(|found| folder_of(&found.path) != *folder));
    let label = cuda::of_file(&name).map_or(name.as_str(), |library| library.label);
    let newer = Plan::new(format!("Install a {label} at least as new as {}.", file_name(requester)))
        .then(libraries::upgrading(case, name.clone()));
    [
        search_path::avoiding(case, found),
        other_folder.map(|folder| search_path::putting_first(case.os, folder)),
        Some(newer),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn prelude(target: &Target) -> Plan {
    let shown = search_path::python_lines(target.prelude_folders.iter().map(PathBuf::as_path));
    let lines = if shown.is_empty() { "this line" } else { "these lines" };
    Plan::new(format!("Run {lines} in your program before it uses {}.", target.name))
        .with_snippet(shown)
        .with_snippet(target.prelude.clone())
}
