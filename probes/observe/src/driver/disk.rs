//! What is installed and configured, which tells the causes of a failure apart.

use std::path::{Path, PathBuf};

use loader::{CachingHost, Loader};
use model::DriverVersion;
use model::driver::{ConfigLine, CudaStatus, Disk, DriverDetails, DriverLibrary, Group, Libcuda, LibcudaKind};
use model::paths::file_name;
use model::system::System;

use super::{bus, copies, modules};
use crate::observer::Observer;

const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

const ENROLLED_KEYS: &str = "/sys/firmware/efi/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23";

/// Where Ubuntu, DKMS and akmods keep the key that they sign modules with.
const SIGNING_KEYS: &[&str] =
    &["/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub", "/etc/pki/akmods/certs/public_key.der"];

pub fn read(observer: &Observer, system: &System, loader: &Loader, details: &DriverDetails) -> Disk {
    let (host, kernel, cuda) = (&observer.host, &details.kernel, &details.cuda);
    let read = |path: &str| host.read(host.system_path(path));
    let text = |path| host.read_text(host.system_path(path)).unwrap_or_default();
    let exists = |path| host.exists(host.system_path(path));
    let taken = taken(loader, cuda);
    let names_its_folder =
        |line: &str| taken.as_ref().is_some_and(|taken| copies::same(host, &host.system_path(line), taken.folder()));
    let kernel_folders = modules::kernel_folders(host);
    let signing_key = SIGNING_KEYS.iter().map(|key| host.system_path(key)).find(|key| host.exists(key));
    let is_enrolled = |key: &PathBuf| Some(memchr::memmem::find(&read(ENROLLED_KEYS)?, &host.read(key)?).is_some());
    let modprobe = ["/etc/modprobe.d", "/usr/lib/modprobe.d"];
    let blocking = |module| lines(host, &modprobe, |line| blocks(line, module));
    Disk {
        taken_configured_by: lines(host, &["/etc/ld.so.conf.d"], |line| {
            line.starts_with('/') && names_its_folder(line)
        }),
        taken,
        copies: copies::all(loader),
        kernels: kernel_folders.iter().map(|folder| file_name(folder)).collect(),
        modules: modules::find(observer, &kernel_folders, system.kernel.as_deref().unwrap_or_default()),
        dkms: dkms_sources(host),
        has_akmods: exists("/usr/src/akmods"),
        // Four bytes of attributes come before the value.
        secure_boot: read(SECURE_BOOT).is_some_and(|variable| variable.get(4) == Some(&1)),
        key_enrolled: signing_key.as_ref().and_then(is_enrolled),
        signing_key,
        nouveau_blocked: !blocking("nouveau").is_empty(),
        nvidia_blocked_by: blocking("nvidia"),
        packages: driver_packages(&text("/var/lib/dpkg/status")),
        has_fabric_manager: exists("/usr/bin/nv-fabricmanager"),
        has_slept: text("/sys/power/suspend_stats/success").trim().parse().is_ok_and(|count: u32| count > 0),
        pci_names: bus::models(host, &kernel.cards),
        groups: text("/etc/group")
            .lines()
            .filter_map(group)
            .filter(|group| kernel.device_files.iter().any(|file| file.group == group.id))
            .collect(),
    }
}

fn taken(loader: &Loader, cuda: &DriverLibrary) -> Option<Libcuda> {
    let refused = || cuda.search.refused().map(|(candidate, _)| candidate.path.as_path());
    let mut taken = copies::at(loader, cuda.path.as_deref().or_else(refused)?);
    if cuda.error() == Some(CudaStatus::STUB_LIBRARY.0) {
        taken.kind = LibcudaKind::Stub;
    }
    Some(taken)
}

/// The lines that pass `wanted`, less their comments, in the `.conf` files of these folders.
fn lines(host: &CachingHost, folders: &[&str], wanted: impl Fn(&str) -> bool) -> Vec<ConfigLine> {
    let in_file = |file: &Path| -> Vec<ConfigLine> {
        let text = host.read_text(file).unwrap_or_default();
        let matching = text.lines().zip(1..).filter(|(line, _)| wanted(line.split('#').next().unwrap_or(line).trim()));
        matching.map(|(_, number)| ConfigLine { file: file.to_owned(), number }).collect()
    };
    let files = folders.iter().flat_map(|folder| host.list(host.system_path(folder), |name| name.ends_with(".conf")));
    files.flat_map(|file| in_file(&file)).collect()
}

fn blocks(line: &str, module: &str) -> bool {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["blacklist", name] | ["alias", name, "off"] => name == module,
        ["install", name, command] => name == module && (command.ends_with("/false") || command.ends_with("/true")),
        _ => false,
    }
}

/// From folders such as `/usr/src/nvidia-current-535.261.03`, newest first.
fn dkms_sources(host: &CachingHost) -> Vec<(String, DriverVersion)> {
    let source = |folder: PathBuf| {
        let name = file_name(&folder);
        let (name, release) = name.rsplit_once('-')?;
        if !host.exists(folder.join("dkms.conf")) {
            return None;
        }
        Some((name.to_owned(), release.parse().ok().filter(|release: &DriverVersion| release.major() >= 100)?))
    };
    let folders = host.list(host.system_path("/usr/src"), |name| name.starts_with("nvidia"));
    let mut sources: Vec<(String, DriverVersion)> = folders.into_iter().filter_map(source).collect();
    sources.sort_by(|(_, a), (_, b)| b.cmp(a));
    sources
}

fn driver_packages(dpkg_status: &str) -> Vec<(String, String)> {
    let package = |record: &str| {
        let field = |name| record.lines().find_map(|line| line.strip_prefix(name));
        let name = field("Package: ").filter(|name| name.contains("nvidia") || name.starts_with("libcuda1"))?;
        field("Status: ").filter(|status| status.ends_with(" installed"))?;
        Some((name.to_owned(), field("Version: ")?.to_owned()))
    };
    dpkg_status.split("\n\n").filter_map(package).collect()
}

/// Reads a line of `/etc/group`.
fn group(line: &str) -> Option<Group> {
    let [name, _, number, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
    Some(Group {
        id: number.parse().ok()?,
        name: name.to_owned(),
        members: members.split(',').map(str::to_owned).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_stops_this_module_blocks_it() {
        let blocking = ["blacklist nvidia", "alias\tnvidia  off", "install nvidia /bin/false"];
        let harmless =
            ["blacklist nvidiafb", "alias nvidia nvidia-current", "install nvidia modprobe -i nvidia-current"];
        assert_eq!(blocking.map(|line| blocks(line, "nvidia")), [true; 3]);
        assert_eq!(harmless.map(|line| blocks(line, "nvidia")), [false; 3]);
    }

    #[test]
    fn lists_installed_driver_packages_in_any_order_of_records() {
        let record = |name, state| format!("Package: {name}\nStatus: install ok {state}\nVersion: 1-2\n\n");
        let mut records =
            [record("libcuda1", "installed"), record("nvidia-old", "config-files"), record("bash", "installed")];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20 {
            random.shuffle(&mut records);
            assert_eq!(driver_packages(&records.concat()), [("libcuda1".to_owned(), "1-2".to_owned())]);
        }
    }
}
