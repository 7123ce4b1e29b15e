//! Names without a version, such as `libcublas.so`: what each should lead to, and where a link can be made.

use std::path::{Path, PathBuf};

use machine::{Host, platform};
use model::cudnn::CudnnUse;
use model::driver::libcuda_name;
use model::paths::folder_of;
use model::python::Environment;
use model::search::LoadError;
use model::system::Os;
use model::target::Installed;
use model::toolkit::{CudaUse, Toolkits, UnversionedName};
use model::wording::distinct;
use model::{CudaVersion, cuda};

use crate::programs::{FoundPrograms, Simulated};
use crate::system;

/// The names of that kind that a target asks for and does not find.
pub fn missed_by(
    programs: &FoundPrograms,
    toolkits: &Toolkits,
    target: &Simulated,
    cudnn: &CudnnUse,
    cuda: &CudaUse,
) -> Vec<UnversionedName> {
    let missed = target.all_errors().chain(&cuda.errors).filter(|error| error.search().is_some());
    let release = target.needs.cuda.clone().or_else(|| Some(cuda::last_release_of(cudnn.cuda()?.major())));
    let describe = |name: String| {
        let stem = name.strip_prefix("lib")?.strip_suffix(".so")?;
        let versioned_name = if name == cuda::DRIVER_LINK {
            libcuda_name(Os::Linux).to_owned()
        } else {
            cuda::file_name(Os::Linux, stem, release.as_ref()?)?
        };
        Some(locate(programs, toolkits, target, name, versioned_name, release.as_ref()))
    };
    distinct(missed.map(LoadError::library)).into_iter().filter_map(describe).collect()
}

fn locate(
    programs: &FoundPrograms,
    toolkits: &Toolkits,
    target: &Simulated,
    name: String,
    versioned_name: String,
    release: Option<&CudaVersion>,
) -> UnversionedName {
    let (host, environment) = (&programs.loader.host, programs.environment());
    let found = target.process.search(&versioned_name, None).winner().map(|winner| winner.path.clone());
    let site =
        target.framework.as_ref().map(Installed::site).or(environment.map(|environment| environment.site.as_path()));
    let in_wheel = || Some(site?.join(cuda::of_file(&name)?.wheel_folder(&system::basics(host), release?.major())));
    let in_conda =
        environment.and_then(|environment| environment.conda.as_ref()).map(|conda| conda.library_folder(host.os));
    let folders =
        in_wheel().into_iter().chain(in_conda).chain(toolkits.all.iter().map(|toolkit| toolkit.home.join("lib64")));
    let file = found
        .iter()
        .cloned()
        .chain(folders.map(|folder| folder.join(&versioned_name)))
        .find(|file| host.library(file).is_ok());
    let is_free = |link: &Path| !host.exists(link) && host.link_target(link).is_none();
    let leads_to_file = |link: &Path| file.as_ref().is_some_and(|file| host.is_same_file(link, file));
    let link_folder = link_folders(host, environment)
        .find(|folder| is_free(&folder.join(&name)) || leads_to_file(&folder.join(&name)));
    UnversionedName {
        is_found: found.is_some(),
        is_free_beside_file: file
            .as_deref()
            .map(|file| folder_of(file).to_owned())
            .or_else(in_wheel)
            .is_some_and(|folder| is_free(&folder.join(&name))),
        is_linked: link_folder.as_ref().is_some_and(|folder| leads_to_file(&folder.join(&name))),
        link_folder,
        file,
        versioned_name,
        name,
    }
}

/// The user's folders that are only for such links: in the environment, or else in the home folder.
fn link_folders(host: &Host, environment: Option<&Environment>) -> impl Iterator<Item = PathBuf> {
    let prefix = environment.map(|environment| environment.prefix.clone()).filter(|prefix| platform::can_write(prefix));
    let top = prefix.or_else(|| Some(host.home()?.join(".local")));
    let names = ["cuda-links".to_owned()].into_iter().chain((2..10).map(|number| format!("cuda-links-{number}")));
    names.filter_map(move |name| Some(top.as_ref()?.join("lib").join(name)))
}
