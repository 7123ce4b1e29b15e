//! The framework finds its libraries only after another line has run.

use model::fault::LibraryFault;
use model::{Case, Code, Problem, Signature};

pub static CODE: Code = Code {
    id: "needs-preload",
    title: "The framework finds its libraries only after another line has run",
    explanation: "The libraries are installed as wheels, and this framework does not look there. It works \
        when something has loaded them into the process first. Otherwise it fails, or quietly uses the CPU.",
    cure: "Put the line that the doctor gives before the framework's first use.",
    signatures: &[Signature::new(5, &["Failed to create CUDAExecutionProvider"])],
};

pub fn rule(case: &Case<'_>) -> Option<Problem> {
    let (name, line) = (&case.target.name, case.target.prelude.as_ref()?);
    Some(
        CODE.warning(LibraryFault::NeedsPreload, format!("{name} finds its CUDA libraries only after `{line}`"))
            .because(format!("They are in other wheels, where {name} does not look by itself.")),
    )
}
