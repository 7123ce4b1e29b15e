//! Ordinary libraries that a program or cuDNN cannot start without: zlib, and the C and C++ runtimes.

use std::path::Path;

use crate::cudnn::{Supplier, names};
use crate::fix::{Change, Packages, Remedy};
use crate::host::{file_name, folder_of};
use crate::loader::{Fault, Rule};
use crate::platform::LIBRARY_PATH_VARIABLE;
use crate::programs::{Programs, Source, Target, is_about_driver, requester, wanted_name};
use crate::system::PackageManager::{Apt, Dnf, Pacman, Zypper};
use crate::toolkit::catalog;
use crate::{Code, Facts, Finding, Signature};

/// A library other than CUDA's that cuDNN or the program links to is absent or too old.
pub static DEPENDENCY_MISSING: Code = Code {
    id: "dependency-missing",
    title: "A system library that cuDNN or the program needs is absent or too old",
    explanation: "cuDNN needs zlib and the C and C++ runtimes, which slim images leave out and old systems \
        have too old. cuDNN's own message does not name them: it says only that it cannot load a symbol.\n\n\
        On Windows these are Microsoft's Visual C++ runtime and, for cuDNN 8 before 8.9.4, zlibwapi.dll. \
        Windows then names the DLL that it was asked for, and not the one that is missing.\n\n\
        On Linux, cuDNN 8 before 8.7 also needs libcuda.so, a link to the driver's library that containers and \
        WSL often lack.",
    cure: "Install that one library's package. A C library that is too old takes a newer system or container \
        image, or an older cuDNN; never replace the system's C library by hand.",
    signatures: &[
        Signature::new(9, &["GLIBC_2.", "not found"]),
        Signature::new(9, &["GLIBCXX_", "not found"]),
        Signature::new(9, &["CXXABI_", "not found"]),
        Signature::new(10, &["libz.so.1", "cannot open shared object file"]),
        Signature::new(10, &["libcuda.so: cannot open"]),
        Signature::new(10, &["Could not lo", "zlibwapi.dll"]),
        Signature::new(3, &["Invalid handle. Cannot load symbol"]),
        Signature::new(4, &["WinError 126"]),
        Signature::new(6, &["WinError 1114"]),
        Signature::new(6, &["initialization routine failed", "DLL"]),
        Signature::new(4, &["Error code 126"]),
    ],
};

/// A library with its package for apt, dnf, zypper, pacman and conda.
const PACKAGES: &[(&str, [&str; 5])] = &[
    ("libz.so.1", ["zlib1g", "zlib", "libz1", "zlib", "libzlib"]),
    ("libstdc++.so.6", ["libstdc++6", "libstdc++", "libstdc++6", "gcc-libs", "libstdcxx"]),
    ("libgcc_s.so.1", ["libgcc-s1", "libgcc", "libgcc_s1", "gcc-libs", "libgcc"]),
    ("libgomp.so.1", ["libgomp1", "libgomp", "libgomp1", "gcc-libs", "libgomp"]),
];

/// CUDA's libraries are the toolkit probe's, and the driver's are the driver probe's.
pub(super) fn of_program(programs: &Programs, facts: &Facts<'_>, target: &Target) -> Vec<Finding> {
    target.faults.iter().filter_map(|fault| dependency_finding(programs, facts, target, fault)).collect()
}

