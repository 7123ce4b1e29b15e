//! Where the doctor runs, which decides who owns the driver and so what a fix may touch.

use machine::Host;
use model::driver::{Container, Platform, Scheduler, Surroundings};
use model::system::System;

pub fn read(host: &Host, system: &System) -> Surroundings {
    let exists = |path: &str| host.exists(host.system_path(path));
    let platform = platform(host, system);
    let batch_systems =
        [("SLURM_JOB_ID", Scheduler::Slurm), ("PBS_JOBID", Scheduler::Pbs), ("LSB_JOBID", Scheduler::Lsf)];
    let own_folders: &[&str] = match platform {
        Platform::Wsl2 => &["/usr/lib/wsl/lib"],
        Platform::Jetson => &["/usr/lib/aarch64-linux-gnu/nvidia", "/usr/lib/aarch64-linux-gnu/tegra"],
        Platform::Native | Platform::Wsl1 => &[],
    };
    Surroundings {
        platform,
        container: container(host),
        batch_system: batch_systems.into_iter().find(|(job, _)| host.variable(job).is_some()).map(|(_, name)| name),
        has_slurm: host.variable("SLURM_JOB_ID").is_some() || exists("/etc/slurm") || exists("/usr/bin/srun"),
        has_runfile_driver: exists("/usr/bin/nvidia-uninstall"),
        own_folders: own_folders.iter().map(|folder| host.system_path(folder)).collect(),
        wsl_distribution: host.text_variable("WSL_DISTRO_NAME"),
        user: host.text_variable("USER").or_else(|| host.text_variable("LOGNAME")),
        capabilities: host.text_variable("NVIDIA_DRIVER_CAPABILITIES"),
        asked_for_no_gpu: host.variable("NVIDIA_VISIBLE_DEVICES").is_some_and(|value| value == "none"),
    }
}

fn platform(host: &Host, system: &System) -> Platform {
    let kernel = system.kernel.as_deref().unwrap_or_default();
    let exists = |path| host.exists(host.system_path(path));
    let board = || host.read_text(host.system_path("/proc/device-tree/compatible")).unwrap_or_default();
    // A custom kernel's name need not show WSL.
    if kernel.contains("microsoft") || exists("/dev/dxg") {
        Platform::Wsl2
    } else if kernel.ends_with("-Microsoft") {
        Platform::Wsl1
    } else if exists("/etc/nv_tegra_release") || kernel.contains("tegra") || board().contains("nvidia,tegra") {
        Platform::Jetson
    } else {
        Platform::Native
    }
}

fn container(host: &Host) -> Option<Container> {
    let exists = |path| host.exists(host.system_path(path));
    let is_set = |name| host.variable(name).is_some();
    let read = |path| host.read_text(host.system_path(path)).unwrap_or_default();
    // An image build leaves no marker, but its root is an overlay with no init system.
    let is_image = || {
        let is_overlay_root = |mount: &str| mount.split(' ').skip(1).take(2).eq(["/", "overlay"]);
        !exists("/run/systemd/system") && read("/proc/mounts").lines().any(is_overlay_root)
    };
    // systemd counts WSL as a container.
    let is_declared = || !["", "wsl"].contains(&read("/run/systemd/container").trim()) || is_set("ENROOT_PID");
    if is_set("APPTAINER_CONTAINER") || is_set("SINGULARITY_CONTAINER") || exists("/.singularity.d") {
        Some(Container::Apptainer)
    } else if is_set("KUBERNETES_SERVICE_HOST") || exists("/run/secrets/kubernetes.io") {
        Some(Container::Kubernetes)
    } else if exists("/run/.containerenv") || host.variable("container").is_some_and(|name| name == "podman") {
        Some(Container::Podman)
    } else if exists("/.dockerenv") {
        Some(Container::Docker)
    } else {
        (is_declared() || is_image()).then_some(Container::Other)
    }
}
