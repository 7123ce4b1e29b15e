//! The running kernel's side of the driver: its modules, the cards they hold, and the device files.

use machine::{Host, platform};
use model::driver::{Kernel, KernelModule, is_gpu_device};
use model::paths::file_name;

/// Adds the modules and device files to what the bus shows.
pub fn read(host: &Host, mut on_bus: Kernel) -> Kernel {
    for card in &mut on_bus.cards {
        let link = host.system_path(format!("/sys/bus/pci/devices/{}/driver", card.address));
        card.holder = host.link_target(link).map(|module| file_name(&module));
    }
    let read = |path| host.read_text(host.system_path(path));
    let devices =
        host.list(host.system_path("/dev"), |name| is_gpu_device(name) || ["nvidiactl", "nvidia-uvm"].contains(&name));
    Kernel {
        module: module(read("/sys/module/nvidia/version"), read("/proc/driver/nvidia/version")),
        uvm_loaded: host.exists(host.system_path("/sys/module/nvidia_uvm")),
        device_files: devices.into_iter().filter_map(|path| platform::device_file(host, path)).collect(),
        ..on_bus
    }
}

/// The banner reads `NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.95.05  Release Build`.
fn module(version_file: Option<String>, banner: Option<String>) -> Option<KernelModule> {
    let first_line = banner.as_ref().and_then(|banner| banner.lines().next());
    let mut words = version_file.as_deref().into_iter().chain(first_line).flat_map(str::split_whitespace).peekable();
    words.peek()?;
    let release = words.filter(|word| word.contains('.')).find_map(|word| word.parse().ok());
    Some(KernelModule { release, open: first_line.map(|line| line.contains("Open Kernel Module")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_release_and_flavour_from_either_banner() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let patch = if random.bool() { format!(".{:02}", random.u32(..20)) } else { String::new() };
            let (release, open) = (format!("{}.{}{patch}", random.u32(390..700), random.u32(..300)), random.bool());
            let flavour = if open { "Open Kernel Module for aarch64" } else { "x86_64 Kernel Module" };
            let banner = format!("NVRM version: NVIDIA UNIX {flavour}  {release}  14.03.2025\nGCC version: 12.2.0\n");
            let found = module(None, Some(banner)).unwrap();
            assert_eq!((found.release.unwrap().to_string(), found.open), (release, Some(open)));
        }
        assert_eq!(module(None, None), None);
        assert_eq!(
            module(Some("575.64\n".into()), None),
            Some(KernelModule { release: "575.64".parse().ok(), open: None })
        );
    }
}
