//! Which installer put a copy of cuDNN where it is, and so must be the one to mend it.

use std::path::Path;

use loader::CachingHost;
use model::cudnn::{Owner, names, windows_layout};
use model::paths::{file_name, folder_of};
use model::python::{Environment, Wheel};

use crate::python;

pub fn find(
    host: &CachingHost,
    folder: &Path,
    major: u32,
    cuda: Option<u32>,
    environment: Option<&Environment>,
) -> Owner {
    let conda = || {
        let conda = folder.ancestors().skip(1).take(2).find_map(|prefix| python::conda::read(host, prefix))?;
        conda.cudnn().cloned().map(|package| Owner::Conda(conda, package))
    };
    let package = || match host.os.is_windows() {
        true => windows_layout::installers_cuda(folder).map(Owner::Installer),
        false => system_package(host, folder, major, cuda).map(Owner::Package),
    };
    wheel(host, folder, cuda, environment).or_else(conda).or_else(package).unwrap_or(Owner::Nobody)
}

fn wheel(host: &CachingHost, folder: &Path, cuda: Option<u32>, environment: Option<&Environment>) -> Option<Owner> {
    let is_nvidias = file_name(folder_of(folder_of(folder))) == "nvidia";
    let is_site = |place: &&Path| file_name(place).ends_with("-packages");
    let site = if is_nvidias { folder.ancestors().nth(3) } else { folder.ancestors().find(is_site) }?;
    let top = folder.strip_prefix(site).ok()?.iter().next()?.to_string_lossy().trim_end_matches(".libs").to_owned();
    let start = if is_nvidias { format!("nvidia_{}_cu", file_name(folder_of(folder))) } else { format!("{top}-") };
    let wheels: Vec<Wheel> =
        host.list(site, |name| name.starts_with(&start)).iter().filter_map(|info| python::wheel::at(info)).collect();
    let wheel = wheels.iter().find(|wheel| wheel.cuda_suffix() == cuda).or(wheels.first())?.clone();
    let pip = match environment.filter(|environment| environment.path.iter().any(|known| known == site)) {
        Some(environment) => environment.pip_for(site),
        None => python::owner_of_site(host, site).and_then(|other| other.pip_for(site)),
    };
    Some(Owner::Wheel(wheel, pip))
}

fn system_package(host: &CachingHost, folder: &Path, major: u32, cuda: Option<u32>) -> Option<String> {
    let inside = |place: &str| host.resolve(folder).starts_with(host.system_path(place));
    if !inside("/usr") || inside("/usr/local") {
        return None;
    }
    // dpkg's folder is too large to list on every run, and the packages' names are few.
    let nvidias = cuda.map_or(11..=14, |cuda| cuda..=cuda).map(|cuda| format!("libcudnn{major}-cuda-{cuda}"));
    let candidates: Vec<String> = nvidias.chain([format!("libcudnn{major}"), "nvidia-cudnn".to_owned()]).collect();
    let in_dpkg = |name: &&String| {
        ["", ":amd64", ":arm64"]
            .iter()
            .any(|arch| host.exists(host.system_path(format!("/var/lib/dpkg/info/{name}{arch}.md5sums"))))
    };
    // rpm's database takes rpm to read, but each of NVIDIA's packages leaves a folder of its own.
    let in_rpm = |name: &&String| {
        ["licenses", "doc"].iter().any(|kind| host.exists(host.system_path(format!("/usr/share/{kind}/{name}"))))
    };
    let in_pacman = || {
        let records = host.list(host.system_path("/var/lib/pacman/local"), |name| name.starts_with("cudnn"));
        let lists_it = |record: &&std::path::PathBuf| {
            host.read_text(record.join("files")).is_some_and(|files| files.contains(&names::front(host.os, major)))
        };
        Some(file_name(records.iter().find(lists_it)?).rsplitn(3, '-').last()?.to_owned())
    };
    candidates.iter().find(in_dpkg).or_else(|| candidates.iter().find(in_rpm)).cloned().or_else(in_pacman)
}
