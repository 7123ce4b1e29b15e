//! Changes where the loader looks.

use std::path::{Path, PathBuf};

use model::Case;
use model::cudnn::{CudnnCopy, windows_layout};
use model::plan::{Change, Plan, Step};
use model::search::Candidate;
use model::system::Os;
use model::wording::{distinct, listed};

use super::{libraries, links};
use crate::installers::archive;
use crate::steps;

/// Takes away the entries of the variables through which unwanted files are found.
pub fn avoiding<'a>(case: &Case<'_>, unwanted: impl IntoIterator<Item = &'a Candidate>) -> Option<Plan> {
    let paths = &case.snapshot.search_paths;
    let removal = |(variable, entry): (&'static str, PathBuf)| {
        let is_written_so =
            variable == "LD_PRELOAD" || paths.libraries.iter().chain(&paths.python).any(|named| named.written == entry);
        let which = if is_written_so { "" } else { "the entry that leads to " };
        Plan::new(format!("Take {which}{} out of {variable}.", entry.display())).change(Change::Remove(variable, entry))
    };
    distinct(unwanted.into_iter().filter_map(|file| case.removable_entry(file)))
        .into_iter()
        .map(removal)
        .reduce(Plan::and)
}

/// Puts a folder ahead of everything else on the search path.
pub fn putting_first(os: Os, folder: &Path) -> Plan {
    let variable = os.library_path_variable();
    Plan::new(format!("Put {} first in {variable}.", folder.display()))
        .change(Change::Prepend(variable, folder.to_owned()))
}

/// On Linux, the ways to show the target a copy that it does not find, with the CUDA libraries that it lacks.
pub fn reaching(case: &Case<'_>, copy: &CudnnCopy) -> Vec<Plan> {
    let (folder, libraries) = (&copy.folder, libraries::steps_for(case, &case.missing_libraries()));
    let start = |summary: String| {
        Plan::new(summary).then(links::putting_back(copy)).then(links::unversioned_front(
            case,
            folder,
            copy.major,
            copy.is_read_only,
        ))
    };
    if case.inventory.indexed_folders.contains(&copy.place) {
        let summary =
            format!("Run ldconfig, so that the system's library index learns of the files in {}.", folder.display());
        return vec![start(summary).then([steps::refresh_index()]).then(libraries)];
    }
    // Every program would load from there, root's too, so it must hold nothing else and be no user's own.
    let is_personal = case.snapshot.system.home.as_ref().is_some_and(|home| folder.starts_with(home));
    let suits_all = copy.is_roots_own && !is_personal && !copy.shares_folder && libraries.is_empty();
    let for_good = suits_all.then(|| Plan {
        is_variant: true,
        ..start("Make it known to every program, for good.".to_owned()).then(steps::index(folder))
    });
    let others = if libraries.is_empty() { "" } else { ", and supply the CUDA libraries that are missing too" };
    let for_now = start(format!("Add {} to LD_LIBRARY_PATH{others}.", folder.display()))
        .then([steps::show(case.os, folder)])
        .then(libraries);
    [for_now].into_iter().chain(for_good).collect()
}

/// On Windows, lets one copy win every search.
pub fn making_way(case: &Case<'_>, wanted: &CudnnCopy) -> Plan {
    let is_rival = |copy: &CudnnCopy| copy.place != wanted.place && copy.major == wanted.major;
    let is_ahead_of_path = |copy: &CudnnCopy| {
        case.is_in_windows_folder(copy) || (case.is_beside_program(copy) && !case.came_with_program(copy))
    };
    let ahead = case.inventory.copies.iter().filter(|copy| is_rival(copy) && is_ahead_of_path(copy));
    let mut changes: Vec<(String, Step)> = ahead
        .map(|copy| {
            (format!("delete the cuDNN DLLs that were copied into {}", copy.folder.display()), archive::deleting(copy))
        })
        .collect();
    let (met, mut first_left) = (case.copies_met(), None);
    let entries = if case.target.skips_path() { &[][..] } else { &case.snapshot.search_paths.libraries };
    let on_path =
        entries.iter().filter_map(|entry| Some((&entry.folder, case.inventory.copy_in(&entry.folder, wanted.major)?)));
    for (entry, copy) in on_path.filter(|(_, copy)| !is_ahead_of_path(copy)) {
        // A toolkit's or a program's folder holds other things, so it stays.
        if is_rival(copy) && met.contains(&copy) && windows_layout::is_cudnns_own(entry) {
            changes
                .push((format!("take {} out of PATH", entry.display()), Change::Remove("PATH", entry.clone()).into()));
        } else {
            first_left = first_left.or(Some(copy));
        }
    }
    let (folder, shown) = (wanted.folder.clone(), wanted.folder.display());
    changes.extend(match first_left {
        None => Some((format!("add {shown} to PATH"), Change::Append("PATH", folder).into())),
        Some(first) => {
            is_rival(first).then(|| (format!("put {shown} first in PATH"), Change::Prepend("PATH", folder).into()))
        }
    });
    let (mut phrases, steps): (Vec<String>, Vec<Step>) = changes.into_iter().unzip();
    let libraries = libraries::steps_for_copy(case, wanted);
    if !libraries.iter().all(|step| steps.contains(step)) {
        phrases.push("supply the CUDA libraries that go with it".to_owned());
    }
    let mut summary = format!("{}.", listed(distinct(phrases)));
    summary[..1].make_ascii_uppercase();
    heeded(case, Plan::new(summary).then(steps).then(libraries))
}

/// Where the load that fails does not search `PATH`, gives Python's way to add the folders instead.
pub fn heeded(case: &Case<'_>, mut plan: Plan) -> Plan {
    let lines = python_lines(plan.changes().filter_map(Change::added_folder));
    if !case.target.skips_path() || lines.is_empty() {
        return plan;
    }
    plan.steps.retain(|step| step.change().and_then(Change::added_folder).is_none());
    if plan.steps.is_empty() {
        plan.summary = "Put these lines at the top of your program, before its imports.".to_owned();
    }
    plan.with_snippet(lines)
        .note("PATH alone would not help, since this load does not search it.")
        .note("To check the result, give your own module to --import.")
}

/// Python that shows these folders both to modules, which ignore `PATH`, and to cuDNN, which heeds nothing else.
pub fn python_lines<'a>(folders: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let entry = |folder: &Path| match folder.to_string_lossy() {
        // A JSON string is a Python string too.
        text if text.contains('"') || text.ends_with('\\') => format!("    {},", serde_json::Value::from(text)),
        text => format!("    r\"{text}\","),
    };
    let entries: Vec<String> = distinct(folders).into_iter().map(entry).collect();
    if entries.is_empty() {
        return entries;
    }
    let start = ["import os", "for folder in ["];
    let end =
        ["]:", "    os.add_dll_directory(folder)", r#"    os.environ["PATH"] = folder + ";" + os.environ["PATH"]"#];
    [start.map(str::to_owned).into(), entries, end.map(str::to_owned).into()].concat()
}
