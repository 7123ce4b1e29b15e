//! What the `cudnn` probe reports besides its findings.

use serde_json::{Value, json};

use super::Case;
use crate::cudnn::{Cudnn, Install};
use crate::host::folder_of;
use crate::report::CudnnInUse;
use crate::wording::{distinct, listed};

pub(super) fn line(cases: &[Case<'_>]) -> String {
    let state = |case: &Case<'_>| {
        let cuda = case.check.cuda().map(|cuda| format!(" for CUDA {cuda}")).unwrap_or_default();
        let how = match &case.check.loaded {
            Some(_) if case.target.cudnn.lacks_driver() => "loads, but for the part that links to the driver, from",
            Some(_) => "loads whole from",
            None if case.target.relative_file.is_some() => "was read, and not loaded, from",
            None => "is mapped from",
        };
        Some(format!("{}{cuda} {how} {}", case.check.version()?, folder_of(&case.check.main_file()?.path).display()))
    };
    let states = distinct(cases.iter().filter_map(state));
    let with_names = |wanted: &String| {
        let names = cases.iter().filter(|case| state(case).as_ref() == Some(wanted)).map(|case| &case.target.name);
        if states.len() == 1 { wanted.clone() } else { format!("{}: {wanted}", listed(names)) }
    };
    if states.is_empty() {
        "loaded in part; no part that tells the release yet".to_owned()
    } else {
        states.iter().map(with_names).collect::<Vec<_>>().join("; ")
    }
}

pub(super) fn in_use(case: &Case<'_>) -> Option<CudnnInUse> {
    Some(CudnnInUse {
        target: case.target.name.clone(),
        version: case.check.version().map(ToString::to_string),
        cuda: case.check.cuda().map(|cuda| cuda.to_string()),
        path: folder_of(&case.check.main_file()?.path).display().to_string(),
        loaded: case.check.is_whole(),
        files: case.check.files.iter().map(|file| file.path.display().to_string()).collect(),
    })
}

pub(super) fn details(cudnn: &Cudnn, cases: &[Case<'_>]) -> Vec<String> {
    let mut lines = Vec::new();
    for case in cases {
        lines.extend(case.check.files.iter().map(|file| format!("{} gets {}", case.target.who(), file.path.display())));
        lines.extend(
            case.check.headers.iter().filter(|_| case.target.framework().is_none()).map(|headers| headers.advice()),
        );
    }
    let is_used = |install: &Install| {
        cases
            .iter()
            .flat_map(|case| &case.check.files)
            .any(|file| file.place == install.place && file.major == Some(install.major))
    };
    let unused = cudnn.installs.iter().filter(|install| !is_used(install));
    lines.extend(unused.map(|install| format!("not used: {}, from {}", install.description(), install.owner)));
    distinct(lines)
}

pub(super) fn data(cudnn: &Cudnn) -> Value {
    let copy = |install: &Install| json!({ "path": install.folder.to_string_lossy(), "version": install.release(), "cuda": install.cuda, "owner": install.owner.to_string() });
    json!({ "copies": cudnn.installs.iter().map(copy).collect::<Vec<_>>() })
}
