//! What is installed and configured, which tells the causes of a failure apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{libcuda_name, release_in_name};
use crate::paths::{file_name, folder_of};
use crate::search::Defect;
use crate::{DriverVersion, Os};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    pub dkms: Vec<(String, DriverVersion)>,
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
    /// The groups that own the device files.
    pub groups: Vec<Group>,
}

/// A line of a system file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigLine {
    pub file: PathBuf,
    /// From 1.
    pub number: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// The kernel that it was built for.
    pub kernel: String,
    pub release: Option<DriverVersion>,
    pub open: Option<bool>,
    pub signed: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Libcuda {
    pub path: PathBuf,
    /// The same, with its links resolved.
    pub real_path: PathBuf,
    /// Whether `path` itself is a link.
    pub is_link: bool,
    /// Whether the file that it leads to lies in the same folder.
    pub is_beside_its_file: bool,
    pub kind: LibcudaKind,
    pub on_library_path: bool,
    pub in_system_folder: bool,
    /// Whether its folder holds other libraries that programs may need.
    pub shares_folder: bool,
    /// Whether this user may change its folder.
    pub is_writable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    pub id: u32,
    pub name: String,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum LibcudaKind {
    /// Part of a driver.
    #[default]
    Driver,
    /// The toolkit's stand-in for linking, whose every function fails.
    Stub,
    /// A newer libcuda for an older kernel module, from the cuda-compat package.
    Compat,
    /// The loader refuses it.
    Unusable(Defect),
}

impl std::fmt::Display for ConfigLine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} line {}", self.file.display(), self.number)
    }
}

impl Disk {
    pub fn group(&self, id: u32) -> Option<&Group> {
        self.groups.iter().find(|group| group.id == id)
    }

    pub fn module_for(&self, kernel: &str) -> Option<&ModuleFile> {
        self.modules.iter().find(|module| module.kernel == kernel)
    }

    /// The module that the next boot takes, which is that of the newest kernel.
    pub fn module_of_next_boot(&self, running_kernel: &str) -> Option<&ModuleFile> {
        self.modules.first().filter(|module| kernel_order(&module.kernel) >= kernel_order(running_kernel))
    }

    /// The release of Fabric Manager's package, if that is installed.
    pub fn fabric_manager_release(&self) -> Option<DriverVersion> {
        DriverVersion::leading(&self.packages.iter().find(|(name, _)| name.starts_with("nvidia-fabricmanager"))?.1)
    }
}

impl Libcuda {
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    pub fn release(&self) -> Option<DriverVersion> {
        release_in_name(&self.real_path)
    }

    /// Whether the loader would find it, given its folder.
    pub fn has_load_name(&self) -> bool {
        self.path.ends_with(libcuda_name(Os::Linux))
    }

    /// Whether its folder exists only for stubs or for cuda-compat.
    pub fn has_own_folder(&self) -> bool {
        LibcudaKind::of_folder(self.folder()) != LibcudaKind::Driver
    }
}

impl LibcudaKind {
    /// What a folder's name says of the libcuda in it. NVIDIA's images keep cuda-compat in `compat/lib.real`.
    pub fn of_folder(folder: &Path) -> Self {
        let is_named =
            |word| folder.ancestors().take(2).any(|name| file_name(name).split(['-', '_']).any(|part| part == word));
        match (is_named("stubs"), is_named("compat")) {
            (true, _) => Self::Stub,
            (false, true) => Self::Compat,
            (false, false) => Self::Driver,
        }
    }
}

/// A key by which kernel releases sort as their numbers do.
pub fn kernel_order(release: &str) -> Vec<u64> {
    release.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}
