//! A copy whose own files are at fault: missing, damaged or foreign.

use std::path::Path;

use super::{Case, unreadable};
use crate::cudnn::{Install, Owner, names, parts};
use crate::host::file_name;
use crate::loader::{Defect, Fault};
use crate::programs::Kind;
use crate::wording::listed;
use crate::{Code, Finding, Signature};

pub static CUDNN_INCOMPLETE: Code = Code {
    id: "cudnn-incomplete",
    title: "A part of cuDNN is missing",
    explanation: "cuDNN is a small front library and seven or more parts, which it opens only when a call needs \
        them. With a part missing it still loads and may even report its version; later it aborts the \
        program, or finds no way to run a convolution.",
    cure: "Reinstall the whole of cuDNN, never a single file. pip needs --force-reinstall, since it still lists the wheel.",
    signatures: &[
        Signature::new(7, &["Unable to load any of {libcudnn"]),
        Signature::new(7, &["CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED"]),
        Signature::new(5, &["Could not load library libcudnn_"]),
        Signature::new(5, &["Invalid handle. Cannot load symbol cudnn"]),
        Signature::new(5, &["libcudnn_", "cannot open shared object file"]),
    ],
};

pub static CUDNN_DAMAGED: Code = Code {
    id: "cudnn-damaged",
    title: "One of cuDNN's files is empty, cut short, not a library, or a dead link",
    explanation: "A full disk or an interrupted download leaves a file cut short, which crashes programs with \
        a bus error. Copying through a file system or zip file without symbolic links turns the links into \
        tiny text files.",
    cure: "Put the links back, or reinstall cuDNN. Check first that the disk has room.",
    signatures: &[
        Signature::new(10, &["libcudnn", "file too short"]),
        Signature::new(9, &["libcudnn", "invalid ELF header"]),
        Signature::new(3, &["Bus error"]),
        Signature::new(1, &["file too short"]),
    ],
};

pub static CUDNN_WRONG_PLATFORM: Code = Code {
    id: "cudnn-wrong-platform",
    title: "This cuDNN is built for another processor or operating system",
    explanation: "NVIDIA's downloads for x86-64, Arm and Windows look alike. The loader passes over a library \
        for another processor and then says only that there is no such file.",
    cure: "Replace it with the download for this machine.",
    signatures: &[Signature::new(9, &["libcudnn", "wrong ELF class"]), Signature::new(6, &["WinError 193"])],
};

/// What is wrong with the files that the target got.
pub(super) fn judge(case: &Case<'_>) -> Option<Finding> {
    let searches = case.target.cudnn.faults.iter().filter(|_| !case.check.is_whole()).filter_map(|fault| match fault {
        Fault::Unresolved(search) if names::parse(&file_name(&search.name)).is_some() => Some(search),
        _ => None,
    });
    let refused = searches
        .clone()
        .filter_map(|search| search.refused())
        .find_map(|(file, defect)| of_file(case, &file.path, defect));
    let missing = || {
        let names = searches.clone().map(|search| file_name(&search.name)).chain(newer_part_missed(case));
        let names = crate::wording::distinct(names);
        case.supplier.current().filter(|_| !names.is_empty()).map(|install| incomplete(case, install, &names))
    };
    refused.or_else(|| another_library(case)).or_else(missing)
}

/// Some releases do without a part that they look for, so only a failed load shows that this one cannot.
fn newer_part_missed(case: &Case<'_>) -> Option<String> {
    let (said, install) = (case.failure()?.last_words.as_ref()?, case.supplier.current()?);
    let optional = parts::of(install.major).iter().filter(|part| part.optional_from.is_some());
    let mut absent = optional.filter(|part| install.files.iter().all(|file| file.part.as_deref() != Some(part.name)));
    absent
        .find(|part| said.contains(&format!("cudnn_{}", part.name)))
        .map(|part| names::file(Some(part.name), install.major))
}

