//! The `system` probe: operating system, distribution, processor and C library.

mod distribution;

use std::path::Path;

use serde_json::json;

use crate::host::file_name;
use crate::{Code, Context, Facts, Host, Outcome, Probe, platform};
pub use distribution::{Distribution, PackageManager};

/// The machine, apart from its GPUs.
#[derive(Clone, Debug)]
pub struct System {
    /// Which Linux, or other system, this is.
    pub distribution: Distribution,
    /// The processor's kind, such as `x86_64`.
    pub processor: &'static str,
    /// The running kernel's release.
    pub kernel: Option<String>,
    /// Such as `glibc 2.36`.
    pub c_library: Option<String>,
    /// Whether commands already run as root.
    pub administrator: bool,
    /// Whether the installer already knows NVIDIA's CUDA repository.
    pub has_nvidia_repository: bool,
    /// Whether fixes can download with curl.
    pub has_curl: bool,
    /// Whether the fixed places are read from a staged folder.
    pub staged: bool,
}

impl System {
    /// Such as `Debian 12 x86_64`.
    pub fn headline(&self) -> String {
        let staged = if self.staged { " (a staged machine)" } else { "" };
        format!("{} {}{staged}", self.distribution.name, self.processor)
    }
}

impl Probe for System {
    const NAME: &'static str = "system";
    const ABOUT: &'static str = "the operating system, distribution, processor and C library";
    const CODES: &'static [&'static Code] = &[];
    const ESSENTIAL: bool = true;

    fn observe(context: &Context) -> Self {
        let host = &context.host;
        let release = cfg!(unix).then(|| host.read_text(host.system_path("/proc/sys/kernel/osrelease"))).flatten();
        Self {
            distribution: Distribution::read(host),
            processor: std::env::consts::ARCH,
            kernel: release.map(|text| text.trim().to_owned()).or_else(|| sysinfo::System::kernel_version().ok()),
            c_library: platform::c_library(),
            administrator: platform::is_administrator(),
            has_nvidia_repository: cfg!(unix) && has_nvidia_repository(host),
            has_curl: host.find_program("curl").is_some(),
            staged: host.staged_root().is_some(),
        }
    }

    fn judge(&self, _: &Facts<'_>) -> Outcome {
        let kernel =
            self.kernel.as_ref().map(|release| format!("{} {release}", if cfg!(windows) { "build" } else { "kernel" }));
        let parts: Vec<String> =
            [Some(self.headline()), self.c_library.clone(), kernel].into_iter().flatten().collect();
        Outcome {
            facts: json!({
                "os": std::env::consts::OS,
                "distribution": self.distribution.id,
                "release": self.distribution.release,
                "processor": self.processor,
                "kernel": self.kernel,
                "libc": self.c_library,
            }),
            ..Outcome::checked(parts.join(", "))
        }
    }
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
