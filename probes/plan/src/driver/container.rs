//! A container gets its GPU and libcuda from the host, so every cure here is for the host.

use model::driver::{Container, DriverCase, Platform};
use model::plan::Plan;
use model::report::Need;

pub fn giving_a_gpu(seen: &DriverCase<'_>) -> Plan {
    let mut plan = start_with_gpu(seen).note("In an image build there is no GPU: pass --no-gpu there.");
    if seen.surroundings.platform == Platform::Native && !seen.kernel.cards.is_empty() && seen.kernel.module.is_none() {
        plan.summary.insert_str(0, "Run cudnn-doctor on the host first, whose driver is not loaded either. ");
    }
    plan
}

pub fn recreating(seen: &DriverCase<'_>) -> Plan {
    let (again, prevention) = match seen.surroundings.container {
        Some(Container::Kubernetes) => (
            "Delete the pod, so that it is recreated with its GPU.",
            "To prevent it, run the device plugin with CDI or with compatWithCPUManager=true.",
        ),
        _ => (
            "Recreate or restart the container from its host.",
            "To prevent it, ask for the GPU through CDI: --device nvidia.com/gpu=all in place of --gpus.",
        ),
    };
    Plan::new(again).note(prevention).needing(Need::NewContainer)
}

pub fn with_current_libraries() -> Plan {
    Plan::new(
        "Start a new container, so that it gets the host's present libraries. \
        If nvidia-smi fails on the host too, reboot the host first.",
    )
    .note("If the image has driver packages of its own, remove them from it.")
    .note("With CDI, run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` on the host after a driver update.")
    .needing(Need::NewContainer)
}

pub fn supply_libcuda(seen: &DriverCase<'_>) -> Plan {
    let is_apptainer = seen.surroundings.container == Some(Container::Apptainer);
    let (Some(given), false) = (seen.surroundings.capabilities_without_compute(), is_apptainer) else {
        return start_with_gpu(seen);
    };
    let known = ["utility", "graphics", "video", "display", "compat32", "ngx"];
    let kept = known.into_iter().filter(|name| given.split(',').any(|kept| kept.trim() == *name));
    let value = ["compute"].into_iter().chain(kept).collect::<Vec<_>>().join(",");
    let plan = Plan::new(format!("Start a new container with NVIDIA_DRIVER_CAPABILITIES={value}."))
        .note("Setting the variable inside the running container has no effect.")
        .needing(Need::NewContainer);
    match seen.surroundings.container {
        Some(Container::Kubernetes) => {
            plan.snippet(format!(r#"env: [{{ name: NVIDIA_DRIVER_CAPABILITIES, value: "{value}" }}]"#))
        }
        _ => plan.snippet(format!("-e NVIDIA_DRIVER_CAPABILITIES={value}")),
    }
}

fn start_with_gpu(seen: &DriverCase<'_>) -> Plan {
    let toolkit = "If the host refuses that, install the NVIDIA Container Toolkit there and run";
    let docker = |flag| {
        Plan::new(format!("Start a new container, adding `{flag}` to `docker run`."))
            .note(format!("{toolkit} `nvidia-ctk runtime configure --runtime=docker`, then restart Docker."))
    };
    let plan = match (seen.surroundings.container, seen.surroundings.platform) {
        (Some(Container::Kubernetes), _) => {
            Plan::new("Give the pod a GPU with an nvidia.com/gpu limit, and recreate it.")
                .snippet("resources: { limits: { nvidia.com/gpu: 1 } }")
                .note("Where NVIDIA's runtime is not the default, the pod also needs runtimeClassName: nvidia.")
        }
        (Some(Container::Apptainer), _) => {
            Plan::new("Start the container again, adding `--nv` to the apptainer command.")
        }
        (Some(Container::Podman), _) => {
            Plan::new("Start a new container, adding `--device nvidia.com/gpu=all` to `podman run`.")
                .note(format!("{toolkit} `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`."))
        }
        (Some(Container::Docker), Platform::Jetson) => docker("--runtime nvidia"),
        (Some(Container::Docker), _) => docker("--gpus all").note("In a Compose file, give the service `gpus: all`."),
        _ => Plan::new("Start a new container with the host's GPU, as `--gpus all` does for Docker."),
    };
    let in_job = seen.surroundings.batch_system.map(|system| format!("The {system} job must also ask for a GPU."));
    Plan { notes: [plan.notes, in_job.into_iter().collect()].concat(), ..plan }.needing(Need::NewContainer)
}
