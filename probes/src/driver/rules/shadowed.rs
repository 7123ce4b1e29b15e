//! Programs get another libcuda than the driver's own.

use super::absent::supply_libcuda;

use crate::driver::library::LIBCUDA;
use crate::driver::linux::{ConfigLine, Kind, Libcuda, Platform};
use crate::driver::observed::Observed;
use crate::fix::{Action, Change, Remedy};
use crate::host::file_name;
use crate::loader::{Candidate, Rule};
use crate::platform::LIBRARY_PATH_VARIABLE;
use crate::wording::distinct;
use crate::{Code, Finding, Signature, words};

pub static SHADOWED: Code = Code {
    id: "driver-shadowed",
    title: "Programs do not get the driver's own libcuda",
    explanation: "Programs take the first libcuda.so.1 on the loader's path, and only the driver's own is sure to \
        work. Several others are common:\n\n\
        The toolkit's `stubs` folder has one for linking, whose every function fails. cuda-compat has a newer one \
        for data-centre GPUs on certain drivers. A Linux driver inside WSL hides the one that Windows provides. An \
        image saved from a running container keeps empty files where the driver was mounted. And on NixOS the \
        driver lies in /run/opengl-driver/lib, where other programs do not look.",
    cure: "Take the wrong file's folder off the loader's path, or remove the file. Keep `stubs` for the linker \
        alone, in LIBRARY_PATH or -L. Reinstalling the driver does not help.",
    signatures: &[
        Signature::new(10, &["CUDA driver is a stub library"]),
        Signature::new(10, &["CUDA_ERROR_STUB_LIBRARY"]),
        Signature::new(10, &["libcuda.so.1: file too short"]),
        Signature::new(7, &["forward compatibility was attempted on non supported HW"]),
        Signature::new(7, &["CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"]),
        Signature::new(5, &["unsupported display driver / cuda driver combination"]),
        Signature::new(5, &["CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"]),
        Signature::new(7, &["CUDA", "error 804"]),
        Signature::new(7, &["Error 804"]),
        Signature::new(5, &["CUDA", "error 803"]),
        Signature::new(5, &["Error 803"]),
        Signature::new(3, &["libcuda.so: cannot open shared object file"]),
        Signature::new(2, &["no CUDA-capable device is detected"]),
        Signature::new(2, &["CUDA error 100"]),
        Signature::new(2, &["CUDA failure 100"]),
    ],
};

const STUB: &str = "the CUDA toolkit's stub";
const COMPAT: &str = "the one from cuda-compat";

pub fn wrong_libcuda(seen: &Observed) -> Option<Finding> {
    let genuine = genuine(seen);
    let Some(taken) = &seen.disk.taken else { return off_the_path(seen, genuine?) };
    let Some((what, why)) = fault(seen, taken, genuine) else {
        return off_the_path(seen, genuine.filter(|_| seen.cuda.path.is_none())?);
    };
    let finding = described(seen, taken, &what, &why);
    let Some(genuine) = genuine else {
        let mut supply = supply_libcuda(seen);
        let clear = by_variable(seen, taken).unwrap_or_else(|| for_good(seen, taken));
        supply.actions.splice(0..0, clear.actions);
        supply.notes.extend(clear.notes);
        supply.summary = format!("{} {}", clear.summary, supply.summary);
        return Some(finding.because("The driver's own was not found.").remedy(supply));
    };
    // A system folder at the front of the path would also override every wheel's own libraries.
    let put_first = (genuine.has_load_name() && !genuine.in_system_folder).then(|| put_on_path(genuine));
    Some(
        finding
            .because(format!("The driver's own is {}.", genuine.path.display()))
            .with_remedies(by_variable(seen, taken).into_iter().chain(put_first))
            .remedy(for_good(seen, taken)),
    )
}

/// A stub that a variable puts first will hide the driver once there is one.
pub fn stub_in_variable(seen: &Observed) -> Option<Finding> {
    let taken = seen.disk.taken.as_ref().filter(|taken| taken.kind == Kind::Stub)?;
    Some(described(seen, taken, STUB, "It would also hide a working driver.").remedy(by_variable(seen, taken)?))
}

fn described(seen: &Observed, taken: &Libcuda, what: &str, why: &str) -> Finding {
    let through = candidate(seen, taken).map(|candidate| format!(", found through {}", candidate.rule));
    SHADOWED.fail(format!("programs load the wrong libcuda: {what}")).about(LIBCUDA).because(format!(
        "They load {}{}. {why}",
        taken.path.display(),
        through.unwrap_or_default()
    ))
}

