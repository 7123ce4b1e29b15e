//! Wheels that overwrite each other, and wheels whose files are no longer their own.

use crate::cudnn::Hardware;
use crate::fix::{Pip, Remedy};
use crate::host::file_name;
use crate::programs::{Installed, Programs, Target, Wheel};
use crate::toolkit::catalog;
use crate::wording::{counted, distinct, listed};
use crate::{Code, Facts, Finding, Signature};

pub static PACKAGE_CONFLICT: Code = Code {
    id: "package-conflict",
    title: "Two packages install the same files",
    explanation: "Some wheels have different names and the same files: nvidia-cudnn-cu12 and \
        nvidia-cudnn-cu13, or onnxruntime and onnxruntime-gpu. pip installs both without a word, and the \
        later one overwrites the earlier. `pip list` and `pip check` still show a sound environment.\n\n\
        It is a warning while the files of the package that you need are the ones on disk.",
    cure: "Remove the other one, then reinstall the one you need, since the removal also deletes the shared \
        files. Frameworks that need different ones must move to one CUDA major, or to separate environments.",
    signatures: &[
        Signature::new(4, &["not in available provider names", "CUDAExecutionProvider"]),
        Signature::new(4, &["CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"]),
        Signature::new(3, &["CUDNN_STATUS_NOT_INITIALIZED"]),
    ],
};

pub static PACKAGE_ALTERED: Code = Code {
    id: "package-altered",
    title: "A wheel's files differ from what it installed",
    explanation: "pip records the size of each file that it installs. One of NVIDIA's wheels has a library \
        that is gone or has another size, so something has changed it since. It is a warning while what the \
        doctor loaded still works, and a failure for a framework whose module is gone.",
    cure: "Reinstall that wheel with --force-reinstall. A plain install does nothing, since pip still lists it.",
    signatures: &[],
};

pub(super) fn judge(programs: &Programs, facts: &Facts<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        programs.gutted.iter().filter_map(|installed| gutted(programs, installed)).collect();
    for wheel in &programs.wheels {
        let rivals: Vec<&Wheel> = programs
            .wheels
            .iter()
            .filter(|other| other.distribution == wheel.distribution || other.overlaps(wheel))
            .collect();
        let pip = programs.environment.as_ref().and_then(|environment| environment.pip_for(&wheel.distribution.site));
        match (rivals.as_slice(), pip) {
            ([_], Some(_)) => findings.extend(altered(programs, wheel)),
            ([first, ..], Some(pip)) if first.distribution == wheel.distribution => {
                findings.push(conflict(programs, facts, &rivals, &pip))
            }
            _ => {}
        }
    }
    findings
}

/// With two wheels still listed, their conflict has the fix.
fn gutted(programs: &Programs, installed: &Installed) -> Option<Finding> {
    let [wheel] = installed.wheels.as_slice() else { return None };
    let pip = programs.environment.as_ref()?.pip_for(installed.site())?;
    let has_rivals = installed.framework.wheels().len() > 1;
    let cause = has_rivals.then(|| "Removing a package that installs the same files does this.".to_owned());
    let mut finding = if has_rivals { &PACKAGE_CONFLICT } else { &PACKAGE_ALTERED }
        .fail(format!("{} is listed as installed, but its files are gone", wheel.name))
        .because(format!("{} is not there.", installed.folder.join("__init__.py").display()))
        .with_evidence(cause)
        .remedy(Remedy::new(format!("Reinstall {}.", wheel.name)).then(pip.reinstall(&wheel.origin())));
    finding.explains_symptoms = false;
    Some(finding)
}

/// The targets that would load one of these wheels' files.
fn users<'a>(programs: &'a Programs, wheels: &[&Wheel]) -> Vec<&'a Target> {
    let uses = |target: &Target, wheel: &Wheel| {
        let holds = |folder: &std::path::PathBuf| wheel.libraries.iter().any(|file| file.path.starts_with(folder));
        let maps =
            target.process.objects.iter().any(|object| wheel.libraries.iter().any(|file| file.path == object.path));
        let own_cudnn = target.own_cudnn.as_ref().filter(|_| target.needs.cudnn.is_some());
        maps || own_cudnn.is_some_and(holds) || target.framework().is_some_and(|installed| holds(&installed.folder))
    };
    programs.targets.iter().filter(|target| wheels.iter().any(|wheel| uses(target, wheel))).collect()
}

