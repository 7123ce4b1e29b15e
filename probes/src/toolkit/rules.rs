//! The rules of the `toolkit` probe.

use serde_json::json;

use super::{Installation, Libraries, Toolkit, catalog};
use crate::cudnn::{Cudnn, Supplier, asking_for_access, making_readable};
use crate::fix::{Action, Remedy};
use crate::host::{file_name, folder_of};
use crate::loader::{Defect, Fault};
use crate::programs::{Programs, Source, requester, wanted_name};
use crate::wording::{distinct, listed};
use crate::{Code, Facts, Finding, Outcome, Signature, Unchecked};

static CUDA_LIBRARY_MISSING: Code = Code {
    id: "cuda-library-missing",
    title: "cuBLAS, or another CUDA library that is needed, is absent or out of reach",
    explanation: "cuDNN opens cuBLAS by name at the first convolution, long after it seemed to load, and \
        frameworks need further CUDA libraries. The number in the name matters: CUDA 13's libcublas.so.13 \
        does not serve a program that asks for libcublas.so.12.\n\n\
        A missing NVRTC is a warning, since only the operations that cuDNN compiles at run time need it.",
    cure: "Install that library for the right CUDA major, or add the folder that has it to the search path. \
        Majors can be installed side by side. Never link one major's file under another's name.",
    signatures: &[
        Signature::new(9, &["libcublas", "cannot open shared object file"]),
        Signature::new(9, &["libcublas", "is not found or cannot be loaded"]),
        Signature::new(9, &["cublas64_", "is not found"]),
        Signature::new(9, &["Could not lo", "cublasLt64_"]),
        Signature::new(9, &["cublasLt64_", "is not found"]),
        Signature::new(9, &["cublasLt64_", "which is missing"]),
        Signature::new(9, &["Cannot load symbol cublasLt"]),
        Signature::new(9, &["libcudart.so", "cannot open shared object file"]),
        Signature::new(9, &["libnvrtc.so", "cannot open shared object file"]),
        Signature::new(9, &["libcufft.so", "cannot open shared object file"]),
        Signature::new(9, &["libcurand.so", "cannot open shared object file"]),
        Signature::new(9, &["libcusparse", "cannot open shared object file"]),
        Signature::new(5, &["Cannot dlopen some GPU libraries"]),
    ],
};

static CUDA_LIBRARY_CONFLICT: Code = Code {
    id: "cuda-library-conflict",
    title: "The wrong copy of a CUDA library wins over the one that the program needs",
    explanation: "All minors of one CUDA major share their libraries' names. An older toolkit on the search \
        path then supplies a library, often nvJitLink, that lacks a function which a newer library calls.\n\n\
        A cuBLAS that was linked or renamed from another CUDA major is a conflict too.",
    cure: "Take the older toolkit's folder out of the search path. Changing the system's toolkit does not mend a wheel.",
    signatures: &[
        Signature::new(10, &["undefined symbol: __nvJitLink"]),
        Signature::new(8, &["Unable to load cuSPARSE"]),
        Signature::new(8, &["undefined symbol: cublas"]),
        Signature::new(8, &["undefined symbol: nccl"]),
    ],
};

pub(super) const CODES: &[&Code] = &[&CUDA_LIBRARY_MISSING, &CUDA_LIBRARY_CONFLICT];

pub(super) fn judge(toolkit: &Toolkit, facts: &Facts<'_>) -> Outcome {
    let Some(programs) = facts.get::<Programs>() else {
        return Outcome::unchecked(Unchecked::Blocked, "the programs must be read first");
    };
    let mut findings = Vec::new();
    for (index, libraries) in toolkit.libraries.iter().enumerate() {
        let supplier = Supplier::new(facts, programs, index);
        let found = missing(&supplier, libraries)
            .into_iter()
            .chain(
                misnamed(&supplier, libraries).map_or_else(|| conflict(&supplier, libraries), |finding| vec![finding]),
            )
            .chain(no_nvrtc(&supplier, libraries));
        findings.extend(found.map(|finding| finding.affecting(&supplier.target.name)));
    }
    let for_cudnn = distinct(toolkit.libraries.iter().flat_map(|libraries| &libraries.for_cudnn));
    let as_data = |found: &Installation| json!({ "home": found.home.to_string_lossy(), "version": found.version, "nvcc": found.nvcc.is_some() });
    Outcome {
        findings,
        details: toolkit
            .installations
            .iter()
            .map(|found| format!("{}; found through {}", described(found), found.source))
            .chain(for_cudnn.iter().map(|file| format!("cuDNN gets {}", file.display())))
            .collect(),
        facts: json!({ "version": toolkit.in_use_version(), "toolkits": toolkit.installations.iter().map(as_data).collect::<Vec<_>>() }),
        ..Outcome::checked(summary(toolkit, programs, facts))
    }
}

fn described(found: &Installation) -> String {
    let version = found.version.as_ref().map_or_else(|| "an unknown release".to_owned(), ToString::to_string);
    format!("{version} in {}{}", found.home.display(), if found.nvcc.is_some() { "" } else { ", without nvcc" })
}

