//! The `toolkit` probe: the CUDA toolkits, and whether the CUDA libraries that are needed resolve.
//!
//! The libraries are read and not loaded: cuBLAS alone takes longer to load than all of cuDNN.

pub mod catalog;
mod discovery;
mod misnamed;
mod rules;

use std::path::PathBuf;

use crate::cudnn::{Check, Cudnn, names};
use crate::host::folder_of;
use crate::loader::{Fault, Process};
use crate::programs::{Programs, Target, wanted_name};
use crate::{Code, Context, Facts, Outcome, Probe, Version};
pub use discovery::{Installation, homes, windows_folder};
pub use misnamed::Misnamed;

/// One target's CUDA libraries.
#[derive(Clone, Debug, Default)]
pub struct Libraries {
    /// What the target, or its cuDNN, cannot do without and does not get.
    pub faults: Vec<Fault>,
    /// Why its cuDNN does not get NVRTC.
    pub nvrtc_fault: Option<Fault>,
    /// The files that its cuDNN gets when it asks for cuBLAS and NVRTC.
    pub for_cudnn: Vec<PathBuf>,
    /// The files that it, or its cuDNN, takes for a cuBLAS that they are not.
    pub misnamed: Vec<Misnamed>,
    /// Whether one of them is found from the current folder, and so must not be loaded.
    pub uses_current_folder: bool,
}

/// The CUDA toolkits and libraries.
#[derive(Debug, Default)]
pub struct Toolkit {
    /// Every toolkit, the one that a build would use first.
    pub installations: Vec<Installation>,
    /// One for each of [`Programs::targets`].
    pub libraries: Vec<Libraries>,
    /// Sound copies of the libraries that are missed, and of cuBLAS, wherever they lie.
    copies: Vec<PathBuf>,
    /// The CUDA majors whose cuBLAS any program finds.
    on_path: Vec<u32>,
}

impl Toolkit {
    /// The release of the toolkit that a build would use.
    pub fn in_use_version(&self) -> Option<&Version> {
        self.installations.first()?.version.as_ref()
    }

    /// The CUDA major whose cuBLAS is at hand.
    pub fn installed_major(&self) -> Option<u32> {
        let copies: Vec<String> = self
            .copies
            .iter()
            .map(|copy| crate::host::file_name(copy))
            .filter(|name| name.contains("cublas"))
            .collect();
        catalog::cuda_of(&copies)
            .map(|cuda| cuda.major())
            .or(self.on_path.first().copied())
            .or_else(|| self.in_use_version().map(Version::major))
    }

    /// Whether any program finds cuBLAS for this CUDA major.
    pub fn has_cublas_on_path(&self, cuda: u32) -> bool {
        self.on_path.contains(&cuda)
    }

    /// The folders that hold a sound copy of a library: the environment's first.
    pub fn folders_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a std::path::Path> {
        self.copies.iter().filter(move |copy| copy.ends_with(name)).map(|copy| folder_of(copy))
    }

    fn locate(&mut self, programs: &Programs, names: Vec<String>) {
        let host = &programs.loader.host;
        let environment = programs.environment.as_ref();
        for name in crate::wording::distinct(names) {
            let Some(library) = catalog::of_file(&name) else { continue };
            let layouts = crate::wording::distinct([12, 13, 14].map(|cuda| library.wheel_folder(cuda)));
            let wheels = environment
                .into_iter()
                .flat_map(|environment| &environment.path)
                .flat_map(|site| layouts.iter().map(|folder| site.join(folder)));
            let conda =
                environment.and_then(|environment| environment.conda.as_ref()).map(|conda| conda.library_folder());
            let toolkits = self.installations.iter().flat_map(|found| {
                (if cfg!(windows) { ["bin", r"bin\x64"] } else { ["lib64", "extras/CUPTI/lib64"] })
                    .map(|folder| found.home.join(folder))
            });
            let files = wheels.chain(conda).chain(toolkits).map(|folder| folder.join(&name));
            let is_sound =
                |file: &PathBuf| host.library(file).is_ok_and(|found| misnamed::other_name(&name, &found).is_none());
            self.copies.extend(files.filter(is_sound).collect::<Vec<_>>());
        }
    }
}

