//! What programs lack on Windows alone: Microsoft's C++ runtime, cuDNN 8's zlib, or any GPU build.

use std::path::Path;

use super::DEPENDENCY_MISSING;
use crate::cudnn::Supplier;
use crate::fix::{Action, Remedy, winget};
use crate::host::file_name;
use crate::loader::Fault;
use crate::programs::cpp_runtime::MUTEX_CHANGE;
use crate::programs::{Programs, Source, Target, wanted_name};
use crate::python::Conda;
use crate::report::Need;
use crate::{Facts, Finding, Version, words};

const RUNTIME_DLLS: &[&str] = &["vcruntime14", "msvcp14", "vcomp14", "concrt14", "mfc14"];

fn conda(programs: &Programs) -> Option<&Conda> {
    programs.environment.as_ref()?.conda.as_ref()
}

/// The cure for a DLL that is missing, of the wrong kind or too old, where one is known.
pub(super) fn supply(programs: &Programs, facts: &Facts<'_>, target: &Target, fault: &Fault) -> Option<Remedy> {
    let name = Some(wanted_name(fault).to_lowercase()).filter(|_| cfg!(windows))?;
    if RUNTIME_DLLS.iter().any(|start| name.starts_with(start)) {
        return Some(new_runtime(programs, fault.obstacle()));
    }
    match conda(programs).filter(|_| target.needs.source == Source::Conda) {
        _ if name != "zlibwapi.dll" || target.needs.source == Source::Itself => None,
        Some(conda) => Some(Remedy::new("Install zlibwapi.dll.").then(conda.install(&["libzlib-wapi"]))),
        None => {
            let index = programs.targets.iter().position(|other| other.name == target.name)?;
            Supplier::new(facts, programs, index).cudnn_with_zlib_built_in()
        }
    }
}

/// Only a warning, since a build can opt out of what makes the old runtime crash.
pub(super) fn old_runtime(programs: &Programs, target: &Target) -> Option<Finding> {
    let old = target.old_runtime.as_ref().filter(|_| cfg!(windows))?;
    let (user, needed) = (file_name(&old.user), Version::new(&MUTEX_CHANGE));
    let finding = DEPENDENCY_MISSING
        .warn(format!("{user} is built for Visual C++ runtime {needed} or later, and gets {}", old.release))
        .about(old.file.display())
        .because(format!("It gets {}.", old.file.display()))
        .because("Most such programs crash, or fail with error 1114 (a DLL initialization routine failed).");
    Some(finding.affecting(&target.name).remedy(new_runtime(programs, Some(&old.file)).into_advice()))
}

/// `old` is the runtime's file that the program gets now.
fn new_runtime(programs: &Programs, old: Option<&Path>) -> Remedy {
    if let Some(conda) = conda(programs).filter(|conda| old.is_some_and(|old| old.starts_with(&conda.prefix))) {
        let install = conda.install(&["--force-reinstall", &format!("vc14_runtime>={}", Version::new(&MUTEX_CHANGE))]);
        return Remedy::new("Update conda's Visual C++ runtime.").then(install);
    }
    let hiding = old.filter(|old| !programs.loader.is_in_system_folder(old));
    let more = hiding.map(|file| format!(", and delete {}, which would hide it", file.display()));
    // Without --force, winget does not repair a runtime that it lists.
    Remedy::new(format!("Install Microsoft's current Visual C++ runtime{}.", more.unwrap_or_default()))
        .then([winget("Microsoft.VCRedist.2015+.x64", &["--force"])])
        .then(hiding.map(|file| Action::Delete { files: vec![file.to_owned()], root: true }))
        .chained()
        .note("Without winget, run https://aka.ms/vs/17/release/vc_redist.x64.exe.")
}

/// For a framework whose GPU builds are for Linux only.
pub(super) fn in_wsl(framework: &str) -> Remedy {
    Remedy::new(format!("Install WSL 2, and in it {framework}'s GPU build for Linux."))
        .run_as_root(words!["wsl", "--install", "--no-launch"])
        .needing(Need::Reboot)
        .note("Windows's driver serves WSL too. Run cudnn-doctor's Linux build there for the rest.")
}
