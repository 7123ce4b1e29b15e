//! Cures for the GPU's device files.

use std::path::PathBuf;

use model::driver::{Container, DriverCase};
use model::plan::Plan;
use model::report::Need;
use model::words;

pub fn creating(seen: &DriverCase<'_>) -> Plan {
    let minors = (0..seen.kernel.cards.len().max(1)).flat_map(|minor| words!["-c", minor.to_string()]);
    Plan::new("Create the device files.")
        .run_as_root(words!["nvidia-modprobe"].into_iter().chain(minors).collect())
        .run_as_root(words!["nvidia-modprobe", "-u", "-c", "0"])
        .note("The nvidia-persistenced service creates them at each boot.")
}

pub fn opening(seen: &DriverCase<'_>, files: &[PathBuf]) -> Plan {
    let plan = Plan::new("Open the device files to every user, as NVIDIA's default is.")
        .run_as_root(words!["chmod", "a+rw"].into_iter().chain(files.iter().map(Into::into)).collect())
        .note("To keep it so, remove NVreg_DeviceFileMode from /etc/modprobe.d, and any udev rule for these files.");
    super::wherever_the_module_is(seen, plan)
}

pub fn join(seen: &DriverCase<'_>, id: u32, group: &str) -> Plan {
    let in_new_container = |how: String| Plan::new(format!("Start a new container {how}.")).needing(Need::NewContainer);
    let members = seen.disk.group(id).map(|group| group.members.as_slice()).unwrap_or_default();
    let plan = match (seen.surroundings.container, seen.surroundings.user.as_deref()) {
        (Some(Container::Kubernetes), _) => {
            return in_new_container(format!("with {id} in the pod's supplementalGroups"));
        }
        (Some(Container::Podman), _) => {
            return in_new_container(
                "with `--group-add keep-groups`, as a user of the host who has that group".to_owned(),
            );
        }
        (Some(Container::Docker | Container::Other), _) => {
            return in_new_container(format!("with `--group-add {id}`, which gives it the group {group}"));
        }
        (_, Some(user)) if members.iter().any(|member| member == user) => {
            Plan::new(format!("Log out and in again: you joined the group {group} after this session began."))
        }
        (None, Some(user)) => Plan::new(format!("Join the group {group}, then log out and in again."))
            .run_as_root(words!["usermod", "-aG", group, user]),
        _ => Plan::new(format!("Have your account added to the group {group}, then log out and in again.")),
    };
    plan.needing(Need::NewLogin)
}

pub fn against_policy(seen: &DriverCase<'_>) -> Plan {
    match seen.surroundings.container {
        Some(_) => Plan::new("Let containers use devices: run `setsebool -P container_use_devices 1` on the host.")
            .note("`--security-opt=label=disable` does it for one container, at the cost of its SELinux confinement."),
        None => Plan::new("Find the refusal in the system's log, and allow it in that policy.")
            .note("`sudo journalctl --boot --grep 'denied.*nvidia'` shows it."),
    }
}
