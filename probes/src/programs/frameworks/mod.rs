//! What each framework needs and how it loads it, read from its installed files. One file each.

mod ctranslate2;
mod jax;
mod onnxruntime;
mod paddle;
mod tensorflow;
mod torch;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fmt;
use std::path::PathBuf;

use super::{Needs, Replay};
use crate::cudnn::Hardware;
use crate::python::{Conda, Distribution, Environment};
use crate::{Host, Version};

/// Every framework that the doctor knows.
pub const ALL: &[&dyn Framework] = &[
    &torch::Torch,
    &tensorflow::TensorFlow,
    &jax::Jax,
    &onnxruntime::OnnxRuntime,
    &ctranslate2::CTranslate2,
    &paddle::Paddle,
];

/// A Python package that uses the GPU.
pub trait Framework: Sync {
    /// The module that programs import.
    fn name(&self) -> &'static str;

    /// The wheels that install that module, the GPU builds first.
    fn wheels(&self) -> &'static [&'static str];

    /// What this build needs. `None` for a build without CUDA.
    fn needs(&self, host: &Host, installed: &Installed) -> Option<Needs>;

    /// The loads that its import makes.
    fn import(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>);

    /// The further loads that its first work on a GPU makes.
    fn first_use(&self, _installed: &Installed, _needs: &Needs, _replay: &mut Replay<'_>) {}

    /// Python that brings about that first use, for `--import`.
    fn first_use_code(&self) -> &'static str {
        ""
    }

    /// Replays its own call for loading NVIDIA's wheels, if it has one, and returns that line.
    fn preload(&self, _installed: &Installed, _needs: &Needs, _replay: &mut Replay<'_>) -> Option<&'static str> {
        None
    }

    /// pip's arguments for a GPU build that suits the hardware, where there is one.
    fn build_for(&self, installed: &Installed, hardware: &Hardware) -> Option<Vec<String>>;

    /// Why its current releases cannot use a GPU on Windows, if they cannot.
    fn not_on_windows(&self) -> Option<&'static str> {
        None
    }

    /// Whether [`Self::build_for`] has a wheel for this release of Python.
    fn has_build_for_python(&self, _python: &Version) -> bool {
        true
    }

    /// Whether its builds of one release hold code for different GPUs.
    fn has_builds_by_gpu(&self) -> bool {
        false
    }

    /// The CUDA major of the build that [`Self::build_for`] names.
    fn cuda_for(&self, hardware: &Hardware) -> u32 {
        hardware.newest_cuda()
    }

    /// Whether it is published with only PTX for recent GPUs, and is meant to run so.
    fn ships_as_ptx(&self) -> bool {
        false
    }

    /// Whether this release's PTX is known not to work on a GPU.
    fn ptx_fails_on(&self, _installed: &Installed, _gpu: crate::driver::Capability) -> bool {
        false
    }

    /// Wheels that are built against it, and so must be replaced with it.
    fn companions(&self) -> &'static [&'static str] {
        &[]
    }

    /// The conda-forge package that holds its native code.
    fn conda_package(&self) -> &'static str {
        self.name()
    }

    /// The requirement of its first release that does without cuDNN 8, where upgrading is the usual cure.
    fn past_cudnn_8(&self) -> Option<&'static str> {
        None
    }

    /// Whether its CPU build is often installed as another package's dependency.
    fn comes_along(&self) -> bool {
        false
    }
}

/// A framework in an environment.
#[derive(Clone)]
pub struct Installed {
    /// Which one.
    pub framework: &'static dyn Framework,
    /// Its module's folder.
    pub folder: PathBuf,
    /// As its wheel states it.
    pub version: String,
    /// The wheels that claim that folder.
    pub wheels: Vec<Distribution>,
    /// Whether conda installed it.
    pub from_conda: bool,
    /// The conda environment that it lies in, whoever installed it.
    conda: Option<Conda>,
    /// Whether pip still lists it although its module is gone.
    pub is_gutted: bool,
}

impl fmt::Debug for Installed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.framework.name(), self.version)
    }
}

