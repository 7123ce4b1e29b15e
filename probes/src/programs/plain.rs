//! The targets that are no particular program: a named cuDNN, an environment's, or the loader's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Kind, Needs, Replay, Source, Target};
use crate::cudnn::{names, windows_layout};
use crate::host::{file_name, folder_of};
use crate::loader::{Loader, Process};
use crate::python::Environment;
use crate::toolkit::catalog;
use crate::{Options, Version};

const USUAL_MAJOR: u32 = 9;

pub(super) fn wanted_needs(options: &Options) -> Needs {
    Needs::of_cudnn(Version::new(&[options.cudnn_major.unwrap_or(USUAL_MAJOR)]))
}

/// What a program with no search folders of its own gets from `dlopen`.
pub(super) fn any_program(loader: &Arc<Loader>, environment: Option<&Environment>, options: &Options) -> Target {
    let source = match environment.filter(|environment| environment.is_private) {
        Some(environment) if environment.conda.is_some() => Source::Conda,
        Some(_) => Source::OwnWheels,
        None => Source::System,
    };
    let needs = Needs { source, ..wanted_needs(options) };
    let front = PathBuf::from(needs.front_name.clone().unwrap_or_default());
    opening("system", Kind::Plain, needs, Process::start(loader, None).0, &front)
}

/// The environment's own cuDNN where it has one, else [`any_program`].
pub(super) fn of_environment(loader: &Arc<Loader>, environment: &Environment, options: &Options) -> Target {
    let editions = [("nvidia-cudnn-cu", names::wheel_folder()), ("nvidia-cudnn-jit-cu", names::jit_wheel_folder())];
    let installed = |(start, folder): (&str, PathBuf)| {
        let wheel = environment.distributions.iter().find(|wheel| wheel.name.starts_with(start))?;
        Some((wheel, (wheel.site.join(folder), Source::OwnWheels)))
    };
    let (wheel, in_wheel) = editions.into_iter().find_map(installed).unzip();
    let in_conda = environment.conda.as_ref().filter(|conda| conda.cudnn().is_some());
    let Some((folder, source)) = in_wheel.or(in_conda.map(|conda| (conda.library_folder(), Source::Conda))) else {
        return any_program(loader, Some(environment), options);
    };
    let needs = Needs { source, ..wanted_needs(options) };
    let front = folder.join(needs.front_name.clone().unwrap_or_default());
    let mut process = Replay::start(loader, environment).process;
    // On Linux, cuDNN's wheel knows the way to these by itself.
    if let Some(wheel) = wheel.filter(|_| cfg!(windows)) {
        let libraries = ["nvrtc", "cublas"].into_iter().filter_map(catalog::named);
        let folders = libraries.filter_map(|library| Some(wheel.site.join(library.wheel_folder(wheel.cuda_suffix()?))));
        folders.filter(|folder| loader.host.is_folder(folder)).for_each(|folder| process.show(&folder));
    }
    Target { own_cudnn: Some(folder), ..opening("environment", Kind::Environment, needs, process, &front) }
}

/// The cuDNN of `--lib`: any of its files, its folder, or the top of its archive or wheel.
pub(super) fn named(loader: &Arc<Loader>, path: &Path, options: &Options) -> Result<Target, String> {
    let host = &loader.host;
    let is_folder = host.is_folder(path);
    let top = if is_folder { path } else { folder_of(path) };
    let below = ["", "lib", "lib64", "bin", "bin/x64"].iter().map(PathBuf::from).chain([names::wheel_folder()]);
    let majors = |folder: &Path| -> Vec<u32> {
        host.list(folder, |name| names::parse(name).is_some())
            .iter()
            .filter_map(|file| names::major_of(&file_name(file)))
            .collect()
    };
    // Of the installer's builds for several CUDA majors, the one on PATH is meant, or else the first.
    let mut builds = if cfg!(windows) { windows_layout::dll_folders(host, top) } else { Vec::new() };
    builds.sort_by_key(|folder| !crate::loader::library_path(host).contains(folder));
    let mut folders = below.map(|place| host.tidy(&top.join(place))).chain(builds);
    let holder = folders.find(|folder| !is_folder || !majors(folder).is_empty());
    let folder = holder.ok_or_else(|| format!("there is no cuDNN in {}", path.display()))?;
    let own_name = || host.library(path).ok()?.soname.clone();
    let of_file = names::major_of(&file_name(path)).or_else(|| names::major_of(&own_name()?)).filter(|_| !is_folder);
    if !is_folder && of_file.is_none() && names::parse(&file_name(path)).is_none() {
        return Err(format!("{} is not one of cuDNN's libraries", path.display()));
    }
    let major = options.cudnn_major.or(of_file).or_else(|| majors(&folder).into_iter().max()).unwrap_or(USUAL_MAJOR);
    let is_front = !is_folder && names::is_front(&own_name().unwrap_or_else(|| file_name(path)));
    let usual_name = folder.join(names::file(names::part_of(path).as_deref(), major));
    if !is_folder && !is_front && host.exists(&usual_name) && host.resolve(&usual_name) != host.resolve(path) {
        return Err(format!("cuDNN does not load {}, but {}", path.display(), usual_name.display()));
    }
    let front = if is_front { path.to_owned() } else { folder.join(names::front(major)) };
    let needs = Needs::of_cudnn(Version::new(&[major]));
    Ok(Target {
        own_cudnn: Some(folder),
        ..opening("--lib", Kind::Named, needs, Process::start(loader, None).0, &front)
    })
}

fn opening(name: &str, kind: Kind, needs: Needs, mut process: Process, front: &Path) -> Target {
    // On Windows cuDNN does not look beside itself, so whoever wants one copy loads its parts first.
    if cfg!(windows) && front.is_absolute() {
        let (folder, major) = (folder_of(front), names::major_of(&file_name(front)));
        process.show(folder);
        for file in process.loader.host.list(folder, |name| major.is_some() && names::major_of(name) == major) {
            let _ = process.open_from_python(file);
        }
    }
    let (_, faults) = process.open_regardless(front, None);
    Target::new(name, kind, Needs { front_name: Some(front.to_string_lossy().into_owned()), ..needs }, process, faults)
}
