//! Faults of Windows's layouts. No DLL there looks beside itself, so whichever copy comes first in the
//! search wins, one file at a time.

use std::path::PathBuf;

use super::shadowed::CUDNN_SHADOWED;
use super::{Case, absent, broken};
use crate::Finding;
use crate::cudnn::{Install, Owner, Supplier, windows_layout};
use crate::fix::{Action, Change, Remedy, without_repeats};
use crate::programs::Kind;
use crate::wording::listed;

/// Says so, when `PATH` leads to the right release and stops short of its DLLs.
pub(super) fn too_shallow(case: &Case<'_>, install: &Install) -> Option<String> {
    let is_above = |entry: &&PathBuf| {
        let place = case.cudnn.places.get(*entry).filter(|place| windows_layout::is_cudnns_own(place));
        place.is_some_and(|place| *place != install.place && install.place.starts_with(place))
    };
    let entry = case.cudnn.library_path.iter().filter(|_| cfg!(windows)).find(is_above)?;
    Some(format!("PATH has {}, but the DLLs lie deeper, and Windows does not search subfolders.", entry.display()))
}

/// Whether cuBLAS for this copy's CUDA major is at hand. The installer has a copy for each major.
pub(super) fn has_its_cuda(case: &Case<'_>, install: &Install) -> bool {
    install.cuda.is_some_and(|cuda| match &case.target.needs.cuda {
        Some(wanted) => wanted.major() == cuda,
        None => case.supplier.has_cublas_on_path(cuda) || case.supplier.hardware.installed_cuda == Some(cuda),
    })
}

/// The copies that the target's files come from, or that end one of its searches.
fn copies_met<'a>(case: &Case<'a>) -> Vec<&'a Install> {
    let refused = case.target.cudnn.faults.iter().filter_map(|fault| fault.search()?.refused());
    let files = case.check.files.iter().map(|file| &file.path).chain(refused.map(|(file, _)| &file.path));
    let mut met: Vec<&Install> = Vec::new();
    for install in files.filter_map(|file| case.cudnn.install_of(file)).filter(|install| !install.is_lone_front()) {
        if !met.iter().any(|known| known.place == install.place) {
            met.push(install);
        }
    }
    met
}

fn is_on_path(case: &Case<'_>, install: &Install) -> bool {
    case.cudnn.library_path.iter().any(|entry| case.cudnn.places.get(entry) == Some(&install.place))
}

fn is_beside_program(case: &Case<'_>, install: &Install) -> bool {
    case.target.process.program_folder().and_then(|folder| case.cudnn.places.get(folder)) == Some(&install.place)
}

/// What came with a program is mended where it is, and never deleted.
fn came_with_program(case: &Case<'_>, install: &Install) -> bool {
    matches!(case.target.kind, Kind::Binary) && is_beside_program(case, install)
}

/// Why a copy's CUDA major does not suit this machine, with that major.
fn wrong_cuda(case: &Case<'_>, install: &Install) -> Option<(&'static str, u32)> {
    let cuda = install.cuda?;
    let lacks_cublas = case.supplier.missing_libraries().contains(&format!("cublasLt64_{cuda}.dll"));
    match case.supplier.hardware.runs_cuda(cuda) {
        false => Some(("This driver and GPU cannot run", cuda)),
        true => (lacks_cublas && !has_its_cuda(case, install)).then_some(("It finds no cuBLAS for", cuda)),
    }
}

/// Whether these copies are not all of one release and CUDA major, as far as they say.
fn differ(copies: &[&Install]) -> bool {
    let is_other = |a: &Install, b: &Install| {
        a.version.as_ref().zip(b.version.as_ref()).is_some_and(|(a, b)| a != b)
            || a.cuda.zip(b.cuda).is_some_and(|(a, b)| a != b)
    };
    copies.iter().any(|a| copies.iter().any(|b| is_other(a, b)))
}

