//! A sound cuDNN of the wrong release, for the program or for the driver.

use super::Case;
use crate::cudnn::{FailureKind, Install};
use crate::driver::Driver;
use crate::fix::Remedy;
use crate::host::file_name;
use crate::loader::Fault;
use crate::programs::Kind;
use crate::{Code, Finding, Signature, Version};

pub static CUDNN_WRONG_MAJOR: Code = Code {
    id: "cudnn-wrong-major",
    title: "The program needs one major of cuDNN, and another is installed",
    explanation: "cuDNN 8 and 9 are different libraries, and a program built for one cannot use the other. A \
        link or a renamed file makes the load succeed, and the program then fails later or computes wrongly.",
    cure: "Install the major that the program needs, or the release of the program that uses the major you \
        have. The two can be installed side by side. Never link or rename across majors.",
    signatures: &[
        Signature::new(9, &["Could not load library libcudnn_", "_infer.so.8"]),
        Signature::new(9, &["_infer.so.8: cannot open shared object file"]),
        Signature::new(9, &["Could not lo", "cudnn_ops_infer64_8.dll"]),
        Signature::new(8, &["libcudnn.so.8", "cannot open shared object file"]),
        Signature::new(6, &["Unable to load any of {libcudnn"]),
        Signature::new(5, &["libcudnn.so.9", "cannot open shared object file"]),
        Signature::new(10, &["version `libcudnn.so.", "not found"]),
    ],
};

pub static CUDNN_TOO_OLD: Code = Code {
    id: "cudnn-too-old",
    title: "cuDNN is older than the release that the program was built with",
    explanation: "A program runs with the cuDNN minor that it was compiled against, or any later one of the same \
        major. Installing another package can pull the cuDNN wheel below that.",
    cure: "Upgrade cuDNN. Turning off the framework's check only moves the failure to a missing function.",
    signatures: &[
        Signature::new(9, &["Loaded runtime CuDNN library"]),
        Signature::new(7, &["cuDNN version incompatibility"]),
        Signature::new(8, &["Outdated cuDNN installation found"]),
    ],
};

/// The driver cannot run the CUDA that cuDNN or the program is built for.
pub static DRIVER_TOO_OLD: Code = Code {
    id: "driver-too-old",
    title: "The driver cannot run the CUDA that cuDNN or the program is built for",
    explanation: "Each CUDA major needs a driver branch: 450 for CUDA 11, 525 for 12 and 580 for 13. Within a \
        major, any minor runs. cuDNN's builds for different CUDA majors have the same file names, so the \
        wrong one is easily installed.\n\n\
        It is a warning for cuDNN 9.26 and later for CUDA 13 on a driver before 615, which one packager lists \
        as their least. A convolution that succeeds settles that.",
    cure: "Install the build for the CUDA major that the driver runs, or upgrade the driver.",
    signatures: &[
        Signature::new(10, &["driver on your system is too old"]),
        Signature::new(7, &["CUDA driver version is insufficient"]),
        Signature::new(5, &["CUDA error 35"]),
        Signature::new(5, &["CUDA failure 35"]),
        Signature::new(9, &["provided PTX was compiled with an unsupported toolchain"]),
        Signature::new(9, &["CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER"]),
    ],
};

fn for_the_right_major(case: &Case<'_>) -> Vec<Remedy> {
    let needs_8 = case.target.needs.cudnn.as_ref().is_some_and(|needed| needed.major() == 8);
    let upgrade = case.target.framework().filter(|_| needs_8).and_then(|installed| {
        let pip = case.supplier.programs.environment.as_ref()?.pip_for(installed.site())?;
        let remedy = Remedy::new(format!("Upgrade {} to a release that does without cuDNN 8.", case.target.name));
        Some(
            remedy
                .then(pip.install(&[installed.framework.past_cudnn_8()?]))
                .then(case.supplier.library_steps(&case.supplier.missing_libraries())),
        )
    });
    upgrade.into_iter().chain([case.supplier.new_cudnn()]).collect()
}

pub(super) fn other_major(case: &Case<'_>, other: &Install) -> Finding {
    let wanted = case.target.needs.cudnn.as_ref().map_or(0, Version::major);
    let is_assumed =
        matches!(case.target.kind, Kind::Plain | Kind::Environment) && case.facts.options().cudnn_major.is_none();
    let need = match case.target.kind {
        Kind::Plain | Kind::Environment | Kind::Named => format!("cuDNN {wanted} is wanted"),
        _ => format!("{} needs cuDNN {wanted}", case.target.name),
    };
    let hint =
        is_assumed.then(|| format!("If your program needs cuDNN {0}, check with --cudnn-major {0}.", other.major));
    CUDNN_WRONG_MAJOR
        .fail(format!("{need}, and what is installed is {}", other.release()))
        .because(format!("There is {}, from {}.", other.description(), other.owner))
        .with_evidence(hint)
        .with_remedies(for_the_right_major(case))
}

