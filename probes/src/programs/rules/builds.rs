//! A framework that is the wrong build for this machine, and how to get the right one.

use crate::cudnn::Hardware;
use crate::fix::{Action, Remedy};
use crate::programs::{Installed, Programs};
use crate::python::Distribution;
use crate::wording::distinct;
use crate::{Code, Facts, Finding, Signature, Version};

pub static FRAMEWORK_CPU_ONLY: Code = Code {
    id: "framework-cpu-only",
    title: "The framework was built without CUDA",
    explanation: "Frameworks come in CPU and GPU builds, often under the same name. A CPU build never \
        looks for cuDNN, so no driver, toolkit or path will make it use the GPU.\n\n\
        It fails the check when you name the framework, or when the environment has no GPU framework. \
        A CPU build that came along with another package is only noted.",
    cure: "Replace it with the GPU build that suits the driver and the GPU. Installing CUDA or cuDNN does not help.",
    signatures: &[
        Signature::new(10, &["Torch not compiled with CUDA enabled"]),
        Signature::new(7, &["not in available provider names", "CUDAExecutionProvider"]),
        Signature::new(1, &["not in available provider names"]),
        Signature::new(10, &["CUDA-enabled jaxlib is not installed"]),
        Signature::new(10, &["was not compiled with CUDA support"]),
    ],
};

/// NVIDIA's wheels whose builds for different CUDA majors install the same files.
const SHARE_FILES: &[&str] = &["nvidia-cudnn-cu", "nvidia-nccl-cu", "nvidia-cusparselt-cu", "nvidia-nvshmem-cu"];

pub(super) fn cpu_only(programs: &Programs, facts: &Facts<'_>, installed: &Installed, fails: bool) -> Finding {
    let name = installed.framework.name();
    let summary = format!("{name} {} is built without CUDA, so it cannot use an NVIDIA GPU", installed.version);
    if !fails {
        return FRAMEWORK_CPU_ONLY.note(summary).affecting(name);
    }
    let without_build = || {
        Remedy::new(format!(
            "No build of {name} that the doctor knows suits this driver and GPU. Use a newer GPU or driver."
        ))
    };
    let limit = installed.framework.not_on_windows().filter(|_| cfg!(windows));
    let in_wsl = limit.map(|_| super::windows::in_wsl(name));
    let mut remedies: Vec<Remedy> =
        in_wsl.into_iter().chain(other_build(programs, installed, &Hardware::of(facts))).collect();
    if remedies.is_empty() {
        remedies.push(without_build());
    }
    let from_pypi = (cfg!(windows) && name == "torch" && !installed.from_conda)
        .then_some("On Windows, `pip install torch` takes the CPU build; the GPU builds are in PyTorch's own index.");
    FRAMEWORK_CPU_ONLY
        .fail(summary)
        .affecting(name)
        .because(format!("It is installed in {}.", installed.folder.display()))
        .with_evidence(limit.or(from_pypi).map(str::to_owned))
        .with_remedies(remedies)
}

/// Replaces a framework with its GPU build for this hardware.
pub fn other_build(programs: &Programs, installed: &Installed, hardware: &Hardware) -> Option<Remedy> {
    let (environment, framework) = (programs.environment.as_ref()?, installed.framework);
    if environment.version.as_ref().is_some_and(|python| !framework.has_build_for_python(python)) {
        return None;
    }
    let remedy =
        Remedy::new(format!("Replace {} with its GPU build for this machine's driver and GPU.", framework.name()));
    if let Some(conda) = environment
        .conda
        .as_ref()
        .filter(|_| installed.from_conda && (cfg!(unix) || framework.not_on_windows().is_none()))
    {
        let packages =
            [format!("{}=*=*cuda*", framework.conda_package()), format!("cuda-version={}", hardware.usual_cuda())];
        return Some(remedy.then(conda.install(&packages)));
    }
    let pip = environment.pip_for(installed.site())?;
    let mut arguments = framework.build_for(installed, hardware)?;
    // Where the release is kept and only its build changes, the same goes for its companions.
    let build = arguments[0].split_once('+').map(|(_, build)| build.to_owned());
    let companion = |wheel: &Distribution| match build.as_ref().zip(Version::leading(&wheel.version)) {
        Some((build, release)) => format!("{}=={release}+{build}", wheel.name),
        None => wheel.name.clone(),
    };
    arguments
        .splice(1..1, framework.companions().iter().filter_map(|name| environment.distribution(name)).map(companion));
    let suffix = format!("-cu{}", framework.cuda_for(hardware));

    let others = programs.targets.iter().filter(|target| target.name != framework.name());
    let others_need =
        |name: &str| others.clone().any(|target| target.needs.wheels.iter().any(|wheel| wheel.name == name));
    let own_needs = programs
        .targets
        .iter()
        .filter(|target| target.name == framework.name())
        .flat_map(|target| &target.needs.wheels);
    let in_the_way = own_needs.map(|wheel| wheel.name.as_str()).filter(|name| {
        SHARE_FILES.iter().any(|start| name.starts_with(start))
            && environment.distribution(name).is_some()
            && !others_need(name)
            && !name.ends_with(&suffix)
    });
    let wanted = |name: &&str| arguments[0].split(['=', '<', '>', '[']).next() == Some(name);
    let plugin_start = format!("{}-cuda", framework.name());
    let plugins = environment.distributions.iter().filter(|wheel| wheel.name.starts_with(&plugin_start));
    let own = installed.wheels.iter().chain(plugins).map(|wheel| wheel.name.as_str());
    let mut removed = distinct(own.filter(|name| !wanted(name)).chain(in_the_way));
    // pip downloads everything before it replaces anything, so a failed install changes nothing.
    let mut install = pip.install(&arguments);
    // Builds that differ only by their index look alike to pip.
    if installed.wheels.iter().any(|wheel| wheel.name == arguments[0]) {
        install = vec![Action::chain([pip.reinstall(&arguments), install].concat())];
    }
    if removed.is_empty() {
        return Some(remedy.then(install));
    }
    // The old wheels share files with the new ones. Both go, and the new ones come back from pip's cache.
    let for_this_cuda = |name: &str| Some(format!("{}{suffix}", name.rsplit_once("-cu")?.0));
    let successors: Vec<String> =
        removed.iter().filter(|name| name.starts_with("nvidia-")).filter_map(|name| for_this_cuda(name)).collect();
    if installed.wheels.iter().any(|wheel| !wanted(&wheel.name.as_str())) {
        removed.extend(framework.wheels().iter().filter(|name| wanted(name)));
    }
    let removal = pip.uninstall(&distinct(removed.into_iter().chain(successors.iter().map(String::as_str))));
    Some(remedy.then(install.clone()).then(removal).then(install).chained())
}