/// For a target that takes whichever cuDNN it finds: a worse copy wins over one that would serve it.
pub(super) fn left_over(case: &Case<'_>, problem: Option<&Finding>) -> Option<Finding> {
    let met = Some(copies_met(case)).filter(|_| !matches!(case.target.kind, Kind::Running))?;
    let gives_parts =
        |copy: &&Install| case.check.files.iter().any(|file| file.place == copy.place && file.part.is_some());
    let mixes_parts = differ(&met.iter().copied().filter(gives_parts).collect::<Vec<_>>());
    let misfit = met.iter().find_map(|copy| wrong_cuda(case, copy));
    let harms = problem.is_some_and(Finding::fails) || misfit.is_some() || mixes_parts;

    let serves = |copy: &&Install| {
        let is_news = met.iter().any(|other| other.place != copy.place);
        is_news && copy.is_sound() && absent::is_usable(case, copy) && wrong_cuda(case, copy).is_none()
    };
    let rank = |copy: &&Install| (has_its_cuda(case, copy), copy.release(), is_on_path(case, copy));
    let better = case.cudnn.installs.iter().filter(serves).max_by_key(rank);
    let Some(better) = better.filter(|_| !met.iter().any(|copy| came_with_program(case, copy))) else {
        // Its gaps are what let another copy's parts in.
        return met.iter().filter(|_| harms && met.len() > 1).find_map(|copy| broken::of_install(case, copy));
    };
    let winner = met.iter().find(|copy| copy.place != better.place)?;
    let was_meant = matches!(better.owner, Owner::Installer(_)) || is_on_path(case, better);
    let is_activated = matches!(winner.owner, Owner::Wheel(..) | Owner::Conda(..));
    let is_outdated = was_meant && !is_activated && better.release() > winner.release() && has_its_cuda(case, better);
    let is_worth_a_warning = is_outdated && gives_parts(winner) && winner.version.is_some();
    if !harms && !is_worth_a_warning {
        return None;
    }

    let (who, its, other) = (case.target.who(), winner.release(), better.release());
    let summary = match misfit.zip(better.cuda) {
        Some(((_, cuda), wanted)) => format!("{who} gets cuDNN for CUDA {cuda} instead of the one for CUDA {wanted}"),
        None if met.len() > 1 => format!("{who} gets stray DLLs of another cuDNN mixed into {other}"),
        None if its == other => format!("{who} gets a broken cuDNN instead of a sound one"),
        None => format!("{who} gets cuDNN {its} instead of the {other} that is installed too"),
    };
    let why = match winner {
        _ if case.supplier.is_in_system_folder(winner) => "which Windows searches before PATH",
        _ if is_beside_program(case, winner) => "the program's own folder, which Windows searches first",
        _ if is_on_path(case, better) => "which comes first in PATH",
        _ => "which is in PATH",
    };
    let finding = if harms { CUDNN_SHADOWED.fail(summary) } else { CUDNN_SHADOWED.warn(summary) };
    let finding = finding
        .about(winner.place.display())
        .because(format!("It takes DLLs of cuDNN {its} from {}, {why}.", winner.folder.display()))
        .with_evidence(misfit.map(|(why, cuda)| format!("{why} CUDA {cuda}.")))
        .because(format!("There is a whole {}.", better.description()))
        .with_evidence(too_shallow(case, better))
        .with_evidence(problem.map(|problem| format!("As a result, {}.", problem.summary)))
        .with_evidence(
            (!harms).then(|| format!("The older one loads, and {}.", case.target.needs.acceptance_in_words())),
        );
    let remedy = making_way(case, better);
    Some(finding.remedy(if harms || remedy.is_triable() { remedy } else { remedy.into_advice() }))
}

/// Lets one copy win every search.
pub(super) fn making_way(case: &Case<'_>, wanted: &Install) -> Remedy {
    let is_rival = |copy: &&Install| copy.place != wanted.place && copy.major == wanted.major;
    let is_ahead_of_path = |copy: &&Install| {
        case.supplier.is_in_system_folder(copy) || (is_beside_program(case, copy) && !came_with_program(case, copy))
    };
    let mut steps: Vec<(String, Action)> = Vec::new();
    for copy in case.cudnn.installs.iter().filter(is_rival).filter(is_ahead_of_path) {
        steps.push((
            format!("delete the cuDNN DLLs that were copied into {}", copy.folder.display()),
            Supplier::deleting(copy),
        ));
    }

    let (met, mut first_left) = (copies_met(case), None);
    let entries = case.cudnn.library_path.iter().filter(|_| !case.target.skips_path());
    let on_path = entries.filter_map(|entry| Some((entry, case.cudnn.install_in(entry, wanted.major)?)));
    for (entry, copy) in on_path.filter(|(_, copy)| !is_ahead_of_path(copy)) {
        // A toolkit's or a program's folder holds other things, so it stays.
        if is_rival(&copy) && met.iter().any(|got| got.place == copy.place) && windows_layout::is_cudnns_own(entry) {
            steps.push((
                format!("take {} out of PATH", entry.display()),
                Action::Variable(Change::Remove("PATH", entry.clone())),
            ));
        } else {
            first_left = first_left.or(Some(copy));
        }
    }
    let (folder, shown) = (wanted.folder.clone(), wanted.folder.display());
    steps.extend(match first_left {
        None => Some((format!("add {shown} to PATH"), Action::Variable(Change::Append("PATH", folder)))),
        Some(first) => is_rival(&first)
            .then(|| (format!("put {shown} first in PATH"), Action::Variable(Change::Prepend("PATH", folder)))),
    });

    let (mut phrases, actions): (Vec<String>, Vec<Action>) = steps.into_iter().unzip();
    let mut libraries = case.supplier.libraries_for(wanted);
    libraries.retain(|step| !actions.contains(step));
    phrases.extend((!libraries.is_empty()).then(|| "supply the CUDA libraries that go with it".to_owned()));
    phrases.dedup();
    let mut summary = format!("{}.", listed(phrases));
    summary[..1].make_ascii_uppercase();
    case.supplier.heeded(Remedy::new(summary).then(without_repeats(actions.into_iter().chain(libraries))))
}