fn candidate<'a>(seen: &'a Observed, taken: &Libcuda) -> Option<&'a Candidate> {
    seen.cuda.search.candidates.iter().find(|candidate| candidate.path == taken.path)
}

/// Another libcuda that belongs to the running driver.
fn genuine(seen: &Observed) -> Option<&Libcuda> {
    let own_folders = &seen.place.own_folders;
    let belongs = |copy: &&Libcuda| match (copy.release(), seen.module_release()) {
        _ if own_folders.iter().any(|folder| folder == copy.folder()) => true,
        (Some(_), _) if !own_folders.is_empty() => false,
        (Some(release), Some(module)) => release == *module,
        _ => true,
    };
    let is_other = |copy: &&Libcuda| seen.disk.taken.as_ref().is_none_or(|taken| taken.real_path != copy.real_path);
    let copies = seen.disk.copies.iter().filter(|copy| copy.kind == Kind::Driver).filter(is_other);
    copies.filter(belongs).min_by_key(|copy| !copy.has_load_name())
}

/// What is wrong with the libcuda that programs get: a name for it, and a sentence.
fn fault(seen: &Observed, taken: &Libcuda, genuine: Option<&Libcuda>) -> Option<(String, String)> {
    let named = |what: &str, why: &str| Some((what.to_owned(), why.to_owned()));
    let (release, module) = (taken.release(), seen.module_release());
    match &taken.kind {
        Kind::Stub => named(STUB, "That file is only for linking, and cannot run anything."),
        Kind::Unusable(defect) if defect.ends_search() => {
            let origin = seen.place.container.map(|_| " Saving a running GPU container as an image leaves such files.");
            named("a file that is no library", &format!("That file {defect}.{}", origin.unwrap_or_default()))
        }
        Kind::Unusable(_) => None,
        Kind::Compat => match seen.cuda.error() {
            Some(804) => named(COMPAT, "It works only on data-centre GPUs, and refuses this one (error 804)."),
            // With NVML at odds too, the driver itself is what does not match.
            Some(803) if seen.nvml.error() != Some(18) => {
                named(COMPAT, "It does not work with this driver's release (error 803).")
            }
            _ if release.is_some() && release.as_ref() < module => {
                named(COMPAT, "It is older than the driver that it should stand in for.")
            }
            _ => None,
        },
        Kind::Driver if is_foreign(seen, taken) => match seen.place.platform {
            Platform::Jetson => named("a desktop driver's", "A Jetson works only with the one of Jetson Linux."),
            _ => named("a Linux driver's, inside WSL", "Only the one that Windows provides reaches the GPU."),
        },
        Kind::Driver => {
            let (release, module) = (release?, genuine?.release()?);
            // After an update it is the other copy that is left over, and a reboot is the cure.
            let is_next = seen.disk.modules.iter().any(|module| module.release.as_ref() == Some(&release));
            let why = format!("The running driver is {module}.");
            named(&format!("a copy from driver {release}"), &why).filter(|_| release != module && !is_next)
        }
    }
}

/// WSL's and Jetson's own libcuda is never named after a release.
fn is_foreign(seen: &Observed, taken: &Libcuda) -> bool {
    let own_folders = &seen.place.own_folders;
    let is_own = own_folders.iter().any(|folder| taken.path.starts_with(folder) || taken.real_path.starts_with(folder));
    !own_folders.is_empty() && !is_own && taken.release().is_some()
}

fn by_variable(seen: &Observed, taken: &Libcuda) -> Option<Remedy> {
    match candidate(seen, taken)?.rule {
        Rule::Preload => Some(
            Remedy::new("Take that file out of LD_PRELOAD.").change(Change::Remove("LD_PRELOAD", taken.path.clone())),
        ),
        // Without the folder a program would lose its other libraries, unless the loader knows it anyway.
        Rule::LibraryPath if !taken.shares_folder || taken.in_system_folder => {
            // The next such folder would only take its place.
            let alike = |copy: &&Libcuda| {
                let is_no_better = match copy.kind {
                    Kind::Driver => false,
                    Kind::Compat => taken.kind == Kind::Compat || has_geforce(seen),
                    Kind::Stub | Kind::Unusable(_) => true,
                };
                is_no_better && copy.on_library_path && !copy.shares_folder
            };
            let others = seen.disk.copies.iter().filter(alike).filter(|copy| copy.has_load_name());
            let folders = distinct([taken].into_iter().chain(others).map(Libcuda::folder));
            let remove =
                |folder: &std::path::Path| Action::Variable(Change::Remove(LIBRARY_PATH_VARIABLE, folder.into()));
            let summary = format!(
                "Take {} off {LIBRARY_PATH_VARIABLE}.",
                crate::wording::listed(folders.iter().map(|folder| folder.display()))
            );
            Some(Remedy::new(summary).then(folders.into_iter().map(remove)))
        }
        _ => None,
    }
}