fn altered(programs: &Programs, wheel: &Wheel) -> Option<Finding> {
    let (users, (file, size)) = (users(programs, &[wheel]), wheel.altered.first()?);
    let state = size.map_or_else(|| "is gone".to_owned(), |size| format!("has {size} bytes instead of {}", file.size));
    let name = &wheel.distribution.name;
    let finding = PACKAGE_ALTERED
        .warn(format!("{name} has {} that it did not install that way", counted(wheel.altered.len(), "file")))
        .because(format!("{} {state}.", file.path.display()))
        .remedy(Remedy::new(format!("Unless you changed it on purpose, reinstall {name} with --force-reinstall.")));
    (!users.is_empty()).then(|| users.iter().fold(finding, |finding, target| finding.affecting(&target.name)))
}

fn conflict(programs: &Programs, facts: &Facts<'_>, rivals: &[&Wheel], pip: &Pip) -> Finding {
    let users = users(programs, rivals);
    let of_cuda = |cuda: u32| rivals.iter().find(|wheel| wheel.distribution.cuda_suffix() == Some(cuda)).copied();
    let choice = |target: &Target| of_cuda(target.needs.cuda.as_ref()?.major());
    let intact = rivals.iter().find(|wheel| wheel.altered.is_empty()).copied();
    let hardware = Hardware::of(facts);
    let usable = |wheel: &&Wheel| wheel.distribution.cuda_suffix().is_some_and(|cuda| hardware.runs_cuda(cuda));
    let has_cublas = |wheel: &&Wheel| {
        let cublas = wheel.distribution.cuda_suffix().zip(catalog::named("cublas"));
        cublas.is_some_and(|(cuda, cublas)| programs.wheel(&cublas.wheel_name(cuda)).is_some())
    };
    // Frameworks are in order of how hard they are to move, and their GPU wheels come first.
    let wanted = users
        .iter()
        .find_map(|target| choice(target))
        .or(intact.iter().chain(rivals).copied().filter(usable).find(has_cublas))
        .or(intact.filter(usable))
        .or_else(|| of_cuda(hardware.usual_cuda()))
        .unwrap_or(rivals[0]);
    let names: Vec<&str> = distinct(rivals.iter().map(|wheel| wheel.distribution.name.as_str()));
    let (name, misfits): (_, Vec<&&Target>) = (
        &wanted.distribution.name,
        users
            .iter()
            .filter(|target| choice(target).is_some_and(|its| its.distribution != wanted.distribution))
            .collect(),
    );

    let unwanted: Vec<&str> = names.iter().copied().filter(|other| other != name).collect();
    // The first install proves that the wheel can be had. The removal takes the shared files, so a second follows.
    let reinstall = pip.reinstall(&wanted.distribution.origin());
    let mut remedy =
        Remedy::new(format!("Remove {}, and reinstall {name}.", listed(&unwanted))).then(reinstall.clone());
    for (target, installed) in misfits.iter().filter_map(|target| Some((target, target.framework()?))) {
        let cuda = wanted.distribution.cuda_suffix().unwrap_or_default();
        let moved = super::other_build(programs, installed, &hardware.with_cuda(cuda));
        remedy.summary += &format!(" Move {} to CUDA {cuda} too, or to an environment of its own.", target.name);
        remedy = remedy.then(moved.into_iter().flat_map(|moved| moved.actions));
    }
    remedy = remedy.then(pip.uninstall(&unwanted)).then(reinstall).chained();
    if wanted.distribution.cuda_suffix().is_none() {
        remedy = remedy
            .note("A package that depends on the removed one can bring it back when you upgrade; then do this again.");
    }

    let finding = match (wanted.altered.first(), intact) {
        (Some((file, _)), Some(winner)) if !users.is_empty() => {
            PACKAGE_CONFLICT.fail(format!("{} has overwritten {name}", winner.distribution.name)).because(format!(
                "Both install {}, and the one on disk is from {}.",
                file.path.display(),
                winner.distribution.pinned()
            ))
        }
        (Some((file, _)), None) if !users.is_empty() => PACKAGE_CONFLICT
            .fail(format!("{} have damaged each other", listed(&names)))
            .because(format!("They install the same files, and {} now matches neither.", file_name(&file.path))),
        _ if !misfits.is_empty() => PACKAGE_CONFLICT
            .fail(format!("{} cannot share one environment", listed(users.iter().map(|target| &target.name))))
            .because(format!("They need {}, which install the same files.", listed(&names))),
        _ => PACKAGE_CONFLICT
            .warn(format!("{} install the same files", listed(&names)))
            .because("It does no harm now, but upgrading or removing either one will break the other."),
    };
    let remedy = if finding.fails() { remedy } else { remedy.into_advice() };
    let mut finding = users.iter().fold(finding, |finding, target| finding.affecting(&target.name)).remedy(remedy);
    // Only the right cuDNN wheel also puts right what was found wrong with cuDNN.
    finding.explains_symptoms = name.starts_with("nvidia-cudnn");
    finding
}
