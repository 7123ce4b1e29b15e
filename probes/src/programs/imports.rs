//! `--import`: the real import takes the worker's place, and the model only explains what it loaded.

use std::path::PathBuf;

use serde_json::json;

use super::python_targets::{GpuBuild, finish};
use super::{Kind, Needs, Programs, Replay, Source, Target, frameworks};
use crate::cudnn::{LoadRun, names, parts};
use crate::host::file_name;
use crate::known_error::describe_exception;
use crate::loader::DllSearch;
use crate::python::Environment;
use crate::worker::WirePath;
use crate::worker::load::Event;
use crate::{Context, Version, worker};

pub(super) fn add(context: &Context, programs: &mut Programs, environment: &Environment, builds: &[GpuBuild]) {
    let modules = &context.options.imports;
    let name = format!("import {}", modules.join(", "));
    let Some(run) = environment.interpreter.as_ref().map(|python| import(context, python)) else {
        return programs.add(Err(format!("{} has no Python", environment.prefix.display())));
    };
    let raised = run.events.iter().find_map(|event| match event {
        Event::Raised { message, no_such_module } => Some((message, *no_such_module)),
        _ => None,
    });
    let obstacle = match (raised, &run.last_step) {
        (Some((_, true)), Some(step)) => Some(format!("`{}` finds no such module", step.call)),
        _ if run.is_inconclusive() => run.mishap(),
        _ => None,
    };
    if let Some(why) = obstacle {
        return programs.add(Err(format!("{name} cannot be run in {}: {why}", environment.prefix.display())));
    }
    let in_python = run.last_step.as_ref().is_some_and(|step| !step.call.starts_with("cudnn"));
    programs.import_error = match raised.and_then(|(exception, _)| exception.split_once(": ")) {
        Some((type_name, message)) => Some(describe_exception(type_name, message)),
        None if in_python => run.mishap(),
        None => None,
    };

    let mut replay = Replay::start(&programs.loader, environment);
    if cfg!(windows) {
        follow_the_program(context, &run, &mut replay);
    }
    let known =
        |module: &String| builds.iter().find(|(found, _)| module.split('.').next() == Some(found.framework.name()));
    let imported: Vec<&GpuBuild> = modules.iter().filter_map(known).collect();
    imported.iter().for_each(|(found, needs)| found.framework.import(found, needs, &mut replay));
    imported.iter().for_each(|(found, needs)| found.framework.first_use(found, needs, &mut replay));
    let real_front = worker::load::mapped(&run.events).into_iter().rfind(|path| names::is_front(&file_name(path)));
    let is_real = real_front.is_some() && programs.import_error.is_none();
    let front_name = real_front.as_ref().map(|front| front.to_string_lossy().into_owned());
    if let Some(front) = &real_front {
        replay.require(front, None);
    }

    let strictest = imported.iter().max_by_key(|(_, needs)| needs.cudnn.clone());
    let target = match (strictest, &real_front) {
        (Some((found, needs)), _) => {
            let needs = Needs { front_name: front_name.or(needs.front_name.clone()), ..needs.clone() };
            finish(&name, Kind::Imports, &(found.clone(), needs), replay)
        }
        (None, Some(front)) => {
            let cudnn = names::major_of(&file_name(front)).map(|major| Version::new(&[major]));
            let needs = Needs { front_name, cudnn, source: Source::Wheels, ..Needs::default() };
            Target::new(name, Kind::Imports, needs, replay.process, replay.faults)
        }
        (None, None) if programs.import_error.is_some() || !programs.cpu_builds.is_empty() => return,
        (None, None) => {
            return programs
                .add(Err(format!("{name} loaded no cuDNN; name a module that uses the GPU as it is imported")));
        }
    };
    programs.add(Ok(Target { real_load: is_real.then_some(run), ..target }));
}

/// A program on Windows may add folders and load CUDA's DLLs by itself, which only its run shows.
fn follow_the_program(context: &Context, run: &LoadRun, replay: &mut Replay<'_>) {
    let inherited = context.host.search_path("PATH");
    let entries =
        run.events.iter().filter_map(|event| if let Event::Path(entries) = event { Some(entries) } else { None });
    let added = entries.flatten().map(WirePath::path).filter(|entry| entry.is_absolute() && !inherited.contains(entry));
    added.rev().for_each(|folder| replay.process.show(&folder));
    let mapped =
        run.events.iter().rev().find_map(|event| if let Event::Mapped(files) = event { Some(files) } else { None });
    for file in mapped.into_iter().flatten() {
        replay.process.searching(DllSearch::BesideFirst, |process| process.open_regardless(file.path(), None));
    }
}

fn import(context: &Context, python: &PathBuf) -> LoadRun {
    let mut host = context.host.clone();
    let absolute = std::env::join_paths(host.search_path("PYTHONPATH")).ok();
    host.set_variable("PYTHONPATH", absolute.filter(|path| !path.is_empty()));
    // Left alone, these frameworks take most of the GPU's memory as they start.
    host.set_variable("XLA_PYTHON_CLIENT_PREALLOCATE", Some("false".into()));
    host.set_variable("TF_FORCE_GPU_ALLOW_GROWTH", Some("true".into()));
    let mut command = worker::command(python, &host);
    command.args(["-B", "-c", include_str!("imports.py")]);
    let first_uses: Vec<_> = frameworks::ALL.iter().map(|known| (known.name(), known.first_use_code())).collect();
    let job =
        json!({ "modules": context.options.imports, "first_uses": first_uses, "calls": parts::calls_for_any_major() });
    worker::supervise(context, &host, Ok(command), job.to_string().as_bytes())
}
