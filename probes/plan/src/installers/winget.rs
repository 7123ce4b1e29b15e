//! winget, Windows's installer.

use model::cuda::CudaLibrary;
use model::plan::{Intent, Step};
use model::system::{Os, System};
use model::wording::distinct;
use model::{CudaVersion, words};

use crate::steps;

/// Installs a package for the whole machine, without questions.
pub fn install(intent: Intent, id: &str, options: &[&str]) -> Step {
    let mut words = words!["winget", "install", "--exact", "--id", id];
    words.extend(options.iter().chain(&["--accept-package-agreements", "--accept-source-agreements"]).map(Into::into));
    steps::command(intent, words, true)
}

/// Naming the toolkit's parts keeps its installer from replacing the display driver too.
pub fn install_libraries(system: &System, libraries: &[&CudaLibrary], cuda: &CudaVersion) -> Vec<Step> {
    let part = |library: &&CudaLibrary| {
        format!("{}_{cuda}", library.package.trim_start_matches("lib").trim_start_matches("cuda-"))
    };
    let arguments = format!("-s {}", distinct(libraries.iter().map(part)).join(" "));
    let bin = system.windows_toolkits_folder().join(format!("v{cuda}")).join("bin");
    // Without --force, winget will not install beside another release.
    let install = install(
        Intent::InstallPackage,
        "Nvidia.CUDA",
        &["--version", &cuda.to_string(), "--force", "--override", &arguments],
    );
    vec![install, steps::show(Os::Windows, &if cuda.major() >= 13 { bin.join("x64") } else { bin })]
}
