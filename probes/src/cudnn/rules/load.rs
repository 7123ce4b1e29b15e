//! A load that fails for no cause that the other rules know, or that a variable holds back.

use super::broken::CUDNN_INCOMPLETE;
use super::{Case, versions};
use crate::cudnn::parts;
use crate::driver::Driver;
use crate::fix::{Change, Remedy};
use crate::known_error::known_error;
use crate::programs::is_about_driver;
use crate::{Code, Finding, Signature};

pub static CUDNN_LOAD_FAILED: Code = Code {
    id: "cudnn-load-failed",
    title: "cuDNN does not load, and its files show no known fault",
    explanation: "The doctor loaded cuDNN in a child process, which crashed, hung or got an error. The finding \
        names the call and the file, and gives the loader's own message where there is one. The usual cause \
        is a file that is damaged inside.",
    cure: "Reinstall cuDNN. For a load that is only slow, as from a network disk, raise --timeout.",
    signatures: &[
        Signature::new(3, &["Could not load library libcudnn"]),
        Signature::new(3, &["CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED"]),
    ],
};

/// The variable is meant for installs without the precompiled engines, so beside them it is a leftover.
pub(super) fn engines_turned_off(case: &Case<'_>) -> Option<Finding> {
    let mut parts = case.check.files.iter().filter_map(|file| file.part.as_deref());
    let is_off =
        parts::is_jit_only(&case.supplier.programs.loader.host) && parts.any(|part| part == "engines_precompiled");
    let finding = CUDNN_INCOMPLETE
        .warn(format!("{} keeps cuDNN from using its precompiled engines", parts::CONFIG_VARIABLE))
        .because("Only operations that it can compile at run time work then, and only from Ampere on.")
        .remedy(
            Remedy::new("Unset it, unless your program is made for that.")
                .change(Change::Unset(parts::CONFIG_VARIABLE)),
        );
    is_off.then_some(finding)
}

pub(super) fn judge(case: &Case<'_>) -> Option<Finding> {
    let failure = case.failure()?;
    let blames_driver = versions::driver_function_missing(case).is_some()
        && case.facts.get::<Driver>().is_some_and(|driver| driver.cuda.is_some());
    // A library that the model misses has a finding of its own.
    if blames_driver || !case.target.cudnn.faults.iter().all(is_about_driver) {
        return None;
    }
    let said = failure.refusal.as_ref().map(|(_, message)| format!("The loader says: {message}"));
    let printed = failure.last_words.as_deref().and_then(known_error).map(|line| format!("cuDNN printed: {line}"));
    let is_named = case.check.loaded.as_ref().is_some_and(|loaded| loaded.named_copy_failed);
    let install = if is_named { case.own() } else { case.supplier.current() };
    let reinstall = install.map_or_else(|| Remedy::new("Reinstall cuDNN."), |install| case.supplier.repairing(install));
    let wait = failure
        .is_timeout
        .then(|| Remedy::new("Check again with a longer --timeout, since the disk may only be slow."));
    let finding = CUDNN_LOAD_FAILED.fail(&failure.what).with_evidence(said.into_iter().chain(printed));
    Some(finding.with_remedies(wait).remedy(reinstall))
}
