//! Cures for ordinary libraries: zlib, and the C and C++ runtimes.

use std::path::Path;

use model::paths::{file_name, folder_of};
use model::plan::{Change, Intent, Plan};
use model::python::Conda;
use model::search::{FoundBy, LoadError};
use model::system::PackageManager::{Apt, Dnf, Pacman, Zypper};
use model::target::{LibrarySource, OldRuntime};
use model::{Case, Version, cuda};

use crate::installers::packages::Packages;
use crate::installers::{conda, pip, winget};
use crate::supply::links;
use crate::{steps, supply};

/// A library with its package for apt, dnf, zypper, pacman and conda.
const PACKAGES: &[(&str, [&str; 5])] = &[
    ("libz.so.1", ["zlib1g", "zlib", "libz1", "zlib", "libzlib"]),
    ("libstdc++.so.6", ["libstdc++6", "libstdc++", "libstdc++6", "gcc-libs", "libstdcxx"]),
    ("libgcc_s.so.1", ["libgcc-s1", "libgcc", "libgcc_s1", "gcc-libs", "libgcc"]),
    ("libgomp.so.1", ["libgomp1", "libgomp", "libgomp1", "gcc-libs", "libgomp"]),
];

const RUNTIME_DLLS: &[&str] = &["vcruntime14", "msvcp14", "vcomp14", "concrt14", "mfc14"];

/// The first cuDNN for Windows that does not link to zlibwapi.dll, which NVIDIA never shipped with it.
const FIRST_WITH_ZLIB: [u32; 3] = [8, 9, 4];

pub fn cures(case: &Case<'_>, error: &LoadError) -> Vec<Plan> {
    let (name, variable) = (error.library(), case.os.library_path_variable());
    let supplied = || on_windows(case, error).unwrap_or_else(|| supplying(case, &name, error.obstacle().is_some()));
    let LoadError::LacksSymbol { requester, provider, what } = error else { return vec![supplied()] };
    let Some(found) = provider.winner() else { return vec![supplied()] };
    let newer =
        match conda_environment(case).filter(|conda| found.path.starts_with(&conda.prefix)).zip(packages_of(&name)) {
            Some((conda, [.., package])) => Plan::new(format!("Update {package}.")).then(conda::install(
                conda,
                Intent::ReplacePackages,
                &["--update-specs", package],
            )),
            None if case.os.is_windows() => supplied(),
            None => Plan::new(format!(
                "Use a newer system or container image, one whose {name} has {what}, or an older build of {}.",
                file_name(requester)
            )),
        };
    let folder = folder_of(&found.path);
    let removal = Plan::new(format!("Take {} out of {variable}.", folder.display()))
        .change(Change::Remove(variable, folder.to_owned()));
    (found.found_by == FoundBy::LibraryPath).then_some(removal).into_iter().chain([newer]).collect()
}

pub fn linking_driver(case: &Case<'_>) -> Option<Plan> {
    let link = case.cuda.unversioned.iter().find(|link| link.name == cuda::DRIVER_LINK)?;
    Some(
        Plan::new(format!("Make a link named {}, in a folder on LD_LIBRARY_PATH.", link.name))
            .then(links::in_own_folder(link, link.file.as_ref()?)),
    )
}

fn conda_environment<'a>(case: &Case<'a>) -> Option<&'a Conda> {
    case.environment()?.conda.as_ref()
}

/// The same, if the target gets its libraries from there.
fn conda_source<'a>(case: &Case<'a>) -> Option<&'a Conda> {
    if case.target.needs.source == LibrarySource::Conda { conda_environment(case) } else { None }
}

fn packages_of(name: &str) -> Option<[&'static str; 5]> {
    PACKAGES.iter().find(|(library, _)| *library == name).map(|(_, packages)| *packages)
}

