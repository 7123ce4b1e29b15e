//! The target finds no cuDNN: there is none, or it lies where the target does not look.

use super::{Case, broken, unreadable, versions, windows};
use crate::cudnn::{Install, Owner, names};
use crate::fix::{Action, Change, Remedy};
use crate::loader::{Defect, Fault, Search};
use crate::platform::LIBRARY_PATH_VARIABLE;
use crate::programs::{Kind, Source};
use crate::wording::{distinct, listed};
use crate::{Code, Finding, Signature};

pub static CUDNN_NOT_FOUND: Code = Code {
    id: "cudnn-not-found",
    title: "No suitable cuDNN is installed",
    explanation: "The program asks for cuDNN, and the doctor found no copy that it could use: not on the \
        search path, in the Python environment, in a toolkit, or under /opt, /usr/local, Program Files or the home folder. \
        cuDNN is not part of the driver or of the CUDA toolkit.",
    cure: "Install the build that suits the driver, the GPU and the program, with the installer that the \
        program came from. If you have a copy elsewhere, check it with --lib.",
    signatures: &[
        Signature::new(6, &["libcudnn.so", "cannot open shared object file"]),
        Signature::new(6, &["cudnn64_", "not found"]),
        Signature::new(4, &["Could not locate cudnn"]),
        Signature::new(4, &["Cannot dlopen some GPU libraries"]),
        Signature::new(4, &["Unable to load cuDNN"]),
    ],
};

pub static CUDNN_NOT_ON_PATH: Code = Code {
    id: "cudnn-not-on-path",
    title: "cuDNN is installed where this program does not look",
    explanation: "A program finds libraries in the folders built into it, in LD_LIBRARY_PATH (PATH on \
        Windows), and in the system's library index. A wheel, a conda environment or an unpacked archive \
        is in none of them until it is added. The index learns of new files only when ldconfig runs.\n\n\
        It is only a note when an environment's own cuDNN loads by its full path, as frameworks load it.",
    cure: "Add that exact folder, for that program. On Linux, PATH has no effect on libraries, and setting \
        LD_LIBRARY_PATH from inside a running Python is too late.",
    signatures: &[
        Signature::new(8, &["libcudnn", "cannot open shared object file"]),
        Signature::new(8, &["Could not locate cudnn"]),
        Signature::new(7, &["Unable to load any of {libcudnn"]),
        Signature::new(6, &["Cannot dlopen some GPU libraries"]),
        Signature::new(6, &["Invalid handle. Cannot load symbol cudnn"]),
        Signature::new(6, &["Unable to load cuDNN"]),
    ],
};

/// The search that failed for want of any cuDNN: the front's, or the first part's behind a lone front.
fn failed_search<'a>(case: &Case<'a>) -> Option<&'a Search> {
    let prediction = &case.target.cudnn;
    let front = case.check.files.first().map(|front| &front.path);
    let is_renamed =
        front.and_then(|front| names::parse(&crate::host::file_name(front))).is_some_and(|name| name.renamed);
    // On Windows, a front library does not even find the parts beside it.
    let home = front.and_then(|front| case.cudnn.install_of(front)).filter(|_| cfg!(windows));
    let is_apart = home.is_some_and(|home| home.is_lone_front() || home.is_sound());
    let is_lone = (is_renamed || is_apart) && prediction.parts.is_empty();
    let unresolved = prediction.faults.iter().filter_map(Fault::search);
    let mut of_cudnn = unresolved.filter(|search| names::parse(&crate::host::file_name(&search.name)).is_some());
    of_cudnn.next().filter(|_| prediction.front.is_none() || (is_lone && !case.check.is_whole()))
}

pub(super) fn judge(case: &Case<'_>) -> Option<Finding> {
    let (search, wanted) = (failed_search(case)?, case.target.needs.cudnn.as_ref()?);
    if let Some(finding) = search.refused().and_then(|(file, defect)| broken::of_file(case, &file.path, defect)) {
        return Some(super::shadowed::judge(case, Some(finding)).expect("a problem stays a finding"));
    }
    let copies = || case.cudnn.installs.iter().filter(|install| !install.is_lone_front() && !install.is_impostor());
    let nearest = copies().filter(|install| is_usable(case, install)).max_by_key(|install| {
        let is_own = Some(&install.place) == case.own().or(case.supplier.current()).map(|own| &own.place);
        (is_own, cfg!(windows) && windows::has_its_cuda(case, install), install.release())
    });
    if let Some(finding) =
        case.own().filter(|own| !own.defects.is_empty()).and_then(|own| broken::of_install(case, own))
    {
        return Some(finding);
    }
    // What is left of a copy in a place that is searched says more than "not found".
    let is_searched = |install: &&Install| {
        search
            .candidates
            .iter()
            .any(|tried| case.cudnn.places.get(crate::host::folder_of(&tried.path)) == Some(&install.place))
    };
    let remains = copies()
        .filter(|install| install.major == wanted.major())
        .filter(is_searched)
        .find_map(|install| broken::of_install(case, install));
    if let Some(install) = nearest.filter(|install| !is_searched(install) || remains.is_none()) {
        return Some(not_on_path(case, search, install));
    }
    if let Some(folder) = case.cudnn.locked.first() {
        return Some(unreadable::locked(folder).remedy(case.supplier.new_cudnn()));
    }
    let is_meant = |install: &&Install| {
        case.target.own_cudnn.as_ref().is_none_or(|own| case.cudnn.places.get(own) == Some(&install.place))
    };
    if let Some(other) = copies()
        .filter(is_meant)
        .find(|install| install.major != wanted.major() && !is_another_environments(case, install))
    {
        return Some(versions::other_major(case, other));
    }
    if let Some(finding) = remains {
        return Some(finding);
    }
    let unsuitable = copies()
        .take(3)
        .map(|install| format!("There is {}, which {}.", install.description(), why_not(case, install)));
    let wanted = case.target.needs.cudnn_in_words();
    let finding = CUDNN_NOT_FOUND.fail(match case.target.kind {
        Kind::Plain => format!("no usable {wanted} is installed"),
        _ => format!("{} finds no {wanted}", case.target.who()),
    });
    Some(finding.because(where_it_looked(search)).with_evidence(unsuitable).remedy(case.supplier.new_cudnn()))
}

