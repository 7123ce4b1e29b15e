//! A driver is installed, and its kernel module does not drive the card.

use super::build;
use crate::driver::install;
use crate::driver::linux::{Card, ConfigLine, kernel_order};
use crate::driver::observed::Observed;
use crate::fix::{Action, Remedy};
use crate::report::Need;
use crate::wording::listed;
use crate::{Code, Finding, Signature, words};

pub static NOT_LOADED: Code = Code {
    id: "driver-not-loaded",
    title: "The driver is installed, and its kernel module does not drive the GPU",
    explanation: "The module is built for one kernel, so a kernel update can leave it behind. Secure Boot refuses \
        it unless it is signed with a key that the firmware knows. A setting can block it, or reserve the card \
        for virtual machines.\n\n\
        It must also suit the card. Blackwell and Grace Hopper need the open flavour, Volta and older cards need \
        the proprietary one, and each driver branch knows only some generations.",
    cure: "Mend the cause that the report names. As root, `dmesg | grep -i -e nvrm -e nvidia` shows the kernel's own \
        reason. Enrol a key before you think of turning Secure Boot off.",
    signatures: &[
        Signature::new(8, &["couldn't communicate with the NVIDIA driver"]),
        Signature::new(9, &["Module nvidia not found in directory"]),
        Signature::new(10, &["Key was rejected by service", "nvidia"]),
        Signature::new(10, &["requires use of the NVIDIA open kernel modules"]),
        Signature::new(9, &["does not include the required GPU"]),
        Signature::new(9, &["Driver Not Loaded"]),
        Signature::new(6, &["kernel driver does not appear to be running on this host"]),
        Signature::new(6, &["RmInitAdapter failed"]),
        Signature::new(5, &["No devices were found"]),
        Signature::new(3, &["no CUDA-capable device is detected"]),
    ],
};

pub static NOUVEAU: Code = Code {
    id: "driver-nouveau",
    title: "The open-source nouveau driver holds the GPU",
    explanation: "Linux comes with nouveau, which can drive the screen and has no CUDA. Only one module can hold a \
        card, and nouveau loads early from the boot image, so NVIDIA's module finds the card taken.",
    cure: "Blacklist nouveau, rebuild the boot image, and reboot.",
    signatures: &[
        Signature::new(10, &["Nouveau kernel driver is currently in use"]),
        Signature::new(7, &["NVIDIA probe routine was not called"]),
        Signature::new(3, &["couldn't communicate with the NVIDIA driver"]),
    ],
};

const OPEN_SOURCE_MODULES: &[&str] = &["nouveau", "NovaCore", "nova_core"];

/// Whether the card is set aside for virtual machines.
pub fn is_reserved(card: &Card) -> bool {
    card.is_held_by(&["vfio-pci", "pci-stub"])
}

pub fn not_driving(seen: &Observed) -> Option<Finding> {
    if !seen.place.owns_the_module() || seen.driver_answers() {
        return None;
    }
    let best = seen.best_card()?;
    let Some(card) = seen.kernel.cards.iter().rev().filter(|card| !is_reserved(card)).max_by_key(|card| card.id) else {
        return Some(reserved(seen, best));
    };
    let is_driven = seen.kernel.module.is_some() && seen.kernel.cards.iter().any(|card| card.is_held_by(&["nvidia"]));
    let finding = if is_driven {
        // The wrong module can take a card and then fail to start it.
        unsuitable(seen, card).filter(|_| seen.cuda.mishap().is_none())?
    } else {
        // Ubuntu falls back on nouveau when NVIDIA's module fails, and nouveau is then only a symptom.
        let nouveau = nouveau(seen, card);
        unsuitable(seen, card)
            .or_else(|| nouveau.clone().filter(|_| !seen.disk.nouveau_blocked))
            .or_else(|| for_another_kernel(seen))
            .or_else(|| refused_by_secure_boot(seen))
            .or_else(|| blocked(seen))
            .or(nouveau)
            .unwrap_or_else(|| unexplained(seen, card))
    };
    Some(finding)
}

fn driver_name(seen: &Observed) -> String {
    seen.release().map_or_else(|| "the driver".to_owned(), |release| format!("driver {release}"))
}

