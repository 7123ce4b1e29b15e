//! The rules of the `cudnn` probe.

mod absent;
mod behind;
mod broken;
mod load;
mod mixed;
mod relative;
mod shadowed;
mod summary;
mod unreadable;
mod versions;
mod windows;

use super::{Check, Cudnn, FailureKind, Install, Supplier, names};

use crate::loader::Fault;
use crate::programs::{Kind, Programs, Target, dependency_finding, wanted_name};
use crate::{Code, Facts, Finding, Outcome, Probe, Unchecked};
pub use unreadable::{asking_for_access, making_readable};
pub use versions::DRIVER_TOO_OLD;

pub(super) const CODES: &[&Code] = &[
    &absent::CUDNN_NOT_FOUND,
    &absent::CUDNN_NOT_ON_PATH,
    &broken::CUDNN_INCOMPLETE,
    &broken::CUDNN_DAMAGED,
    &mixed::CUDNN_MIXED,
    &broken::CUDNN_WRONG_PLATFORM,
    &unreadable::CUDNN_UNREADABLE,
    &shadowed::CUDNN_SHADOWED,
    &versions::CUDNN_WRONG_MAJOR,
    &versions::CUDNN_TOO_OLD,
    &DRIVER_TOO_OLD,
    &load::CUDNN_LOAD_FAILED,
];

/// One target, with what it got.
struct Case<'a> {
    facts: &'a Facts<'a>,
    cudnn: &'a Cudnn,
    target: &'a Target,
    check: &'a Check,
    supplier: Supplier<'a>,
}

impl<'a> Case<'a> {
    /// The copy that was installed for the target.
    fn own(&self) -> Option<&'a Install> {
        self.cudnn.install_in(self.target.own_cudnn.as_ref()?, self.target.needs.cudnn.as_ref()?.major())
    }

    fn failure(&self) -> Option<&'a super::Failure> {
        self.check.loaded.as_ref()?.failure.as_ref()
    }

    /// Why nothing can be said of a load that did not finish.
    fn unchecked(&self) -> Option<Outcome> {
        let failure = self.failure()?;
        (failure.kind == FailureKind::Doctor).then(|| Outcome::unchecked(Unchecked::Unknown, &failure.what))
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !self.check.is_whole() {
            let programs = self.supplier.programs;
            findings.extend(
                self.target
                    .cudnn
                    .faults
                    .iter()
                    .filter_map(|fault| dependency_finding(programs, self.facts, self.target, fault)),
            );
        }
        let of_files =
            if self.target.needs.cudnn.is_none() { None } else { absent::judge(self).or_else(|| self.what_it_got()) };
        let error = self.target.cudnn.faults.iter().find(|fault| names::parse(&wanted_name(fault)).is_some());
        let of_files = of_files.map(|finding| finding.with_evidence(error.and_then(Fault::as_windows_reports_it)));
        let only_read = if of_files.is_none() { relative::judge(self) } else { None };
        let more = of_files
            .map(|finding| finding.with_evidence(relative::evidence(self)))
            .into_iter()
            .chain(versions::driver_too_old(self))
            .chain(absent::environment_note(self))
            .chain(only_read)
            .chain(load::engines_turned_off(self));
        findings.extend(more.map(|finding| behind::prefer_good_copy(self, finding).affecting(&self.target.name)));
        findings
    }

    fn what_it_got(&self) -> Option<Finding> {
        // Another copy may fill the gaps of the one that `--lib` names, and that says nothing good of it.
        if let (Kind::Named, Some(named)) = (&self.target.kind, self.own())
            && self.check.files.iter().any(|file| file.place != named.place)
            && let Some(finding) = broken::of_install(self, named).or_else(|| mixed::of_install(self, named))
        {
            return Some(finding);
        }
        let problem = versions::impostor(self)
            .or_else(|| broken::judge(self))
            .or_else(|| mixed::judge(self))
            .or_else(|| broken::not_loaded_yet(self))
            .or_else(|| versions::too_old(self))
            .or_else(|| load::judge(self).filter(|_| self.unchecked().is_none()));
        shadowed::judge(self, problem)
    }
}

pub(super) fn judge(cudnn: &Cudnn, facts: &Facts<'_>) -> Outcome {
    let Some(programs) = facts.get::<Programs>().filter(|programs| !programs.targets.is_empty()) else {
        return Outcome::unchecked(Unchecked::Blocked, "there is no program to check it for");
    };
    let case = |(index, (target, check))| Case {
        facts,
        cudnn,
        target,
        check,
        supplier: Supplier::new(facts, programs, index),
    };
    let cases: Vec<Case<'_>> = programs.targets.iter().zip(&cudnn.checks).enumerate().map(case).collect();
    let outcome = if !programs.unreadable.is_empty() && !facts.options().selects(Programs::NAME) {
        Outcome::unchecked(Unchecked::Unknown, programs.unreadable.join("; "))
    } else if cases.iter().all(|case| case.target.needs.cudnn.is_none()) {
        let names = crate::wording::listed(cases.iter().map(|case| &case.target.name));
        Outcome::unchecked(Unchecked::Skipped, format!("this release of {names} uses no cuDNN"))
    } else if let Some(outcome) = cases.iter().find_map(Case::unchecked) {
        outcome
    } else if cases.iter().any(|case| case.failure().is_some()) {
        Outcome::unchecked(Unchecked::Blocked, "a library that cuDNN links to must be there first")
    } else {
        Outcome::checked(summary::line(&cases))
    };
    Outcome {
        findings: cases.iter().flat_map(Case::findings).collect(),
        details: summary::details(cudnn, &cases),
        facts: summary::data(cudnn),
        cudnn: cases.iter().filter_map(summary::in_use).collect(),
        ..outcome
    }
}
