//! The operating system, distribution, processor and C library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use machine::{Host, platform};
use model::paths::file_name;
use model::report::REPORTED_VARIABLES;
use model::system::{Distribution, System};

/// What is known without reading a file.
pub fn basics(host: &Host) -> System {
    System {
        os: host.os,
        processor: host.processor.to_owned(),
        is_staged: host.staged_root().is_some(),
        home: host.home(),
        program_files: if host.os.is_windows() { loader::program_files(host) } else { PathBuf::new() },
        local_app_data: host.path_variable("LOCALAPPDATA"),
        ..System::default()
    }
}

pub fn read(host: &Host) -> System {
    let on_linux = |path| if host.os.is_linux() { host.read_text(host.system_path(path)) } else { None };
    let release = on_linux("/etc/os-release").or_else(|| on_linux("/usr/lib/os-release"));
    let unnamed = || Distribution { name: machine::identity::system_name(), ..Distribution::default() };
    System {
        distribution: release.map_or_else(unnamed, |text| Distribution::parse(&text)),
        kernel: on_linux("/proc/sys/kernel/osrelease")
            .map(|text| text.trim().to_owned())
            .or_else(machine::identity::kernel_release),
        c_library: platform::c_library(),
        has_nvidia_repository: host.os.is_linux() && has_nvidia_repository(host),
        has_curl: host.find_program("curl").is_some(),
        ..basics(host)
    }
}

/// Those of the variables that a report may hold that are set.
pub fn reported_variables(host: &Host) -> BTreeMap<String, String> {
    REPORTED_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), host.text_variable(name)?))).collect()
}

fn has_nvidia_repository(host: &Host) -> bool {
    let folders = ["/etc/apt/sources.list.d", "/etc/yum.repos.d", "/etc/zypp/repos.d"];
    let is_source = |name: &str| [".list", ".sources", ".repo"].iter().any(|ending| name.ends_with(ending));
    let mut sources = folders.iter().flat_map(|folder| host.list(host.system_path(folder), is_source));
    let names_it = |line: &str| !line.trim_start().starts_with('#') && line.contains("/compute/cuda/repos/");
    // A site's mirror keeps NVIDIA's file name, and a fix must not write over it.
    let is_nvidias = |file: &Path| file_name(file).starts_with("cuda-") && file_name(file).ends_with(".repo");
    sources.any(|file| is_nvidias(&file) || host.read_text(file).is_some_and(|text| text.lines().any(names_it)))
}