/// A link that gives some other library the name of one of cuDNN's.
fn another_library(case: &Case<'_>) -> Option<Finding> {
    let (prediction, objects) = (&case.target.cudnn, &case.target.process.objects);
    let (path, own_name) = prediction.front.iter().chain(&prediction.parts).find_map(|id| {
        let (path, own_name) = (&objects[*id].path, objects[*id].library.soname.as_ref()?);
        names::parse(own_name).is_none().then_some((path, own_name))
    })?;
    let install = case.cudnn.install_of(path).filter(|_| !case.check.is_whole())?;
    let supply = if install.files.len() > 1 { case.supplier.repairing(install) } else { case.supplier.new_cudnn() };
    let finding = CUDNN_DAMAGED.fail(format!("{} is not cuDNN, but {own_name} under its name", path.display()));
    let wrong = install.files.iter().filter(|file| file.path == *path).map(|file| install.set_aside(file));
    Some(finding.about(install.place.display()).remedy(supply.then_setting_aside(wrong)))
}

/// A running process opens each part at the first call that needs it, so its folder must hold them all.
pub(super) fn not_loaded_yet(case: &Case<'_>) -> Option<Finding> {
    let install = case.supplier.current().filter(|_| matches!(case.target.kind, Kind::Running))?;
    let is_mapped = |path: &Path| case.check.files.iter().any(|file| file.part == names::part_of(path));
    of_install(case, install).filter(|_| install.defects.iter().any(|(path, _)| !is_mapped(path)))
}

/// What a copy's files show, without regard to any search.
pub(super) fn of_install(case: &Case<'_>, install: &Install) -> Option<Finding> {
    let present = install.defects.iter().find(|(_, defect)| *defect != Defect::Missing);
    let missing: Vec<String> = install.defects.iter().map(|(path, _)| file_name(path)).collect();
    present
        .and_then(|(path, defect)| of_file(case, path, defect))
        .or_else(|| (!missing.is_empty()).then(|| incomplete(case, install, &missing)))
}

/// The finding for a file that is there and that the loader refuses.
pub(super) fn of_file(case: &Case<'_>, path: &Path, defect: &Defect) -> Option<Finding> {
    let install = case.cudnn.install_of(path)?;
    let summary = format!("{} {defect}", path.display());
    let finding = match defect {
        Defect::Unreadable => unreadable::files_of(install, summary),
        Defect::OtherProcessor(_) | Defect::OtherSystem(_) => CUDNN_WRONG_PLATFORM
            .fail(summary)
            .because("Programs report this as a missing or invalid file.")
            .remedy(case.supplier.repairing(install)),
        _ => CUDNN_DAMAGED.fail(summary).with_evidence(seen(case)).remedy(case.supplier.repairing(install)),
    };
    Some(finding.about(install.place.display()))
}

/// What the real load did.
pub(super) fn seen(case: &Case<'_>) -> Option<String> {
    case.failure().map(|failure| format!("In a real load, {}.", failure.what))
}

fn incomplete(case: &Case<'_>, install: &Install, missing: &[String]) -> Finding {
    if install.is_jit_edition && install.defects.is_empty() {
        return CUDNN_INCOMPLETE
            .fail(format!(
                "{} needs all of cuDNN, and gets the JIT edition, which has only the graph API",
                case.target.who()
            ))
            .about(install.place.display())
            .because(format!("It is in {}.", install.folder.display()))
            .remedy(case.supplier.new_cudnn());
    }
    let summary = match &install.owner {
        owner if install.files.is_empty() && !matches!(owner, Owner::Nobody) => {
            format!("{owner} is listed as installed, but its files are gone")
        }
        _ => format!("cuDNN {} lacks {}", install.release(), listed(missing)),
    };
    CUDNN_INCOMPLETE
        .fail(summary)
        .about(install.place.display())
        .because(format!(
            "{} should be in {}.",
            if missing.len() == 1 { "It" } else { "They" },
            install.folder.display()
        ))
        .with_evidence(seen(case))
        .remedy(case.supplier.repairing(install))
}
