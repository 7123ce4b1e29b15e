//! This user may not use the driver.

use crate::driver::linux::{Access, Container, Node};
use crate::driver::observed::Observed;
use crate::fix::Remedy;
use crate::loader::Defect;
use crate::report::Need;
use crate::wording::listed;
use crate::{Code, Finding, Signature, words};

pub static NO_PERMISSION: Code = Code {
    id: "driver-no-permission",
    title: "This user may not open the GPU",
    explanation: "CUDA reaches the driver through device files such as /dev/nvidiactl, and must read and write \
        them. Some distributions, and Jetson, keep them for a group, usually `video`. CUDA then says only that \
        there is no device, and everything works for root.\n\n\
        In a container, SELinux can refuse the files whatever their permissions say.",
    cure: "Join the group that owns the device files, and log in again. Do not run the program as root instead.",
    signatures: &[
        Signature::new(10, &["Failed to initialize NVML: Insufficient Permissions"]),
        Signature::new(10, &["NvRmMemInitNvmap failed with Permission denied"]),
        Signature::new(9, &["/dev/nvidiactl", "Permission denied"]),
        Signature::new(1, &["no CUDA-capable device is detected"]),
    ],
};

const READ_WRITE: u32 = 0o6;

pub fn unreadable_libcuda(seen: &Observed) -> Option<Finding> {
    let (_, defect) = seen.cuda.search.refused().filter(|_| seen.cuda.path.is_none())?;
    let file = &seen.disk.taken.as_ref().filter(|_| *defect == Defect::Unreadable)?.real_path;
    let remedy = Remedy::new("Let every user read it.").run_as_root(words!["chmod", "a+r", file]);
    Some(NO_PERMISSION.fail(format!("this user may not read {}", file.display())).remedy(remedy))
}

pub fn devices_refused(seen: &Observed) -> Option<Finding> {
    let kernel = &seen.kernel;
    // One GPU of several may be kept from a user on purpose. On Jetson each file is needed.
    let matters = |node: &&Node| !node.is_gpu() || kernel.every_gpu_is(Access::Denied) || kernel.has_node("nvmap");
    let mut refused: Vec<&Node> =
        kernel.nodes.iter().filter(|node| node.access == Access::Denied).filter(matters).collect();
    if refused.is_empty() {
        seen.nvml.error().filter(|status| *status == 4)?;
        refused = kernel.nodes.iter().filter(|node| node.mode & READ_WRITE != READ_WRITE).collect();
    }
    let finding = NO_PERMISSION.fail("this user may not open the GPU's device files");
    let Some(first) = refused.iter().find(|node| node.mode & READ_WRITE != READ_WRITE) else {
        let finding = finding.because("Their permissions allow it, so a security policy such as SELinux refuses it.");
        return Some(finding.with_evidence(seen.answers()).remedy(against_policy(seen)));
    };
    let group = seen.disk.group(first.group).map_or_else(|| first.group.to_string(), |(name, _)| name.to_owned());
    let files = listed(refused.iter().map(|node| node.path.display()));
    let open_to_all = Remedy::new("Open the device files to every user, as NVIDIA's default is.")
        .run_as_root(
            words!["chmod", "a+rw"].into_iter().chain(refused.iter().map(|node| node.path.clone().into())).collect(),
        )
        .note("To keep it so, remove NVreg_DeviceFileMode from /etc/modprobe.d, and any udev rule for these files.");
    let group_may = first.mode >> 3 & READ_WRITE == READ_WRITE && group != "root";
    // Where a group has the GPU, someone chose that, and the files are not at fault.
    let remedy =
        if group_may { join(seen, first.group, &group) } else { super::wherever_the_module_is(seen, open_to_all) };
    Some(finding.because(format!("The mode of {files} is {:03o}, with group {group}.", first.mode)).remedy(remedy))
}

fn join(seen: &Observed, id: u32, group: &str) -> Remedy {
    let in_new_container =
        |how: String| Remedy::new(format!("Start a new container {how}.")).needing(Need::NewContainer);
    let members = seen.disk.group(id).map(|(_, members)| members).unwrap_or_default();
    let remedy = match (seen.place.container, seen.place.user.as_deref()) {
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
        (_, Some(user)) if members.contains(&user) => {
            Remedy::new(format!("Log out and in again: you joined the group {group} after this session began."))
        }
        (None, Some(user)) => Remedy::new(format!("Join the group {group}, then log out and in again."))
            .run_as_root(words!["usermod", "-aG", group, user]),
        _ => Remedy::new(format!("Have your account added to the group {group}, then log out and in again.")),
    };
    remedy.needing(Need::NewLogin)
}

fn against_policy(seen: &Observed) -> Remedy {
    match seen.place.container {
        Some(_) => Remedy::new("Let containers use devices: run `setsebool -P container_use_devices 1` on the host.")
            .note("`--security-opt=label=disable` does it for one container, at the cost of its SELinux confinement."),
        None => Remedy::new("Find the refusal in the system's log, and allow it in that policy.")
            .note("`sudo journalctl --boot --grep 'denied.*nvidia'` shows it."),
    }
}
