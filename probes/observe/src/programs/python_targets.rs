//! Turns a Python environment into targets: its GPU frameworks, or else its own cuDNN.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use loader::{CachingHost, Loader};
use model::cudnn::names;
use model::python::Environment;
use model::system::Os;
use model::target::{Installed, LibrarySource, Needs, TargetKind};

use super::{FoundPrograms, Simulated, imports, plain, wheels};
use crate::observer::Observer;
use crate::programs::frameworks::FrameworkFiles;
use crate::programs::imports::Import;
use crate::programs::replay::Replay;

/// A framework's GPU build.
pub type GpuBuild = (FrameworkFiles, Needs);

pub fn add_all(observer: &Observer, programs: &mut FoundPrograms) {
    let (host, request, loader) = (&observer.host, &observer.request, Arc::clone(&programs.loader));
    let is_plain = request.frameworks.is_empty() && request.imports.is_empty();
    let Some(environment) = programs.facts.environment.clone() else {
        let none = || "no Python was found; name one with --python".to_owned();
        return programs.add(if is_plain { Ok(plain::any_program(&loader, None, request)) } else { Err(none()) });
    };
    let import = (!request.imports.is_empty()).then(|| imports::run(observer, &environment));
    let imported = import.iter().flatten().flat_map(Import::frameworks).collect::<Vec<_>>();
    let is_named = |name: &str| {
        request.frameworks.iter().chain(&request.imports).any(|named| named.split('.').next() == Some(name))
    };
    let is_wanted = |found: &FrameworkFiles| is_plain || is_named(&found.name) || imported.contains(&&found.name);

    let installed = installed_frameworks(host, &environment);
    programs.facts.wheels = wheels::check(host, &environment, &installed);
    let (mut gpu_builds, mut cpu_builds) = (Vec::new(), Vec::new());
    for found in installed {
        let needs = needs_of(host, &found);
        if found.is_gutted && is_wanted(&found) && (needs.is_some() || !found.about().is_often_a_dependency) {
            programs.facts.gutted.push(found.facts.clone());
        }
        match needs {
            Some(needs) => gpu_builds.push((found, needs)),
            None if is_wanted(&found) && !found.is_gutted => cpu_builds.push(found),
            None => {}
        }
    }
    let has_gpu_build = gpu_builds.iter().any(|(found, _)| is_wanted(found));
    for found in cpu_builds {
        let is_relied_on = is_named(&found.name) || (!has_gpu_build && !found.about().is_often_a_dependency);
        programs.facts.cpu_builds.push((found.facts, is_relied_on));
    }
    for build in gpu_builds.iter().filter(|(found, _)| is_plain || request.frameworks.contains(&found.name)) {
        programs.add(Ok(framework_target(&loader, &environment, build, &gpu_builds)));
    }
    let unusable: Vec<String> = programs
        .facts
        .cpu_builds
        .iter()
        .map(|(found, _)| found)
        .chain(&programs.facts.gutted)
        .map(|found| found.name.clone())
        .collect();
    for name in &request.frameworks {
        if !unusable.contains(name) && !gpu_builds.iter().any(|(found, _)| found.name == *name) {
            programs.add(Err(format!("{name} is not installed in {}", environment.prefix.display())));
        }
    }
    let has_fault =
        !programs.facts.gutted.is_empty() || programs.facts.cpu_builds.iter().any(|(_, is_relied_on)| *is_relied_on);
    match import {
        Some(Ok(import)) => import.add_targets(programs, &environment, &gpu_builds),
        Some(Err(why)) => programs.add(Err(why)),
        None if is_plain && gpu_builds.is_empty() && !has_fault => {
            programs.add(Ok(plain::of_environment(&loader, &environment, request)))
        }
        None => {}
    }
}

pub fn installed_frameworks(host: &CachingHost, environment: &Environment) -> Vec<FrameworkFiles> {
    super::frameworks::ALL.iter().filter_map(|sequence| FrameworkFiles::find(host, environment, *sequence)).collect()
}

/// `None` for a build without CUDA.
pub fn needs_of(host: &CachingHost, found: &FrameworkFiles) -> Option<Needs> {
    let needs = found.sequence.needs(host, found)?;
    Some(if found.from_conda { Needs { source: LibrarySource::Conda, ..needs } } else { needs })
}

/// The framework as a program gets it: alone or, where that fails, after a line that helps.
fn framework_target(loader: &Arc<Loader>, environment: &Environment, build: &GpuBuild, all: &[GpuBuild]) -> Simulated {
    let (installed, needs) = build;
    let after = |mut replay: Replay<'_>, prelude: Option<String>| {
        replay.errors.clear();
        installed.sequence.import(installed, needs, &mut replay);
        installed.sequence.first_use(installed, needs, &mut replay);
        let mut target = finish(&installed.name, TargetKind::Framework, build, replay);
        target.prelude = prelude;
        target
    };
    let start = Replay::start(loader, environment);
    let alone = after(start.clone(), None);
    if alone.finds_everything() || matches!(needs.source, LibrarySource::OwnWheels | LibrarySource::Itself) {
        return alone;
    }
    let mut preloaded = start.clone();
    if let Some(line) = installed.sequence.preload(installed, needs, &mut preloaded) {
        let is_new = |folder: &&Path| !start.process.added_to_path().any(|old| old == *folder);
        let prelude_folders = preloaded.process.added_to_path().filter(is_new).map(Path::to_owned).collect();
        let mut target = after(preloaded, Some(line.to_owned()));
        target.prelude_folders = prelude_folders;
        let errors = |target: &Simulated| target.all_errors().count();
        // What is still missing then is missing from the wheels, and that line will find it there.
        if target.predicted.front.is_some() && errors(&target) < errors(&alone) {
            target.needs.source = LibrarySource::OwnWheels;
            return target;
        }
    }
    let mut others = all.iter().filter(|(other, _)| other.folder != installed.folder).map(|(other, its_needs)| {
        let mut replay = start.clone();
        other.sequence.import(other, its_needs, &mut replay);
        after(replay, Some(format!("import {}", other.name)))
    });
    others.find(Simulated::finds_everything).unwrap_or(alone)
}

/// The target that a framework's replay amounts to.
pub fn finish(name: &str, kind: TargetKind, (installed, needs): &GpuBuild, replay: Replay<'_>) -> Simulated {
    let own_cudnn = own_cudnn(replay.host().os, replay.environment, installed, needs);
    let mut target = Simulated::new(name, kind, needs.clone(), replay.process, replay.errors);
    (target.framework, target.own_cudnn, target.optional_missing) =
        (Some(installed.facts.clone()), own_cudnn, replay.optional_missing);
    target
}

/// The folder of the cuDNN that was installed for a framework.
pub fn own_cudnn(os: Os, environment: &Environment, installed: &Installed, needs: &Needs) -> Option<PathBuf> {
    let has_wheel = environment.wheels.iter().any(|wheel| wheel.is_cudnn() && wheel.site == installed.site());
    match needs.source {
        LibrarySource::Conda => {
            environment.conda.as_ref().filter(|conda| conda.cudnn().is_some()).map(|conda| conda.library_folder(os))
        }
        LibrarySource::Itself => Some(installed.folder.join("lib")),
        _ => has_wheel.then(|| installed.site().join(names::wheel_folder(os))),
    }
}
