//! The wrong copy of a CUDA library wins over the one that the program needs.

use model::fault::LibraryFault;
use model::paths::{file_name, folder_of};
use model::search::LoadError;
use model::{Case, Code, Problem, Signature, Subject};

pub static CODE: Code = Code {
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

pub fn rule(case: &Case<'_>) -> Vec<Problem> {
    misnamed(case).map_or_else(
        || case.cuda.errors.iter().filter_map(|error| too_old(case, error)).collect(),
        |problem| vec![problem],
    )
}

fn misnamed(case: &Case<'_>) -> Option<Problem> {
    let first = case.cuda.misnamed.first()?;
    let summary = format!("{} is really {}, linked or renamed to pass for it", file_name(&first.path), first.own_name);
    let problem = CODE
        .failure(LibraryFault::CudaMisnamed(case.cuda.misnamed.clone()), summary)
        .about(Subject::Place(first.path.clone()));
    Some(problem.because(format!(
        "It is in {}. One CUDA major's cuBLAS cannot stand in for another's.",
        folder_of(&first.path).display()
    )))
}

fn too_old(case: &Case<'_>, error: &LoadError) -> Option<Problem> {
    let LoadError::LacksSymbol { requester, provider, what } = error else { return None };
    let found = provider.winner()?;
    let summary =
        format!("{} gets a {} that is too old for its {}", case.target.who(), error.library(), file_name(requester));
    Some(
        CODE.failure(LibraryFault::CudaTooOld(error.clone()), summary)
            .about(Subject::Place(folder_of(&found.path).to_owned()))
            .because(format!(
                "{} lacks {what}. It was found through {}.",
                found.path.display(),
                found.found_by.in_words(case.os)
            ))
            .with_evidence(error.as_windows_reports_it(case.os)),
    )
}
