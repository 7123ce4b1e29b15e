//! The rules of the `programs` probe.

mod builds;
mod conflicts;
mod dependencies;
mod environment;
mod start;
mod windows;

use serde_json::json;

use super::{Kind, Programs, Target};
use crate::{Code, Facts, Outcome, Unchecked};
pub use builds::other_build;
pub use dependencies::{DEPENDENCY_MISSING, dependency_finding};

pub(super) const CODES: &[&Code] = &[
    &environment::ENVIRONMENT_BROKEN,
    &builds::FRAMEWORK_CPU_ONLY,
    &conflicts::PACKAGE_CONFLICT,
    &conflicts::PACKAGE_ALTERED,
    &DEPENDENCY_MISSING,
    &start::NEEDS_PRELOAD,
    &start::OPTIONAL_LIBRARY_MISSING,
    &start::IMPORT_FAILED,
];

pub(super) fn judge(programs: &Programs, facts: &Facts<'_>) -> Outcome {
    let mut findings = conflicts::judge(programs, facts);
    findings.extend(programs.broken_environment.iter().map(|(prefix, breakage)| environment::broken(prefix, breakage)));
    findings.extend(
        programs.cpu_builds.iter().map(|(installed, fails)| builds::cpu_only(programs, facts, installed, *fails)),
    );
    for target in &programs.targets {
        findings.extend(dependencies::of_program(programs, facts, target));
        findings.extend(windows::old_runtime(programs, target));
        findings.extend(start::judge(target));
    }
    findings.extend(start::import_failure(programs, facts));
    let descriptions: Vec<String> = programs.targets.iter().map(Target::description).collect();
    let outcome = match programs.unreadable.as_slice() {
        [] => Outcome::checked(descriptions.join("; ")),
        reasons => Outcome::unchecked(Unchecked::Unknown, reasons.join("; ")),
    };
    let folders = programs.environment.iter().flat_map(|environment| &environment.path);
    let wheels =
        programs.wheels.iter().map(|wheel| (wheel.distribution.name.clone(), json!(wheel.distribution.version)));
    Outcome {
        findings,
        details: folders.map(|folder| format!("packages in {}", folder.display())).collect(),
        facts: json!({
            "python": programs.environment.as_ref().and_then(|environment| environment.version.as_ref()),
            "targets": programs.targets.iter().map(described).collect::<Vec<_>>(),
            "wheels": wheels.collect::<serde_json::Map<_, _>>(),
        }),
        ..outcome
    }
}

fn described(target: &Target) -> serde_json::Value {
    let version = match &target.kind {
        Kind::Framework(installed) => Some(&installed.version),
        _ => None,
    };
    json!({ "name": target.name, "version": version, "cuda": target.needs.cuda, "cudnn": target.needs.cudnn })
}