/// A file that answers to the wanted major's name, and is of another.
pub(super) fn impostor(case: &Case<'_>) -> Option<Finding> {
    let wanted = case.target.needs.cudnn.as_ref()?.major();
    let wrong = || case.check.files.iter().filter(|file| file.major.is_some_and(|major| major != wanted));
    let Some(file) = wrong().next() else {
        let is_other = case.check.version().is_some_and(|version| version.major() != wanted);
        return case.supplier.current().filter(|_| is_other).map(|install| other_major(case, install));
    };
    let (name, install) = (file_name(&file.path), case.cudnn.install_of(&file.path)?);
    if crate::cudnn::names::major_of(&name) != Some(wanted) {
        return Some(other_major(case, install));
    }
    let release =
        file.version.clone().or(case.check.version().cloned()).or(file.major.map(|major| Version::new(&[major])))?;
    let misnamed =
        install.files.iter().filter(|other| other.major != Some(wanted)).map(|other| install.set_aside(other));
    let after_removal = |remedy: Remedy| remedy.then_setting_aside(misnamed.clone());
    let finding = CUDNN_WRONG_MAJOR
        .fail(format!("{name} is really cuDNN {release}, linked or renamed to pass for {wanted}"))
        .because(format!(
            "It is in {}. It loads, but the two majors are different libraries.",
            install.folder.display()
        ));
    Some(finding.with_remedies(for_the_right_major(case).into_iter().map(after_removal)))
}

pub(super) fn too_old(case: &Case<'_>) -> Option<Finding> {
    let (version, install, who) = (case.check.version()?, case.supplier.current()?, case.target.who());
    let lacking =
        case.check.lacks.iter().find_map(|fault| if let Fault::Lacks { what, .. } = fault { Some(what) } else { None });
    let summary = match lacking {
        _ if !case.target.needs.accepts(version) => {
            format!("{who} needs {}, and gets {version}", case.target.needs.cudnn_in_words())
        }
        Some(function) => format!("{who} calls {function}, which cuDNN {version} does not have"),
        None => return None,
    };
    let finding =
        CUDNN_TOO_OLD.fail(summary).because(format!("It gets {}, from {}.", install.description(), install.owner));
    Some(finding.remedy(case.supplier.new_cudnn()))
}

pub(super) fn driver_too_old(case: &Case<'_>) -> Option<Finding> {
    let driver = case.facts.get::<Driver>()?;
    let (runs, release) = (
        driver.cuda.as_ref()?,
        driver.version.as_ref().map_or_else(|| "the driver".to_owned(), |version| format!("driver {version}")),
    );
    // From CUDA 11, a driver runs every minor of its major.
    let is_too_new =
        |cuda: &Version| if cuda.major() < 11 { cuda.first(2) > *runs } else { cuda.major() > runs.major() };
    let upgrade = |cuda: &Version| driver.upgrade(case.facts.system(), cuda.major());
    let finding = |what: String, cuda: &Version| {
        DRIVER_TOO_OLD.fail(format!("{what} is built for CUDA {}, and {release} runs CUDA up to {runs}", cuda.major()))
    };
    if let Some(cuda) = case.target.needs.cuda.as_ref().filter(|cuda| is_too_new(cuda)) {
        let remedies: Vec<Remedy> = case.supplier.other_framework_build().into_iter().chain(upgrade(cuda)).collect();
        let rebuild = remedies
            .is_empty()
            .then(|| Remedy::new(format!("Use a build of {} for CUDA {}.", case.target.name, runs.major())));
        return Some(finding(case.target.name.clone(), cuda).with_remedies(remedies).with_remedies(rebuild));
    }
    let (cuda, version) = (case.check.cuda()?, case.check.version()?);
    if is_too_new(&cuda) {
        let place = case
            .supplier
            .current()
            .map(|install| format!("It is in {}, from {}.", install.folder.display(), install.owner));
        return Some(
            finding(format!("cuDNN {version}"), &cuda)
                .with_evidence(place)
                .remedy(case.supplier.new_cudnn())
                .with_remedies(upgrade(&cuda)),
        );
    }
    let newer_driver = Remedy::new("Upgrade the driver to branch 615 or later, or install a cuDNN before 9.26.");
    if let Some(function) = driver_function_missing(case) {
        return Some(
            DRIVER_TOO_OLD
                .fail(format!("cuDNN {version} calls {function}, which {release} does not have"))
                .remedy(newer_driver),
        );
    }
    let is_doubtful =
        cuda.major() == 13 && version.major() == 9 && version.minor() >= 26 && *runs < Version::new(&[13, 4]);
    let is_settled = case.facts.get::<crate::gpu_run::GpuRun>().is_some_and(|run| run.succeeded_for(&case.target.name));
    let doubt = DRIVER_TOO_OLD.warn(format!("cuDNN {version} for CUDA 13 may need driver 615, and this is {release}"));
    (is_doubtful && !is_settled).then(|| {
        doubt
            .because("One packager lists 615 as the least. The gpu-run check settles it on a GPU.")
            .remedy(newer_driver)
    })
}

/// The function of the driver's library that a part links to and the loader did not find.
pub(super) fn driver_function_missing<'a>(case: &Case<'a>) -> Option<&'a str> {
    let (_, message) = case.failure().filter(|failure| failure.kind == FailureKind::Files)?.refusal.as_ref()?;
    let symbol = message.split_once("undefined symbol: ")?.1.split([',', ' ']).next()?;
    symbol.strip_prefix("cu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase())).then_some(symbol)
}
