//! A module given to --import failed for a reason outside cuDNN.

use model::fault::PackageFault;
use model::{Code, ImportError, Problem, Programs, Request};

use crate::known_error;

pub static CODE: Code = Code {
    id: "import-failed",
    title: "A module given to --import failed for a reason outside cuDNN",
    explanation: "The import raised an error, crashed or hung, and the doctor found nothing wrong with the \
        libraries that it would load.",
    cure: "Run the import yourself to see the whole traceback. Raise --timeout for an import that is only slow.",
    signatures: &[],
};

pub fn rule(request: &Request, programs: &Programs) -> Option<Problem> {
    let error = match programs.import_error.as_ref()? {
        ImportError::Raised(type_name, message) => known_error::describe_exception(type_name, message),
        ImportError::Interrupted(how) => how.clone(),
    };
    let import = format!("import {}", request.imports.join(", "));
    Some(CODE.failure(PackageFault::ImportFails, format!("{import} fails")).affecting(&import).because(error))
}