impl Installed {
    /// The copy that `import` would get.
    pub fn find(host: &Host, environment: &Environment, framework: &'static dyn Framework) -> Option<Self> {
        let module = environment.locate(host, format!("{}/__init__.py", framework.name()));
        let listed = || {
            let mut wheels =
                environment.distributions.iter().filter(|wheel| framework.wheels().contains(&&*wheel.name));
            wheels.find_map(|wheel| {
                let folder = wheel.site.join(framework.name());
                wheel.recorded_libraries(host).iter().any(|file| file.path.starts_with(&folder)).then_some(folder)
            })
        };
        let folder = module.as_deref().map(|module| crate::host::folder_of(module).to_owned()).or_else(listed)?;
        let beside = |name: &&str| {
            environment
                .distributions
                .iter()
                .find(|wheel| wheel.name == *name && Some(wheel.site.as_path()) == folder.parent())
        };
        let wheels: Vec<Distribution> = framework.wheels().iter().filter_map(beside).cloned().collect();
        // Older conda packages have no `.dist-info` folder.
        let from_conda = environment.conda.as_ref().is_some_and(|conda| match wheels.first() {
            Some(wheel) => wheel.is_condas(host),
            None => folder.starts_with(&conda.prefix) && conda.record(host, framework.conda_package()).is_some(),
        });
        Some(Self {
            framework,
            version: wheels.first().map_or_else(|| "(unknown release)".to_owned(), |wheel| wheel.version.clone()),
            from_conda,
            conda: environment.conda.clone(),
            is_gutted: module.is_none(),
            folder,
            wheels,
        })
    }

    /// The folder of packages that it is installed in.
    pub fn site(&self) -> &std::path::Path {
        crate::host::folder_of(&self.folder)
    }

    fn release(&self) -> Option<Version> {
        Version::leading(&self.version)
    }

    /// The least cuDNN that the first of these conda packages names, if conda installed the framework.
    fn least_cudnn_in_conda(&self, host: &Host, packages: &[&str]) -> Option<Version> {
        if !self.from_conda {
            return None;
        }
        packages.iter().find_map(|package| self.conda.as_ref()?.least_cudnn_for(host, package))
    }

    fn text(&self, host: &Host, file: &str) -> String {
        host.read_text(self.folder.join(file)).unwrap_or_default()
    }

    fn nvidia_wheels(&self, host: &Host) -> Vec<crate::python::Requirement> {
        self.wheels.first().map(|wheel| wheel.nvidia_requirements(host)).unwrap_or_default()
    }

    /// The first file in one of its folders whose name starts with `start` and is a library.
    fn library(&self, host: &Host, folder: &str, start: &str) -> Option<PathBuf> {
        self.libraries(host, folder, start).next()
    }

    /// All such files. On Windows their names have no `lib` in front.
    fn libraries<'a>(&self, host: &'a Host, folder: &str, start: &str) -> impl Iterator<Item = PathBuf> + use<'a> {
        let on_windows = |name: &str| {
            let is_named =
                name.starts_with(start) || start.strip_prefix("lib").is_some_and(|rest| name.starts_with(rest));
            is_named && (name.ends_with(".dll") || name.ends_with(".pyd"))
        };
        let is_library =
            |name: &str| if cfg!(windows) { on_windows(name) } else { name.starts_with(start) && name.contains(".so") };
        host.list(self.folder.join(folder), is_library).into_iter().map(|path| host.tidy(&path))
    }

    /// Where its library of this stem should be.
    fn native(&self, folder: &str, stem: &str) -> PathBuf {
        self.folder.join(folder).join(format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}"))
    }
}

/// The version that follows `key` in a line of Python or C, such as `cuda: Optional[str] = '12.8'`.
fn version_after(text: &str, key: &str) -> Option<Version> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(key).find_map(|(at, _)| {
        let rest = text[at + key.len()..].lines().next()?;
        let whole_word = !text[..at].ends_with(is_word) && !rest.starts_with(is_word);
        let value =
            rest.trim_start_matches(": Optional[str]").trim_start_matches([' ', '\t', '=', ':', ',', '\'', '"']);
        if whole_word { Version::leading(value) } else { None }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_version_however_the_build_file_writes_it() {
        for (text, key, expected) in [
            ("__all__ = ['cuda', 'hip']\ncuda: Optional[str] = '12.8'", "cuda", Some("12.8")),
            ("cuda = None\ngit_version = '1a'", "cuda", None),
            ("  {\"CUDNN_VERSION\", \"9.8.0\"}, \\", "CUDNN_VERSION", Some("9.8.0")),
            ("[('cuda_version', '12.5.1'), ('cudnn_version', '9')]", "cudnn_version", Some("9")),
            ("#define TF_CUDA_VERSION_X 1\r\n#define TF_CUDA_VERSION \"12.5\"\r\n", "TF_CUDA_VERSION", Some("12.5")),
        ] {
            assert_eq!(version_after(text, key).map(|version| version.to_string()).as_deref(), expected, "{text}");
        }
    }
}