fn reserved(seen: &Observed, card: &Card) -> Finding {
    let holder = card.holder.as_deref().unwrap_or_default();
    let write = |file: String, value: &str| Action::TellKernel { file: file.into(), value: value.to_owned() };
    let hand_over = Remedy::new(format!(
        "Stop any virtual machine that uses the card, and move it from {holder} to nvidia."
    ))
    .then([
        write(format!("/sys/bus/pci/devices/{}/driver_override", card.address), "nvidia"),
        write(format!("/sys/bus/pci/drivers/{holder}/unbind"), &card.address),
    ])
    .run_as_root(words!["modprobe", "nvidia"])
    .then([write("/sys/bus/pci/drivers_probe".to_owned(), &card.address)])
    .chained()
    .note(format!(
        "To keep it so, take the card's id out of {holder}'s options in /etc/modprobe.d or the kernel's command line."
    ));
    NOT_LOADED
        .fail(format!("the {} is reserved for virtual machines by {holder}", seen.card_name(card)))
        .remedy(hand_over)
        .remedy(Remedy::new("Run the program in the virtual machine that has the card."))
}

fn unsuitable(seen: &Observed, card: &Card) -> Option<Finding> {
    let (generation, name, driver) = (card.generation()?, seen.card_name(card), driver_name(seen));
    let branch = seen.module_release().cloned().or_else(|| seen.release()).map(|release| release.major());
    let on_disk = || seen.disk.module_for(seen.running_kernel())?.open;
    let open = seen.kernel.module.as_ref().map_or_else(on_disk, |module| module.open);
    let (summary, rule) = match (generation.first_branch, generation.last_branch) {
        (_, Some(last)) if branch > Some(last) => {
            (format!("the {name} is too old for {driver}"), format!("The last driver for it is {last}."))
        }
        (_, Some(_)) if open == Some(true) => (
            format!("the {name} needs the proprietary kernel module, and the open one is installed"),
            "The open module drives only Turing and newer GPUs.".to_owned(),
        ),
        (Some(first), _) if branch.is_some_and(|branch| branch < first) => {
            (format!("the {name} is too new for {driver}"), format!("It needs driver {first} or later."))
        }
        _ if generation.open_only && open == Some(false) => (
            format!("the {name} needs the open kernel module, and the proprietary one is installed"),
            format!("The proprietary module does not drive {} GPUs.", generation.name),
        ),
        _ => return None,
    };
    Some(NOT_LOADED.fail(summary).because(rule).with_evidence(seen.answers()).remedy(install::driver(seen)))
}

fn nouveau(seen: &Observed, card: &Card) -> Option<Finding> {
    let holder = card.holder.as_deref().filter(|_| card.is_held_by(OPEN_SOURCE_MODULES))?;
    let lines = words!["blacklist nouveau", "options nouveau modeset=0", "blacklist nova_core"];
    // Without a module to take its place, the screen would have no driver after the reboot.
    let lacks_module = seen.disk.module_for(seen.running_kernel()).is_none() && !seen.disk.kernels.is_empty();
    let build = if lacks_module { build::for_running_kernel(seen).actions } else { Vec::new() };
    let blacklist = Remedy::new("Blacklist nouveau, rebuild the boot image, then reboot.")
        .then(build)
        .then([Action::AddLines { file: "/etc/modprobe.d/blacklist-nouveau.conf".into(), lines }])
        .then(build::boot_image(seen))
        .needing(Need::Reboot);
    let blacklist = if lacks_module { blacklist.chained() } else { blacklist };
    Some(
        NOUVEAU
            .fail(format!("the {} is held by {holder}, which has no CUDA", seen.card_name(card)))
            .because(format!("That keeps {} from taking the card.", driver_name(seen)))
            .remedy(blacklist),
    )
}

fn for_another_kernel(seen: &Observed) -> Option<Finding> {
    let (disk, running) = (&seen.disk, seen.running_kernel());
    let newest = disk.modules.first().filter(|_| disk.module_for(running).is_none())?;
    let reboot =
        Remedy::new(format!("Reboot into kernel {}, which has the module.", newest.kernel)).needing(Need::Reboot);
    let remedies = if kernel_order(&newest.kernel) > kernel_order(running) {
        // An update that removed the running kernel's files took its headers too.
        let still_installed = disk.kernels.iter().any(|kernel| kernel == running);
        [Some(reboot), still_installed.then(|| build::rebuild(seen))]
    } else {
        [Some(build::rebuild(seen)), Some(reboot)]
    };
    Some(
        NOT_LOADED
            .fail(format!("the kernel module of {} is not built for the running kernel, {running}", driver_name(seen)))
            .because(format!("It exists only for {}.", listed(disk.modules.iter().map(|module| &module.kernel))))
            .with_remedies(remedies.into_iter().flatten()),
    )
}

