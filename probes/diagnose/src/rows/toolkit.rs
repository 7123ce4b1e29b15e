//! The CUDA toolkits, and the CUDA libraries that the targets need.

use model::target::{LibrarySource, Target};
use model::toolkit::{Toolkit, ToolkitOrigin};
use model::wording::{distinct, listed};
use model::{Problem, Snapshot, Unchecked};
use serde_json::json;

use super::{Description, Row};
use crate::codes::{cuda_library_conflict, cuda_library_missing};

pub const ROW: Row = Row {
    name: model::report::rows::TOOLKIT,
    about: "the CUDA toolkits, and cuBLAS and the other CUDA libraries that are needed",
    codes: &[&cuda_library_missing::CODE, &cuda_library_conflict::CODE],
    unseen: |snapshot| snapshot.toolkits.failure(),
    rules,
    describe,
};

fn rules(snapshot: &Snapshot) -> Vec<Problem> {
    super::for_each_target(snapshot, |case| {
        cuda_library_missing::needed(case)
            .into_iter()
            .chain(cuda_library_conflict::rule(case))
            .chain(cuda_library_missing::nvrtc(case))
    })
}

fn describe(snapshot: &Snapshot) -> Description {
    let Some(toolkits) = snapshot.toolkits.seen() else {
        return Description::unchecked(Unchecked::Skipped, "it was not looked at");
    };
    let for_cudnn = distinct(snapshot.cases().flat_map(|case| &case.cuda.for_cudnn));
    let found =
        toolkits.all.iter().map(|toolkit| format!("{}; found through {}", release_and_place(toolkit), origin(toolkit)));
    let as_data = |toolkit: &Toolkit| {
        let home = toolkit.home.to_string_lossy();
        json!({ "home": home, "version": toolkit.version, "nvcc": toolkit.nvcc.is_some() })
    };
    let all: Vec<_> = toolkits.all.iter().map(as_data).collect();
    Description {
        details: found.chain(for_cudnn.iter().map(|file| format!("cuDNN gets {}", file.display()))).collect(),
        facts: json!({ "version": toolkits.version_in_use(), "toolkits": all }),
        ..Description::checked(summary(snapshot, toolkits.all.first()))
    }
}

fn origin(toolkit: &Toolkit) -> &str {
    match &toolkit.origin {
        ToolkitOrigin::Variable(name) => name,
        ToolkitOrigin::UsualPlace => "its usual place",
        ToolkitOrigin::SystemPackages => "the distribution's packages",
        ToolkitOrigin::Conda => "conda",
        ToolkitOrigin::Wheels => "wheels",
    }
}

fn release_and_place(toolkit: &Toolkit) -> String {
    let version = toolkit.version.as_ref().map_or_else(|| "an unknown release".to_owned(), ToString::to_string);
    format!("{version} in {}{}", toolkit.home.display(), if toolkit.nvcc.is_some() { "" } else { ", without nvcc" })
}

fn summary(snapshot: &Snapshot, in_use: Option<&Toolkit>) -> String {
    let mut summary = match in_use {
        Some(toolkit) if toolkit.origin == ToolkitOrigin::Wheels && toolkit.nvcc.is_none() => {
            format!("CUDA {} from wheels, without nvcc", listed(&toolkit.version))
        }
        Some(toolkit) => release_and_place(toolkit),
        None => "none, which running cuDNN does not need".to_owned(),
    };
    let has_wheels = |target: &&Target| {
        target.framework.is_some() && matches!(target.needs.source, LibrarySource::OwnWheels | LibrarySource::Itself)
    };
    let on_wheels: Vec<&String> = snapshot.targets.iter().filter(has_wheels).map(|target| &target.name).collect();
    if in_use.is_some_and(|toolkit| toolkit.origin != ToolkitOrigin::Wheels) && !on_wheels.is_empty() {
        summary += &format!("; wheels serve {}", listed(on_wheels));
    } else if snapshot.cases().any(|case| !case.cuda.for_cudnn.is_empty()) {
        summary += "; cuBLAS found";
    }
    if snapshot.cases().any(|case| case.cuda.nvrtc_error.is_some()) {
        summary += "; cuDNN does not find NVRTC";
    }
    summary
}