fn summary(toolkit: &Toolkit, programs: &Programs, facts: &Facts<'_>) -> String {
    let in_use = match toolkit.installations.first() {
        Some(found) if found.source == "wheels" && found.nvcc.is_none() => {
            format!("CUDA {} from wheels, without nvcc", listed(&found.version))
        }
        Some(found) => described(found),
        None => "none, which running cuDNN does not need".to_owned(),
    };
    let on_wheels = programs.targets.iter().filter(|target| {
        matches!(target.needs.source, Source::OwnWheels | Source::Itself) && target.framework().is_some()
    });
    let names: Vec<&String> = on_wheels.map(|target| &target.name).collect();
    let has_system_toolkit = toolkit.installations.first().is_some_and(|found| found.source != "wheels");
    let cublas = match facts.get::<Cudnn>() {
        _ if has_system_toolkit && !names.is_empty() => format!("; wheels serve {}", listed(names)),
        Some(_) if toolkit.libraries.iter().any(|libraries| !libraries.for_cudnn.is_empty()) => {
            "; cuBLAS found".to_owned()
        }
        _ => String::new(),
    };
    let lacks_nvrtc = toolkit.libraries.iter().any(|libraries| libraries.nvrtc_fault.is_some());
    format!("{in_use}{cublas}{}", if lacks_nvrtc { "; cuDNN does not find NVRTC" } else { "" })
}

fn evidence(fault: &Fault) -> Option<String> {
    let Fault::Unresolved(search) = fault else { return None };
    let needed = |user| format!("{} needs {}.", file_name(user), search.name.display());
    search.refused().map(|(file, defect)| format!("{} {defect}.", file.path.display())).or(requester(fault).map(needed))
}

fn missing(supplier: &Supplier<'_>, libraries: &Libraries) -> Option<Finding> {
    let names = Some(supplier.missing_libraries()).filter(|names| !names.is_empty())?;
    let finding = CUDA_LIBRARY_MISSING
        .fail(format!("{} does not find {}", supplier.target.who(), listed(&names)))
        .about(listed(&names))
        .with_evidence(libraries.faults.iter().filter_map(evidence).take(3))
        .with_evidence(libraries.faults.first().and_then(Fault::as_windows_reports_it))
        .with_evidence(supplier.whereabouts(&names));
    let refused = libraries.faults.iter().filter_map(|fault| fault.search()?.refused());
    let closed = distinct(refused.filter(|(_, defect)| **defect == Defect::Unreadable).map(|(file, _)| &*file.path));
    let opening = (!closed.is_empty()).then(|| making_readable(&closed));
    Some(
        finding
            .with_remedies(opening)
            .with_remedies(supplier.matching_cudnn())
            .with_remedies(supplier.libraries(&names))
            .with_remedies(supplier.closed_toolkit().map(asking_for_access)),
    )
}

fn no_nvrtc(supplier: &Supplier<'_>, libraries: &Libraries) -> Option<Finding> {
    let names = [wanted_name(libraries.nvrtc_fault.as_ref().filter(|_| libraries.faults.is_empty())?)];
    let whereabouts = supplier.whereabouts(&names);
    let summary = format!("cuDNN does not find {}, so its fused operations, such as attention, may fail", names[0]);
    // Older cuDNN wheels look for NVRTC's wheel in the wrong folder, and frameworks ship that way.
    let as_shipped = supplier.target.needs.source == Source::OwnWheels && supplier.is_in_environment(&names[0]);
    let finding = if as_shipped { CUDA_LIBRARY_MISSING.note(summary) } else { CUDA_LIBRARY_MISSING.warn(summary) };
    Some(finding.about(&names[0]).with_evidence(whereabouts).with_remedies(supplier.libraries(&names)))
}

fn misnamed(supplier: &Supplier<'_>, libraries: &Libraries) -> Option<Finding> {
    let (first, all) = (libraries.misnamed.first()?, libraries.misnamed.iter());
    let names: Vec<String> = all.clone().map(|file| file_name(&file.path)).collect();
    let set_aside = all.map(|file| Action::SetAside { file: file.path.clone(), size: file.size, root: !file.writable });
    let remedies = supplier.libraries(&names).into_iter().map(|remedy| remedy.then_setting_aside(set_aside.clone()));
    let finding = CUDA_LIBRARY_CONFLICT
        .fail(format!("{} is really {}, linked or renamed to pass for it", names[0], first.own_name))
        .because(format!(
            "It is in {}. One CUDA major's cuBLAS cannot stand in for another's.",
            folder_of(&first.path).display()
        ));
    Some(finding.with_remedies(remedies))
}

fn conflict(supplier: &Supplier<'_>, libraries: &Libraries) -> Vec<Finding> {
    let lacking = libraries.faults.iter().filter_map(|fault| match fault {
        Fault::Lacks { requester, provider, what } => Some((requester, provider.winner()?, what, fault)),
        Fault::Unresolved(_) => None,
    });
    let finding = |(user, found, what, fault): (&std::path::PathBuf, &crate::loader::Candidate, &String, &Fault)| {
        let name = wanted_name(fault);
        let label = catalog::of_file(&name).map_or(name.as_str(), |library| library.label);
        let newer = Remedy::new(format!("Install a {label} at least as new as {}.", file_name(user)))
            .then(supplier.newer_library(&name));
        CUDA_LIBRARY_CONFLICT
            .fail(format!("{} gets a {name} that is too old for its {}", supplier.target.who(), file_name(user)))
            .about(folder_of(&found.path).display())
            .because(format!("{} lacks {what}. It was found through {}.", found.path.display(), found.rule))
            .with_evidence(fault.as_windows_reports_it())
            .with_remedies(supplier.avoiding(found))
            .with_remedies(supplier.preferring(&name, found))
            .remedy(newer)
    };
    lacking.map(finding).collect()
}