fn refused_by_secure_boot(seen: &Observed) -> Option<Finding> {
    let disk = &seen.disk;
    let module = disk.module_for(seen.running_kernel()).filter(|_| disk.secure_boot && seen.kernel.module.is_none())?;
    // A module that the distribution built carries the distribution's key.
    let is_local = !disk.dkms.is_empty() || disk.has_akmods;
    let (state, remedy) = match (module.signed, &disk.signing_key) {
        (Some(false), _) => ("is not signed", build::sign(seen, module)),
        (_, Some(key)) if is_local && disk.key_enrolled == Some(false) => (
            "is signed with a key that the firmware does not know",
            build::enrol(Remedy::new("Enrol the key with mokutil, then reboot."), key),
        ),
        _ => return None,
    };
    Some(
        NOT_LOADED
            .fail(format!("the kernel module of {} is refused by Secure Boot", driver_name(seen)))
            .because(format!("Secure Boot is on, and {} {state}.", module.path.display()))
            .remedy(remedy),
    )
}

fn blocked(seen: &Observed) -> Option<Finding> {
    let lines = Some(&seen.disk.nvidia_blocked_by).filter(|lines| !lines.is_empty() && seen.kernel.module.is_none())?;
    let remedy = if lines.iter().any(|line| line.file.ends_with("blacklist-nvidia.conf"))
        && seen.disk.packages.iter().any(|(name, _)| name == "nvidia-prime")
    {
        Remedy::new("Switch the NVIDIA GPU back on, then reboot.")
            .run_as_root(words!["prime-select", "on-demand"])
            .needing(Need::Reboot)
    } else {
        Remedy::new("Take the block away, and load the module.")
            .then(lines.iter().map(ConfigLine::comment_out))
            .run_as_root(words!["modprobe", "nvidia"])
    };
    let finding = NOT_LOADED.fail(format!("the kernel module of {} is blacklisted", driver_name(seen)));
    Some(finding.because(format!("It is blocked by {}.", listed(lines))).remedy(remedy))
}

fn unexplained(seen: &Observed, card: &Card) -> Finding {
    let (disk, driver, name) = (&seen.disk, driver_name(seen), seen.card_name(card));
    if seen.kernel.module.is_some() {
        let finding = NOT_LOADED.fail(format!("the kernel module of {driver} is loaded, and has not taken the {name}"));
        return finding
            .with_evidence(seen.answers())
            .remedy(super::restart(seen).note(super::KERNEL_LOG))
            .remedy(install::driver(seen));
    }
    if disk.modules.is_empty() && !disk.kernels.is_empty() {
        return NOT_LOADED
            .fail(format!("{driver} has no kernel module"))
            .because(format!("None is built for the running kernel, {}, or for any other.", seen.running_kernel()))
            .remedy(build::rebuild(seen));
    }
    let secure_boot =
        "Secure Boot is on: \"Key was rejected\" means that the module's key must be enrolled with mokutil.";
    let mut load = Remedy::new("Load the module.").run_as_root(words!["modprobe", "nvidia"]).note(super::KERNEL_LOG);
    load.notes.extend(disk.secure_boot.then(|| secure_boot.to_owned()));
    NOT_LOADED
        .fail(format!("{driver} is installed, and its kernel module is not loaded"))
        .because(format!("No module drives the {name}."))
        .remedy(load)
        .remedy(install::driver(seen))
}

/// Where `nvidia-modprobe` is not set-uid, only root's first use of the GPU makes the device files.
pub fn no_device_files(seen: &Observed) -> Option<Finding> {
    let is_missing = !seen.kernel.has_node("nvidiactl") || seen.kernel.gpu_nodes().next().is_none();
    if !seen.place.owns_the_module() || seen.kernel.module.is_none() || !is_missing || seen.nvml.has_gpus() {
        return None;
    }
    let minors = (0..seen.kernel.cards.len().max(1)).flat_map(|minor| words!["-c", minor.to_string()]);
    let create = Remedy::new("Create the device files.")
        .run_as_root(words!["nvidia-modprobe"].into_iter().chain(minors).collect())
        .run_as_root(words!["nvidia-modprobe", "-u", "-c", "0"])
        .note("The nvidia-persistenced service creates them at each boot.");
    let finding = NOT_LOADED.fail("the kernel module is loaded, and its device files in /dev are missing");
    Some(finding.with_evidence(seen.answers()).remedy(create))
}
