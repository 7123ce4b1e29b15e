//! A wheel's files differ from what it installed.

use model::fault::PackageFault;
use model::python::CheckedWheel;
use model::wording::counted;
use model::{Code, Problem, Programs, Snapshot, Subject};

use super::package_conflict;

pub static CODE: Code = Code {
    id: "package-altered",
    title: "A wheel's files differ from what it installed",
    explanation: "pip records the size of each file that it installs. One of NVIDIA's wheels has a library \
        that is gone or has another size, so something has changed it since. It is a warning while what the \
        doctor loaded still works, and a failure for a framework whose module is gone.",
    cure: "Reinstall that wheel with --force-reinstall. A plain install does nothing, since pip still lists it.",
    signatures: &[],
};

/// A wheel that a target uses, and whose files no other wheel explains.
pub fn rule(snapshot: &Snapshot, programs: &Programs, checked: &CheckedWheel) -> Option<Problem> {
    let ((file, size), name) = (checked.altered.first()?, &checked.wheel.name);
    let users = package_conflict::users(snapshot, &[checked]);
    if users.is_empty() || package_conflict::group_of(programs, checked).len() > 1 {
        return None;
    }
    let state = size.map_or_else(|| "is gone".to_owned(), |size| format!("has {size} bytes instead of {}", file.size));
    let summary = format!("{name} has {} that it did not install that way", counted(checked.altered.len(), "file"));
    let problem = CODE
        .warning(PackageFault::Altered(checked.wheel.clone()), summary)
        .about(Subject::Package(name.clone()))
        .because(format!("{} {state}.", file.path.display()));
    Some(users.iter().fold(problem, |problem, target| problem.affecting(&target.name)))
}