fn supplying(case: &Case<'_>, name: &str, is_damaged: bool) -> Plan {
    let own_wheel =
        case.target.framework.as_ref().and_then(|installed| installed.wheels.first()).zip(supply::pip_of(case));
    match (packages_of(name), conda_source(case), case.snapshot.system.distribution.package_manager(), own_wheel) {
        (Some([.., package]), Some(conda), ..) => Plan::new(format!("Install {package}.")).then(conda::install(
            conda,
            Intent::ReplacePackages,
            &["--force-reinstall", package],
        )),
        (Some(packages), None, Some(manager), _) => {
            let package = packages[[Apt, Dnf, Zypper, Pacman].iter().position(|known| *known == manager).unwrap_or(0)];
            // Where the installer still lists the package, only a reinstall brings the file back.
            let install = if manager == Apt || is_damaged {
                Packages(manager).reinstall(&[package])
            } else {
                Packages(manager).install(&[package])
            };
            Plan::new(format!("Install {package}.")).then(install)
        }
        (None, .., Some((wheel, pip))) => Plan::new(format!("Reinstall {}, which brings that file.", wheel.name))
            .then(pip::reinstall(&pip, &pip::origin(wheel))),
        _ if case.target.skips_path() => Plan::new(format!(
            "Give the folder of {name} to os.add_dll_directory before the import. PATH does not help."
        )),
        _ => Plan::new(format!(
            "Install the package that provides {name}, or add its folder to {}.",
            case.os.library_path_variable()
        )),
    }
}

/// The cure for a DLL that is missing, of the wrong kind or too old, where one is known.
fn on_windows(case: &Case<'_>, error: &LoadError) -> Option<Plan> {
    let name = error.library().to_lowercase();
    if RUNTIME_DLLS.iter().any(|start| name.starts_with(start)) {
        return Some(new_runtime(case, error.obstacle()));
    }
    if name != "zlibwapi.dll" || case.target.needs.source == LibrarySource::Itself {
        return None;
    }
    if let Some(conda) = conda_source(case) {
        return Some(Plan::new("Install zlibwapi.dll.").then(conda::install(
            conda,
            Intent::InstallPackage,
            &["libzlib-wapi"],
        )));
    }
    let plan = supply::cudnn::upgrading_to(case, &Version::new(&FIRST_WITH_ZLIB))?;
    let cuda = case.current_copy()?.cuda.or(case.cuda_major()).unwrap_or_else(|| case.hardware.usual_cuda().min(12));
    let summary = format!("Upgrade to cuDNN 8.9 for CUDA {cuda}, whose late releases need no zlibwapi.dll.");
    Some(Plan { summary, ..plan }.note("Never take zlibwapi.dll from a DLL download site."))
}

/// `old` is the file of Microsoft's C++ runtime that the program gets now.
pub fn new_runtime(case: &Case<'_>, old: Option<&Path>) -> Plan {
    if let Some(conda) = conda_environment(case).filter(|conda| old.is_some_and(|old| old.starts_with(&conda.prefix))) {
        let arguments = ["--force-reinstall", &format!("vc14_runtime>={}", OldRuntime::first_safe_release())];
        return Plan::new("Update conda's Visual C++ runtime.").then(conda::install(
            conda,
            Intent::ReplacePackages,
            &arguments,
        ));
    }
    let hiding = old.filter(|old| !case.snapshot.search_paths.is_in_windows_folder(case.os, old));
    let more = hiding.map(|file| format!(", and delete {}, which would hide it", file.display()));
    // Without --force, winget does not repair a runtime that it lists.
    Plan::new(format!("Install Microsoft's current Visual C++ runtime{}.", more.unwrap_or_default()))
        .then([winget::install(Intent::ReplacePackages, "Microsoft.VCRedist.2015+.x64", &["--force"])])
        .then(hiding.map(|file| steps::delete(vec![file.to_owned()], true)))
        .chained()
        .note("Without winget, run https://aka.ms/vs/17/release/vc_redist.x64.exe.")
}
