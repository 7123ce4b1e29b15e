//! What is installed and configured, which tells the causes of a failure apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Kernel, Kind, Libcuda, ModuleFile, bus, copies, modules};
use crate::driver::library::DriverLibrary;
use crate::fix::Action;
use crate::host::file_name;
use crate::loader::Loader;
use crate::{Context, Host, Version, words};

const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
const ENROLLED_KEYS: &str = "/sys/firmware/efi/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23";
/// Where Ubuntu, DKMS and akmods keep the key that they sign modules with.
const SIGNING_KEYS: &[&str] =
    &["/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub", "/etc/pki/akmods/certs/public_key.der"];

#[derive(Debug, Default)]
pub struct Disk {
    /// The libcuda that programs get, or that the loader stumbles over.
    pub taken: Option<Libcuda>,
    /// The lines of `ld.so.conf` that name its folder.
    pub taken_configured_by: Vec<ConfigLine>,
    pub copies: Vec<Libcuda>,
    /// The installed kernels, newest first.
    pub kernels: Vec<String>,
    /// In the same order.
    pub modules: Vec<ModuleFile>,
    /// The module's sources that DKMS knows, each as a name and a release.
    pub dkms: Vec<(String, Version)>,
    pub has_akmods: bool,
    pub secure_boot: bool,
    /// The local key that modules are signed with.
    pub signing_key: Option<PathBuf>,
    /// Whether the firmware knows that key, where its list can be read.
    pub key_enrolled: Option<bool>,
    pub nouveau_blocked: bool,
    pub nvidia_blocked_by: Vec<ConfigLine>,
    /// The driver's installed Debian packages, each with its version.
    pub packages: Vec<(String, String)>,
    pub has_fabric_manager: bool,
    pub has_slept: bool,
    pub pci_names: HashMap<u16, String>,
    /// The text of `/etc/group`.
    groups: String,
}

/// A line of a system file.
#[derive(Clone, Debug)]
pub struct ConfigLine {
    pub file: PathBuf,
    /// From 1.
    pub number: usize,
}

impl ConfigLine {
    pub fn comment_out(&self) -> Action {
        Action::Run { words: words!["sed", "-i", format!("{}s/^/#/", self.number), self.file], root: true }
    }
}

impl std::fmt::Display for ConfigLine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} line {}", self.file.display(), self.number)
    }
}

impl Disk {
    pub fn read(context: &Context, loader: &Loader, kernel: &Kernel, cuda: &DriverLibrary) -> Self {
        let host = &context.host;
        let read = |path: &str| host.read(host.system_path(path));
        let text = |path| host.read_text(host.system_path(path)).unwrap_or_default();
        let exists = |path| host.exists(host.system_path(path));
        let taken = taken(loader, cuda);
        let names_its_folder = |line: &str| {
            taken.as_ref().is_some_and(|taken| copies::same(host, &host.system_path(line), taken.folder()))
        };
        let kernel_folders = modules::kernel_folders(host);
        let signing_key = SIGNING_KEYS.iter().map(|key| host.system_path(key)).find(|key| host.exists(key));
        let is_enrolled = |key: &PathBuf| Some(memchr::memmem::find(&read(ENROLLED_KEYS)?, &host.read(key)?).is_some());
        let modprobe = ["/etc/modprobe.d", "/usr/lib/modprobe.d"];
        let blocking = |module| lines(host, &modprobe, |line| blocks(line, module));
        Self {
            taken_configured_by: lines(host, &["/etc/ld.so.conf.d"], |line| {
                line.starts_with('/') && names_its_folder(line)
            }),
            taken,
            copies: Libcuda::all(loader),
            kernels: kernel_folders.iter().map(|folder| file_name(folder)).collect(),
            modules: modules::find(context, &kernel_folders, context.system().kernel.as_deref().unwrap_or_default()),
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
            groups: text("/etc/group"),
        }
    }

    /// A group's name and members.
    pub fn group(&self, id: u32) -> Option<(&str, Vec<&str>)> {
        self.groups.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, number, members] if number.parse() == Ok(id) => Some((name, members.split(',').collect())),
            _ => None,
        })
    }

    pub fn module_for(&self, kernel: &str) -> Option<&ModuleFile> {
        self.modules.iter().find(|module| module.kernel == kernel)
    }
}

fn taken(loader: &Loader, cuda: &DriverLibrary) -> Option<Libcuda> {
    const STUB_LIBRARY: u32 = 34;
    let refused = || cuda.search.refused().map(|(candidate, _)| candidate.path.as_path());
    let mut taken = Libcuda::at(loader, cuda.path.as_deref().or_else(refused)?);
    if cuda.error() == Some(STUB_LIBRARY) {
        taken.kind = Kind::Stub;
    }
    Some(taken)
}

/// The lines that pass `wanted`, less their comments, in the `.conf` files of these folders.
fn lines(host: &Host, folders: &[&str], wanted: impl Fn(&str) -> bool) -> Vec<ConfigLine> {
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
fn dkms_sources(host: &Host) -> Vec<(String, Version)> {
    let source = |folder: PathBuf| {
        let name = file_name(&folder);
        let (name, release) = name.rsplit_once('-').filter(|_| host.exists(folder.join("dkms.conf")))?;
        Some((name.to_owned(), release.parse().ok().filter(|release: &Version| release.major() >= 100)?))
    };
    let folders = host.list(host.system_path("/usr/src"), |name| name.starts_with("nvidia"));
    let mut sources: Vec<(String, Version)> = folders.into_iter().filter_map(source).collect();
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