impl Probe for Toolkit {
    const NAME: &'static str = "toolkit";
    const ABOUT: &'static str = "the CUDA toolkits, and cuBLAS and the other CUDA libraries that are needed";
    const CODES: &'static [&'static Code] = rules::CODES;

    fn observe(context: &Context) -> Self {
        let Some(programs) = context.need::<Programs>() else { return Self::default() };
        let mut toolkit = Self {
            installations: discovery::find_all(&context.host, programs.environment.as_ref()),
            ..Self::default()
        };
        toolkit.libraries = programs.targets.iter().map(own_libraries).collect();
        let cublas = |cuda: u32| catalog::file_name("cublasLt", &Version::new(&[cuda]));
        let (plain, majors) = (Process::start(&programs.loader, None).0, [13, 12, 11]);
        toolkit.on_path = majors
            .into_iter()
            .filter(|cuda| cublas(*cuda).is_some_and(|name| plain.search(name, None).winner().is_some()))
            .collect();
        toolkit.locate(programs, majors.into_iter().filter_map(cublas).collect());
        let nvrtc = majors
            .into_iter()
            .filter(|_| cfg!(windows))
            .filter_map(|cuda| catalog::file_name("nvrtc", &Version::new(&[cuda])));
        toolkit.locate(programs, nvrtc.collect());
        let in_use = toolkit.in_use_version().map(Version::major);
        toolkit.copies.sort_by_key(|copy| {
            (!copy.to_string_lossy().contains("-packages"), catalog::number_in(&crate::host::file_name(copy)) != in_use)
        });

        let checks = context.need::<Cudnn>().map(|cudnn| cudnn.checks.as_slice()).unwrap_or_default();
        for ((target, check), libraries) in programs.targets.iter().zip(checks).zip(&mut toolkit.libraries) {
            add_cudnns(target, check, libraries);
        }
        let faults =
            toolkit.libraries.iter().flat_map(|libraries| libraries.faults.iter().chain(&libraries.nvrtc_fault));
        let misnamed = toolkit.libraries.iter().flat_map(|libraries| &libraries.misnamed);
        let wanted = faults.map(wanted_name).chain(misnamed.map(|file| crate::host::file_name(&file.path)));
        toolkit.locate(programs, wanted.collect());
        toolkit
    }

    fn judge(&self, facts: &Facts<'_>) -> Outcome {
        rules::judge(self, facts)
    }
}

fn is_cuda(name: &str) -> bool {
    catalog::of_file(name).is_some()
}

fn own_libraries(target: &Target) -> Libraries {
    let unresolved = target.faults.iter().chain(&target.cudnn.faults).filter(|fault| is_cuda(&wanted_name(fault)));
    Libraries {
        faults: unresolved.cloned().chain(target.process.missing_symbols(is_cuda)).collect(),
        misnamed: misnamed::among(&target.process),
        ..Libraries::default()
    }
}

/// cuDNN opens cuBLAS and NVRTC by name, and only at the first convolution that needs them.
fn add_cudnns(target: &Target, check: &Check, libraries: &mut Libraries) {
    let (Some(cuda), Some(first)) = (check.cuda(), target.cudnn.parts.first().copied()) else { return };
    let is_engines = |id: &usize| {
        names::part_of(&target.process.objects[*id].path).is_some_and(|part| part == "engines_precompiled")
    };
    let engines = target.cudnn.parts.iter().copied().find(is_engines);
    let is_8 = check.version().is_some_and(|version| version.major() == 8);
    // Engines that are missing will need it once they are back.
    let will_need_it = check.version().is_some_and(|version| version.major() == 9) && !check.is_whole();
    let wanted = [
        ("cublasLt", engines.or((is_8 || will_need_it).then_some(first))),
        ("cublas", is_8.then_some(first)),
        ("nvrtc", Some(first)),
    ];
    let mut process = target.process.clone();
    for (stem, caller) in wanted {
        let Some((name, caller)) = catalog::file_name(stem, &cuda).zip(caller) else { continue };
        match process.open(name, Some(caller)) {
            Ok(opened) => libraries.for_cudnn.push(process.objects[opened].path.clone()),
            Err(faults) if stem == "nvrtc" => libraries.nvrtc_fault = faults.into_iter().next(),
            Err(faults) => libraries.faults.extend(faults.into_iter().filter(|fault| is_cuda(&wanted_name(fault)))),
        }
    }
    libraries.misnamed = misnamed::among(&process);
    libraries.uses_current_folder = process.relative_finds().next().is_some();
}
