//! conda, mamba and micromamba.

use model::cuda::CudaLibrary;
use model::cudnn::CudnnBuild;
use model::plan::{Intent, Step};
use model::python::{Conda, CondaPackage};
use model::wording::distinct;
use model::words;

use crate::steps;

/// Installs packages from conda-forge.
pub fn install(conda: &Conda, intent: Intent, arguments: &[impl AsRef<str>]) -> Vec<Step> {
    let mut words = words![conda.program, "install", "-y", "-p", conda.prefix, "-c", "conda-forge"];
    words.extend(arguments.iter().map(|argument| argument.as_ref().into()));
    vec![steps::command(intent, words, false)]
}

/// Writes a package's files afresh.
pub fn reinstall(conda: &Conda, package: &CondaPackage) -> Vec<Step> {
    install(
        conda,
        Intent::ReplacePackages,
        &["--force-reinstall", &format!("{}={}={}", package.name, package.version, package.build)],
    )
}

pub fn install_cudnn(conda: &Conda, build: &CudnnBuild, intent: Intent) -> Vec<Step> {
    let end = build.last.as_ref().map_or_else(|| format!("<{}", build.least.major() + 1), |last| format!("<={last}"));
    install(conda, intent, &[format!("cudnn>={},{end}", build.least.first(2)), format!("cuda-version={}", build.cuda)])
}

pub fn install_libraries(conda: &Conda, libraries: &[&CudaLibrary], cuda: u32, upgrade: bool) -> Vec<Step> {
    let packages = libraries.iter().map(|library| if cuda == 11 { "cudatoolkit" } else { library.package });
    let (flag, version) =
        (if upgrade { "--update-specs" } else { "--force-reinstall" }, format!("cuda-version={cuda}"));
    install(conda, Intent::InstallPackage, &distinct([flag].into_iter().chain(packages).chain([version.as_str()])))
}
