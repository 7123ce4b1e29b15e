//! An environment in which no program can run.

use std::path::Path;

use crate::fix::Remedy;
use crate::python::Breakage;
use crate::{Code, Finding, Signature};

pub static ENVIRONMENT_BROKEN: Code = Code {
    id: "environment-broken",
    title: "The Python environment has lost the interpreter that its packages were installed for",
    explanation: "A virtual environment borrows its interpreter from a Python installation. When that Python is \
        removed or upgraded to another minor release, the packages stay on disk and nothing can import them. The \
        shell may still show the environment as active, and silently run another Python.",
    cure: "Install that release of Python again, or make a new environment and install the packages into it. \
        Never rename the folder of packages: compiled ones work with one release of Python only.",
    signatures: &[
        Signature::new(9, &["bad interpreter", "python"]),
        Signature::new(9, &["No Python at"]),
        Signature::new(8, &["No module named 'encodings'"]),
    ],
};

/// The fix has no commands: making the environment again would delete the only list of its packages.
pub(super) fn broken(prefix: &Path, breakage: &Breakage) -> Finding {
    let folder = prefix.display();
    let (summary, evidence) = match breakage {
        Breakage::Gone => {
            let remedy = Remedy::new("Deactivate it, and activate the environment that your program runs in.");
            return ENVIRONMENT_BROKEN.fail(format!("the active environment {folder} is not there")).remedy(remedy);
        }
        Breakage::NoInterpreter(file) => {
            (format!("the environment {folder} has lost its Python"), format!("{} is not there.", file.display()))
        }
        Breakage::NoInstallation(home) => (
            format!("the environment {folder} has lost its Python"),
            format!("It was made by a Python in {}, whose standard library is gone.", home.display()),
        ),
        Breakage::OtherPython { interpreter, packages } => (
            format!("the packages in {folder} are for Python {packages}, and it now runs {interpreter}"),
            "Python does not see the packages of another release.".to_owned(),
        ),
    };
    let remedy = Remedy::new("Make a new environment and install your packages into it, or bring that Python back.");
    ENVIRONMENT_BROKEN.fail(summary).because(evidence).remedy(remedy)
}