fn is_another_environments(case: &Case<'_>, install: &Install) -> bool {
    let environment = case.supplier.programs.environment.as_ref();
    let is_ours = environment.is_some_and(|ours| {
        install.folder.starts_with(&ours.prefix) || ours.path.iter().any(|site| install.folder.starts_with(site))
    });
    matches!(install.owner, Owner::Wheel(..) | Owner::Conda(..)) && !is_ours
}

pub(super) fn is_usable(case: &Case<'_>, install: &Install) -> bool {
    // A framework that brings its own wheels is mended with its own wheels.
    let needs_own = case.target.framework().is_some()
        && case.target.needs.source == Source::OwnWheels
        && matches!(install.owner, Owner::Nobody | Owner::Package(_) | Owner::Installer(_));
    why_not(case, install) == "it does not look for" && !needs_own && case.target.needs.source != Source::Itself
}

fn why_not(case: &Case<'_>, install: &Install) -> &'static str {
    let (needs, hardware) = (&case.target.needs, &case.supplier.hardware);
    let suits_gpus = case.supplier.build().is_none_or(|build| build.last.is_none_or(|last| install.release() <= last));
    let is_foreign = |(_, defect): &(_, Defect)| matches!(defect, Defect::OtherProcessor(_) | Defect::OtherSystem(_));
    if install.defects.iter().any(is_foreign) {
        "is built for another processor or system"
    } else if install.defects.len() > install.lost_links.len() {
        "is not whole"
    } else if install.is_jit_edition && case.target.framework().is_some() {
        "has only the graph API"
    } else if !needs.accepts(&install.release()) {
        "is not a release that it accepts"
    } else if install
        .cuda
        .is_some_and(|cuda| needs.cuda.as_ref().map_or(!hardware.runs_cuda(cuda), |wanted| wanted.major() != cuda))
    {
        "is built for another CUDA"
    } else if !suits_gpus {
        "has no code for this GPU"
    } else if is_another_environments(case, install) {
        "belongs to another environment"
    } else {
        "it does not look for"
    }
}

fn where_it_looked(search: &Search) -> String {
    let name = search.name.display();
    if search.name.is_absolute() {
        return format!("{name} is not there.");
    }
    let searches_variable = search.candidates.iter().any(|tried| tried.rule == crate::loader::Rule::LibraryPath);
    let built_in = search
        .candidates
        .iter()
        .find(|tried| matches!(tried.rule, crate::loader::Rule::Rpath(_) | crate::loader::Rule::Runpath(_)));
    let own = built_in
        .and(search.requester.as_ref())
        .map(|file| format!("the folders built into {}", crate::host::file_name(file)));
    let places = distinct(
        own.into_iter()
            .chain(searches_variable.then(|| LIBRARY_PATH_VARIABLE.to_owned()))
            .chain(["the system's folders".to_owned()]),
    );
    format!("It looked for {name} in {}.", listed(places))
}

fn not_on_path(case: &Case<'_>, search: &Search, install: &Install) -> Finding {
    let summary =
        format!("{} does not find the cuDNN {} in {}", case.target.who(), install.release(), install.folder.display());
    let stale = (cfg!(unix) && case.cudnn.configured.contains(&install.place))
        .then(|| "That folder is a system folder, but the system's library index is older than the files.".to_owned());
    let mut remedies =
        if cfg!(windows) { vec![windows::making_way(case, install)] } else { case.supplier.reaching(install) };
    let is_triable = remedies.first().is_some_and(Remedy::is_triable);
    // In case the copy turns out not to load.
    remedies.extend(
        is_triable
            .then(|| case.supplier.new_cudnn())
            .filter(|_| case.own().is_none_or(|own| own.place != install.place)),
    );
    let why =
        stale.or_else(|| windows::too_shallow(case, install)).or_else(|| super::relative::leading_to(case, install));
    CUDNN_NOT_ON_PATH.fail(summary).because(where_it_looked(search)).with_evidence(why).with_remedies(remedies)
}

pub(super) fn environment_note(case: &Case<'_>) -> Option<Finding> {
    let is_hidden =
        matches!(case.target.kind, Kind::Environment) && case.check.is_whole() && !case.cudnn.environment_is_on_path;
    let folder = case.target.own_cudnn.as_ref().filter(|_| is_hidden)?;
    let finding = CUDNN_NOT_ON_PATH
        .note("this cuDNN loads by its full path, as frameworks load it; other programs will not find it");
    let neighbours = case.target.process.added_to_path().filter(|other| other != folder);
    let shown = distinct(neighbours)
        .into_iter()
        .map(|other| Action::Variable(Change::Append(LIBRARY_PATH_VARIABLE, other.into())));
    Some(finding.remedy(crate::cudnn::Supplier::putting_first(folder).then(shown)))
}