/// cuda-compat refuses these cards.
fn has_geforce(seen: &Observed) -> bool {
    seen.nvml.sound_devices().filter_map(|device| device.name.as_ref()).any(|name| name.contains("GeForce"))
}

fn put_on_path(genuine: &Libcuda) -> Remedy {
    Remedy::new(format!("Put the driver's folder, {}, first on {LIBRARY_PATH_VARIABLE}.", genuine.folder().display()))
        .change(Change::Prepend(LIBRARY_PATH_VARIABLE, genuine.folder().to_owned()))
}

/// Mends the system itself, for every program and shell.
fn for_good(seen: &Observed, taken: &Libcuda) -> Remedy {
    let is_foreign_driver = taken.kind == Kind::Driver && taken.in_system_folder && is_foreign(seen, taken);
    let remedy = if is_foreign_driver && seen.place.has_runfile_driver {
        Remedy::new("Remove that driver, which does not belong on this system.")
            .run_as_root(words!["nvidia-uninstall", "--silent"])
    } else if is_foreign_driver {
        // Removing its package would also remove the packages that depend on it, such as the toolkit.
        Remedy::new(format!("Take {} out of the way.", taken.path.display()))
            .then(set_aside(taken))
            .note("An update of that driver brings the file back. Remove its packages if nothing else needs them.")
    } else if taken.has_own_folder() && !seen.disk.taken_configured_by.is_empty() {
        Remedy::new(format!("Take {} off the system's library path.", taken.folder().display()))
            .then(seen.disk.taken_configured_by.iter().map(ConfigLine::comment_out))
    } else {
        Remedy::new(format!("Take {} out of the way.", taken.path.display())).then(set_aside(taken))
    };
    let is_indexed = taken.in_system_folder || !seen.disk.taken_configured_by.is_empty();
    let remedy = if is_indexed { remedy.run_as_root(words!["ldconfig"]) } else { remedy };
    if seen.place.container.is_some() {
        remedy.note("Do the same in the image, or the next container has it again.")
    } else {
        remedy
    }
}

/// `ldconfig` would link to the file again under any name that starts with `lib`.
fn set_aside(taken: &Libcuda) -> Vec<Action> {
    let run = |words| Action::Run { words, root: !taken.is_writable };
    let link = taken.is_link.then(|| run(words!["rm", taken.path]));
    let unused = taken.real_path.with_file_name(format!("unused-{}", file_name(&taken.real_path)));
    // A file in another folder, such as the toolkit's stub, is of use there and does no harm.
    let is_needed =
        taken.is_link && (!taken.is_beside_its_file || (taken.kind == Kind::Stub && taken.has_own_folder()));
    link.into_iter().chain((!is_needed).then(|| run(words!["mv", taken.real_path, unused]))).collect()
}

fn off_the_path(seen: &Observed, genuine: &Libcuda) -> Option<Finding> {
    if seen.cuda.mishap().is_some() {
        return None;
    }
    let (folder, is_nixos) = (genuine.folder(), seen.system.distribution.id == "nixos");
    let index = Remedy::new("Add the driver's folder to the system's library index.");
    let file = "/etc/ld.so.conf.d/00-nvidia-driver.conf".into();
    let index = index
        .then((!genuine.in_system_folder).then(|| Action::AddLines { file, lines: words![folder] }))
        .run_as_root(words!["ldconfig"]);
    let wrap = Remedy::new(
        "Build the program with Nix's autoAddDriverRunpath, or add that folder in its shell's LD_LIBRARY_PATH.",
    );
    Some(
        SHADOWED
            .fail(format!("the driver's libcuda is in {}, where programs do not find it", folder.display()))
            .about(LIBCUDA)
            .with_evidence(super::absent::refusal(seen))
            .with_remedies((genuine.has_load_name() && !genuine.in_system_folder).then(|| put_on_path(genuine)))
            .remedy(if is_nixos { wrap } else { index }),
    )
}
