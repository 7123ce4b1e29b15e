//! What a program must do first, what it can do without, and an import that fails.

use std::path::PathBuf;

use crate::fix::{Remedy, Shell, python_lines};
use crate::programs::{Kind, Programs, Target};
use crate::wording::listed;
use crate::{Code, Facts, Finding};

pub static NEEDS_PRELOAD: Code = Code {
    id: "needs-preload",
    title: "The framework finds its libraries only after another line has run",
    explanation: "The libraries are installed as wheels, and this framework does not look there. It works \
        when something has loaded them into the process first. Otherwise it fails, or quietly uses the CPU.",
    cure: "Put the line that the doctor gives before the framework's first use.",
    signatures: &[crate::Signature::new(5, &["Failed to create CUDAExecutionProvider"])],
};

pub static OPTIONAL_LIBRARY_MISSING: Code = Code {
    id: "optional-library-missing",
    title: "A library that the framework can do without is absent",
    explanation: "TensorFlow looks for CUPTI, which only its profiler uses, and some releases look for \
        TensorRT. It prints warnings about them and uses the GPU all the same.",
    cure: "None is needed unless you use that feature.",
    signatures: &[],
};

pub static IMPORT_FAILED: Code = Code {
    id: "import-failed",
    title: "A module given to --import failed for a reason outside cuDNN",
    explanation: "The import raised an error, crashed or hung, and the doctor found nothing wrong with the \
        libraries that it would load.",
    cure: "Run the import yourself to see the whole traceback. Raise --timeout for an import that is only slow.",
    signatures: &[],
};

pub(super) fn judge(target: &Target) -> impl Iterator<Item = Finding> {
    let name = &target.name;
    let preload = target.prelude.as_ref().map(|line| {
        let shown = python_lines(target.prelude_folders.iter().map(PathBuf::as_path));
        let lines = if shown.is_empty() { "this line" } else { "these lines" };
        let remedy =
            Remedy { snippet: shown, ..Remedy::new(format!("Run {lines} in your program before it uses {name}.")) };
        NEEDS_PRELOAD
            .warn(format!("{name} finds its CUDA libraries only after `{line}`"))
            .because(format!("They are in other wheels, where {name} does not look by itself."))
            .remedy(remedy.snippet(line))
    });
    let optional = (!target.optional_missing.is_empty()).then(|| {
        OPTIONAL_LIBRARY_MISSING
            .note(format!("{name} does not find {}, and works without", listed(&target.optional_missing)))
    });
    preload.into_iter().chain(optional).map(move |finding| finding.affecting(name))
}

/// Where the model knows why the import fails, that finding says more.
pub(super) fn import_failure(programs: &Programs, facts: &Facts<'_>) -> Option<Finding> {
    let error = programs.import_error.as_ref()?;
    if programs.targets.iter().any(|target| matches!(target.kind, Kind::Imports) && !target.finds_everything()) {
        return None;
    }
    let code = format!("import {}", facts.options().imports.join(", "));
    let python = programs.environment.as_ref()?.interpreter.as_ref()?;
    let words = crate::words![python, "-X", "faulthandler", "-c", code];
    let command = Shell::Posix.command(words.as_slice());
    let remedy = Remedy::new("Fix what the import's traceback names.").note(format!("`{command}` shows it."));
    Some(IMPORT_FAILED.fail(format!("{code} fails")).affecting(&code).because(error).remedy(remedy))
}
