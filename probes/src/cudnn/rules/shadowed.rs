//! Another copy wins over the target's own, for some of cuDNN's files or for all.

use std::path::Path;

use super::{Case, broken};
use crate::cudnn::{Install, Owner, Supplier, names, parts};
use crate::fix::{Action, Remedy};
use crate::host::{file_name, folder_of};
use crate::loader::{Candidate, Rule};
use crate::programs::Source;
use crate::{Code, Finding, Signature, words};

pub static CUDNN_SHADOWED: Code = Code {
    id: "cudnn-shadowed",
    title: "Another cuDNN wins over the program's own",
    explanation: "cuDNN looks for each of its parts by name, and LD_LIBRARY_PATH is searched before its own \
        folder. Another install there supplies some or all of the parts, so the program gets an older release \
        or a mixture. PYTHONPATH and LD_PRELOAD can do the same. On Windows each DLL comes from the program's \
        folder, System32 or PATH, whichever has it first, so an old release or a stray DLL there wins.\n\n\
        It is a warning when the other copy works for the program.",
    cure: "Leave one whole copy within reach: take the one entry that leads to the other out of the variable. \
        Do not turn off the framework's version check.",
    signatures: &[
        Signature::new(9, &["cuDNN version incompatibility"]),
        Signature::new(8, &["CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"]),
        Signature::new(8, &["libcudnn", "undefined symbol"]),
        Signature::new(8, &["undefined symbol: cudnn"]),
        Signature::new(6, &["Loaded runtime CuDNN library"]),
        Signature::new(6, &["WinError 127"]),
        Signature::new(4, &["unable to find an engine"]),
    ],
};

/// Where a file from outside the target's own copy is to blame for `problem`, says so instead.
pub(super) fn judge(case: &Case<'_>, problem: Option<Finding>) -> Option<Finding> {
    if cfg!(windows) && case.own().is_none_or(|_| case.target.needs.source == Source::Wheels) {
        return super::windows::left_over(case, problem.as_ref()).or(problem);
    }
    let of_front = || {
        case.check
            .files
            .iter()
            .filter_map(|file| case.cudnn.install_of(&file.path))
            .find(|install| !install.is_lone_front())
    };
    // A few files on the path that mix into a whole copy behind them are the strangers, not that copy.
    let is_mixed_into = |good: &&Install| case.check.files.iter().any(|file| file.place == good.place);
    let behind = || super::behind::hidden_copy(case).map(|(_, good)| good).filter(is_mixed_into);
    let Some(home) = case.own().or_else(behind).or_else(of_front) else { return problem };
    let strangers = strangers(case, home);
    let Some((first, other)) = strangers.iter().find_map(|file| Some((file, case.cudnn.install_of(&file.path)?)))
    else {
        return problem;
    };

    // The parts of the copy that `--lib` names were loaded by path, and failed by themselves.
    if case.check.loaded.as_ref().is_some_and(|loaded| loaded.named_copy_failed) {
        return problem;
    }
    let from_home = |file: &&crate::cudnn::File| file.place == home.place;
    let is_same_build = other.version == home.version && other.cuda.zip(home.cuda).is_none_or(|(a, b)| a == b);
    let splits_parts = !is_same_build && case.check.files.iter().filter(from_home).any(|file| file.part.is_some());
    let wrong_cuda = other.cuda != home.cuda && other.cuda.is_some_and(|cuda| !case.supplier.hardware.runs_cuda(cuda));
    // A wheel's parts know the way to cuBLAS's wheel, and another copy's do not.
    let loses_libraries = cfg!(unix)
        && matches!(home.owner, Owner::Wheel(..))
        && strangers.iter().any(|file| case.supplier.lacks_library_for(&file.path));
    let harms = problem.as_ref().is_some_and(Finding::fails) || splits_parts || wrong_cuda || loses_libraries;
    // A copy that only fills in for what the target's own lacks goes away when that is mended.
    let displaces = |file: &Candidate| {
        case.supplier.avoiding(file).is_some() && home.files.iter().any(|own| own.part == names::part_of(&file.path))
    };
    let outlasts_repair = harms && case.own().is_some() && strangers.iter().any(displaces);
    let is_home_good = home.is_sound() && case.target.needs.accepts(&home.release());
    if !is_home_good && !outlasts_repair {
        return broken::of_install(case, home).filter(|_| harms).or(problem);
    }
    if !harms && (is_same_build || case.target.needs.source == Source::Wheels) {
        return problem;
    }

    let who = case.target.who();
    let summary = match (splits_parts, is_same_build) {
        (true, _) => format!("{who} gets parts of cuDNN {} mixed into its own {}", other.release(), home.release()),
        (false, true) => format!("{who} gets a broken cuDNN instead of its own"),
        (false, false) if other.version == home.version => {
            format!("{who} gets cuDNN built for another CUDA instead of its own")
        }
        (false, false) => format!("{who} gets cuDNN {} instead of its own {}", other.release(), home.release()),
    };
    let finding = if harms { CUDNN_SHADOWED.fail(summary) } else { CUDNN_SHADOWED.warn(summary) };
    let result = problem.map(|problem| format!("As a result, {}.", problem.summary));
    let finding = finding
        .about(other.place.display())
        .because(format!(
            "It would load {} from {}, {}.",
            file_name(&first.path),
            folder_of(&first.path).display(),
            why(case, first)
        ))
        .because(format!("Its own is in {}.", home.folder.display()))
        .with_evidence(
            result.or((!harms).then(|| format!("That copy loads, and {}.", case.target.needs.acceptance_in_words()))),
        );
    let for_severity = |remedy: Remedy| if harms || remedy.is_triable() { remedy } else { remedy.into_advice() };
    Some(finding.with_remedies(remedies(case, home, other, &strangers).into_iter().map(for_severity)))
}

