//! Search entries that depend on the current folder. The doctor reads what they lead to, and loads none of it.

use std::path::{Path, PathBuf};

use super::{Case, shadowed::CUDNN_SHADOWED};
use crate::Finding;
use crate::cudnn::Install;
use crate::fix::Remedy;
use crate::host::{file_name, folder_of};
use crate::loader::library_path_entries;
use crate::platform::LIBRARY_PATH_VARIABLE;

/// Why a copy that seems to be on the path does not count.
pub(super) fn leading_to(case: &Case<'_>, install: &Install) -> Option<String> {
    let host = &case.supplier.programs.loader.host;
    let in_home = |entry: &PathBuf| {
        entry.strip_prefix("~").is_ok_and(|rest| host.home().is_some_and(|home| home.join(rest) == install.folder))
    };
    library_path_entries(host).iter().any(in_home).then(|| {
        format!("{LIBRARY_PATH_VARIABLE} names it with a tilde that the shell did not expand. Write $HOME instead.")
    })
}

/// The variable and its entry that lead from the current folder to a file.
fn entry_for(case: &Case<'_>, file: &Path) -> Option<(&'static str, PathBuf)> {
    let host = &case.supplier.programs.loader.host;
    let place = |entry: &PathBuf| host.tidy(&host.in_current_folder(entry));
    let in_library_path =
        library_path_entries(host).into_iter().find(|entry| entry.is_relative() && place(entry) == folder_of(file));
    let in_python_path = || {
        host.all_entries("PYTHONPATH").into_iter().find(|entry| entry.is_relative() && file.starts_with(place(entry)))
    };
    in_library_path.map(|entry| (LIBRARY_PATH_VARIABLE, entry)).or_else(|| Some(("PYTHONPATH", in_python_path()?)))
}

/// How the current folder comes into it.
pub(super) fn evidence(case: &Case<'_>) -> Option<String> {
    let file = case.target.relative_file.as_ref()?;
    Some(match entry_for(case, file) {
        Some((variable, entry)) if entry.as_os_str().is_empty() => {
            format!("{variable} has an empty entry, which stands for the current folder.")
        }
        Some((variable, entry)) => format!("{variable} has the relative entry {}.", entry.display()),
        None => format!("A relative path leads from the current folder to {}.", file.display()),
    })
}

/// Nothing is wrong with the files as far as reading shows, and no real load has confirmed it.
pub(super) fn judge(case: &Case<'_>) -> Option<Finding> {
    let file = case.target.relative_file.as_ref()?;
    let folder = folder_of(file);
    let remedy = match entry_for(case, file) {
        Some((variable, entry)) => {
            let place = case.supplier.programs.loader.host.in_current_folder(&entry);
            Remedy::new(format!("If that is meant, name {} in {variable} by its full path.", place.display()))
                .note(format!("Otherwise, take that entry out of {variable}."))
        }
        None => Remedy::new(format!("To have it loaded, check it with --lib {}.", folder.display())),
    };
    let finding = CUDNN_SHADOWED
        .warn(format!("{} gets {} only when it is started in this folder", case.target.who(), file_name(file)))
        .with_evidence(evidence(case))
        .because("The doctor loads nothing from the current folder, so cuDNN was read and not loaded.");
    Some(finding.remedy(remedy))
}
