//! A copy that holds parts of two releases.

use std::path::Path;

use super::Case;
use super::broken::seen;
use crate::cudnn::install::odd_one_out;
use crate::cudnn::{File, Install, names};
use crate::host::{file_name, folder_of};
use crate::loader::Fault;
use crate::{Code, Finding, Signature};

pub static CUDNN_MIXED: Code = Code {
    id: "cudnn-mixed",
    title: "One folder holds parts of two cuDNN releases",
    explanation: "cuDNN's parts work only with those of the very same release and CUDA build. The names do not \
        show the difference, so copying one release over another can leave a mixture.",
    cure: "Replace all of the folder's cuDNN files with one whole release.",
    signatures: &[
        Signature::new(7, &["CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"]),
        Signature::new(7, &["CUDNN_STATUS_VERSION_MISMATCH"]),
        Signature::new(6, &["libcudnn", "undefined symbol"]),
        Signature::new(5, &["WinError 127"]),
    ],
};

fn build_of(file: &File, by_cuda: bool) -> String {
    let release = file.version.as_ref().filter(|_| !by_cuda).map(|version| format!("release {version}"));
    release.or(file.cuda.map(|cuda| format!("the CUDA {cuda} build"))).unwrap_or_default()
}

pub(super) fn judge(case: &Case<'_>) -> Option<Finding> {
    among(case, &case.check.files)
}

/// A mixture in this copy, whichever files the target gets.
pub(super) fn of_install(case: &Case<'_>, install: &Install) -> Option<Finding> {
    if install.is_sound() { None } else { among(case, &install.files) }
}

fn among(case: &Case<'_>, files: &[File]) -> Option<Finding> {
    let parts: Vec<File> = files.iter().filter(|file| file.part.is_some()).cloned().collect();
    let (file, summary) = match odd_one_out(&parts) {
        Some((odd, usual)) => {
            let by_cuda = odd.version.is_none() || usual.version.is_none() || odd.version == usual.version;
            let (its, theirs) = (build_of(odd, by_cuda), build_of(usual, by_cuda));
            (
                odd.path.clone(),
                format!("{} is of {its}, and {} of {theirs}", file_name(&odd.path), file_name(&usual.path)),
            )
        }
        None if let Some((file, other)) = broken_link(case) => {
            (file.to_owned(), format!("{} and {} are not of one release", file_name(file), file_name(other)))
        }
        None => {
            let file = stranger_by_failure(case)?;
            let summary = format!("{} is not of the same release as the rest of cuDNN", file_name(&file));
            (file, summary)
        }
    };
    let install = case.cudnn.install_of(&file)?;
    let mut finding = CUDNN_MIXED
        .fail(summary)
        .about(install.place.display())
        .because(format!("It is in {}.", folder_of(&file).display()));
    // One whole release would still lack the libraries of its own CUDA.
    finding.explains_symptoms = install.cuda.is_none_or(|cuda| case.supplier.still_missing_with(cuda).is_empty());
    Some(finding.with_evidence(seen(case)).remedy(case.supplier.repairing(install)))
}

/// On Windows, a part that needs a function of another part, and that other part, which lacks it.
fn broken_link<'a>(case: &Case<'a>) -> Option<(&'a Path, &'a Path)> {
    case.target.cudnn.faults.iter().filter(|_| cfg!(windows)).find_map(|fault| match fault {
        Fault::Lacks { requester, provider, .. } => {
            names::part_of(requester).and(names::part_of(&provider.name)).map(|_| (&**requester, &*provider.name))
        }
        Fault::Unresolved(_) => None,
    })
}

/// Most parts do not say their release. One from another shows by its size, or by how the load fails.
fn stranger_by_failure(case: &Case<'_>) -> Option<std::path::PathBuf> {
    let failure = case.failure()?;
    let resized =
        case.supplier.programs.wheels.iter().flat_map(|wheel| &wheel.altered).filter(|(_, size)| size.is_some());
    let by_size =
        resized.map(|(file, _)| file.path.clone()).find(|path| case.check.files.iter().any(|file| file.path == *path));
    let calls_cudnn = |message: &str| {
        message
            .split_once("undefined symbol: ")
            .is_some_and(|(_, symbol)| symbol.to_ascii_lowercase().contains("cudnn"))
    };
    let by_symbol = failure.refusal.clone().filter(|(_, message)| calls_cudnn(message)).map(|(file, _)| file);
    by_size.or(by_symbol).or(failure.mismatched.clone())
}