/// The files from outside `home` that the target gets, or that end one of its searches.
fn strangers(case: &Case<'_>, home: &Install) -> Vec<Candidate> {
    let (process, library_path) = (&case.target.process, &case.cudnn.library_path);
    let candidate = |path: &Path| {
        let modelled = process.objects.iter().find(|object| object.path == path).map(|object| object.rule().clone());
        let guessed =
            || if library_path.iter().any(|entry| entry == folder_of(path)) { Rule::LibraryPath } else { Rule::Cache };
        Candidate { path: path.to_owned(), rule: modelled.unwrap_or_else(guessed), defect: None, is_relative: false }
    };
    let is_lone = |path: &Path| names::parse(&file_name(path)).is_some_and(|name| name.renamed);
    let got = case
        .check
        .files
        .iter()
        .filter(|file| file.place != home.place && !is_lone(&file.path))
        .map(|file| candidate(&file.path));
    let refused = case.target.cudnn.faults.iter().filter_map(|fault| fault.search()?.refused());
    let fatal = refused.filter(|(file, defect)| {
        defect.ends_search() && case.cudnn.install_of(&file.path).is_some_and(|install| install.place != home.place)
    });
    got.chain(fatal.map(|(file, _)| file.clone())).collect()
}

fn why(case: &Case<'_>, file: &Candidate) -> String {
    let on_python_path =
        case.supplier.programs.environment.as_ref().and_then(|environment| environment.python_path_entry(&file.path));
    let name = names::parse(&file_name(&file.path));
    match &file.rule {
        Rule::LibraryPath if cfg!(windows) => "which is in PATH".to_owned(),
        Rule::LibraryPath => format!("because {} is searched before its own folder", file.rule),
        Rule::Preload => "because LD_PRELOAD names it".to_owned(),
        _ if on_python_path.is_some() => "because PYTHONPATH comes before the environment".to_owned(),
        _ if name.and_then(|name| name.version).is_some_and(|version| version.numbers().len() > 1) => {
            "because cuDNN first asks for the name with the whole version, which its own copy does not have".to_owned()
        }
        rule => format!("which it finds through {rule}"),
    }
}

fn remedies(case: &Case<'_>, home: &Install, other: &Install, strangers: &[Candidate]) -> Vec<Remedy> {
    // Behind the entry that wins there may be further entries that would win next.
    let behind =
        case.cudnn.library_path.iter().filter(|entry| {
            case.cudnn.install_in(entry, home.major).is_some_and(|install| install.place != home.place)
        });
    let behind = behind.map(|entry| Candidate {
        path: entry.join(names::front(home.major)),
        rule: Rule::LibraryPath,
        defect: None,
        is_relative: false,
    });
    let avoiding = case.supplier.avoiding_all(strangers.iter().cloned().chain(behind));
    let first = &strangers[0];
    let is_shipped = |part: &str| home.files.iter().any(|file| file.part.as_deref() == Some(part));
    let unshipped = names::part_of(&first.path)
        .filter(|part| !is_shipped(part) && parts::named(part).is_some_and(|known| known.optional_from.is_some()));
    let asked_by_whole_version = names::parse(&file_name(&first.path))
        .and_then(|name| name.version)
        .is_some_and(|version| version.numbers().len() > 1);
    // A file that is opened by its path, preloaded or found through RPATH comes before any entry.
    let is_searched = |file: &Candidate| !matches!(file.rule, Rule::FullPath | Rule::Preload | Rule::Rpath(_));
    let yields_to_an_entry = !asked_by_whole_version && strangers.iter().all(is_searched);
    let direct = match (&home.owner, unshipped) {
        (Owner::Wheel(wheel, Some(pip)), Some(part)) if wheel.name.starts_with("nvidia-") => {
            let newer = format!("{}>=9.23,<10", wheel.name);
            Some(
                Remedy::new(format!("Upgrade {} to a release that has its own {part} part.", wheel.name))
                    .then(pip.install(&[newer])),
            )
        }
        (Owner::Conda(conda, package), Some(part)) => Some(
            Remedy::new(format!("Upgrade {} to a release that has its own {part} part.", package.name))
                .then(conda.install(&["cudnn>=9.23,<10"])),
        ),
        _ if asked_by_whole_version && matches!(first.rule, Rule::Cache | Rule::SystemFolder) => {
            Some(whole_names(home))
        }
        _ => Some(Supplier::putting_first(&home.folder)).filter(|_| yields_to_an_entry),
    };
    let last_resort = avoiding.is_none().then(|| Supplier::retiring(other));
    [avoiding, direct, last_resort].into_iter().flatten().collect()
}

/// Gives the target's own files the names that cuDNN asks for first.
fn whole_names(home: &Install) -> Remedy {
    let link = |file: &crate::cudnn::File| {
        let name = names::tried_for(file.part.as_ref()?, &home.release()).into_iter().next()?;
        Some(Action::Run {
            words: words!["ln", "-s", file_name(&file.path), home.folder.join(name)],
            root: !home.writable,
        })
    };
    Remedy::new("Give its own parts the names with the whole version too, so that they are found first.")
        .then(home.files.iter().filter_map(link))
}