/// The finding for a fault, if it is about an ordinary library.
pub fn dependency_finding(programs: &Programs, facts: &Facts<'_>, target: &Target, fault: &Fault) -> Option<Finding> {
    let name = wanted_name(fault);
    if is_about_driver(fault) || catalog::of_file(&name).is_some() || names::parse(&name).is_some() {
        return None;
    }
    if name == catalog::DRIVER_LINK {
        return driver_link_missing(programs, facts, target, fault);
    }
    let user = requester(fault).map_or_else(|| target.who().to_owned(), file_name);
    let on_windows = super::windows::supply(programs, facts, target, fault);
    let finding = match fault {
        Fault::Unresolved(search) => {
            let refused = search.refused().map(|(file, defect)| format!("{} {defect}.", file.path.display()));
            let state = if refused.is_some() { "cannot be loaded" } else { "is missing" };
            let finding = DEPENDENCY_MISSING.fail(format!("{user} needs {name}, which {state}"));
            let place = search.refused().map_or(search.name.as_path(), |(file, _)| &file.path);
            finding
                .with_evidence(refused)
                .remedy(on_windows.unwrap_or_else(|| supply(programs, facts, target, &name, place)))
        }
        Fault::Lacks { provider, what, .. } => {
            let found = provider.winner()?;
            let finding = DEPENDENCY_MISSING.fail(format!("{user} needs a newer {name}")).because(format!(
                "{} lacks {what}. It was found through {}.",
                found.path.display(),
                found.rule
            ));
            let folder = folder_of(&found.path);
            let removal = Remedy::new(format!("Take {} out of {LIBRARY_PATH_VARIABLE}.", folder.display()))
                .change(Change::Remove(LIBRARY_PATH_VARIABLE, folder.to_owned()));
            let conda = programs.environment.as_ref().and_then(|environment| environment.conda.as_ref());
            let in_conda = conda.filter(|conda| found.path.starts_with(&conda.prefix)).zip(packages(&name));
            let newer = match in_conda {
                Some((conda, [.., package])) => {
                    Remedy::new(format!("Update {package}.")).then(conda.install(&["--update-specs", package]))
                }
                None if cfg!(windows) => {
                    on_windows.unwrap_or_else(|| supply(programs, facts, target, &name, &found.path))
                }
                None => Remedy::new(format!(
                    "Use a newer system or container image, one whose {name} has {what}, or an older build of {user}."
                )),
            };
            finding.with_remedies((found.rule == Rule::LibraryPath).then_some(removal)).remedy(newer)
        }
    };
    Some(finding.with_evidence(fault.as_windows_reports_it()).about(name).affecting(&target.name))
}

/// Without the driver's library itself, the fault is the driver probe's.
fn driver_link_missing(programs: &Programs, facts: &Facts<'_>, target: &Target, fault: &Fault) -> Option<Finding> {
    let name = catalog::DRIVER_LINK;
    let driver = target.process.search(catalog::DRIVER, None).winner()?.path.clone();
    let index = programs.targets.iter().position(|other| other.name == target.name)?;
    let user = requester(fault).map_or_else(|| target.who().to_owned(), file_name);
    let remedy = Remedy::new(format!("Make a link named {name}, in a folder on {LIBRARY_PATH_VARIABLE}."))
        .then(Supplier::new(facts, programs, index).link_in_own_folder(name, &driver));
    let finding = DEPENDENCY_MISSING
        .fail(format!("{user} needs {name}, which is missing"))
        .because(format!("The driver's library is found only as {}.", driver.display()));
    Some(finding.remedy(remedy).about(name).affecting(&target.name))
}

fn packages(name: &str) -> Option<[&'static str; 5]> {
    PACKAGES.iter().find(|(library, _)| *library == name).map(|(_, packages)| *packages)
}

fn supply(programs: &Programs, facts: &Facts<'_>, target: &Target, name: &str, place: &Path) -> Remedy {
    let skips_path = target.skips_path();
    let environment = programs.environment.as_ref();
    let conda =
        environment.and_then(|environment| environment.conda.as_ref()).filter(|_| target.needs.source == Source::Conda);
    let manager = facts.system().distribution.package_manager();
    let own_wheel = || {
        let installed = target.framework().filter(|_| packages(name).is_none())?;
        Some((environment?.pip_for(installed.site())?, installed.wheels.first()?))
    };
    match (packages(name), conda, manager, own_wheel()) {
        (Some([.., package]), Some(conda), ..) => {
            Remedy::new(format!("Install {package}.")).then(conda.install(&["--force-reinstall", package]))
        }
        (Some(packages), None, Some(manager), _) => {
            let package = packages[[Apt, Dnf, Zypper, Pacman].iter().position(|known| *known == manager).unwrap_or(0)];
            // Where the installer still lists the package, only a reinstall brings the file back.
            let install = if manager == Apt || place.is_absolute() {
                Packages(manager).reinstall(&[package])
            } else {
                Packages(manager).install(&[package])
            };
            Remedy::new(format!("Install {package}.")).then(install)
        }
        (.., Some((pip, wheel))) => Remedy::new(format!("Reinstall {}, which brings that file.", wheel.name))
            .then(pip.reinstall(&wheel.origin())),
        _ if cfg!(windows) && skips_path => Remedy::new(format!(
            "Give the folder of {name} to os.add_dll_directory before the import. PATH does not help."
        )),
        _ => Remedy::new(format!(
            "Install the package that provides {name}, or add its folder to {LIBRARY_PATH_VARIABLE}."
        )),
    }
}
