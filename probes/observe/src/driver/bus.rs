//! Graphics cards on the PCI bus, which show whether or not they have a driver.

use std::collections::HashMap;
use std::path::Path;

use machine::{Host, platform};
use model::driver::{Card, Kernel};
use model::paths::file_name;

const NVIDIA: u32 = 0x10de;

const DISPLAY_CLASS: u32 = 0x03;

/// A [`Kernel`] of which only the cards are known.
pub fn read(host: &Host) -> Kernel {
    if host.os.is_windows() {
        return among_hardware_ids(&platform::pci_hardware_ids(host));
    }
    let folder = host.system_path("/sys/bus/pci/devices");
    let mut bus = Kernel { bus_visible: host.is_folder(&folder), ..Kernel::default() };
    let number = |slot: &Path, file| {
        u32::from_str_radix(host.read_text(slot.join(file))?.trim().trim_start_matches("0x"), 16).ok()
    };
    for slot in host.list(folder, |_| true) {
        if number(&slot, "class").is_some_and(|class| class >> 16 == DISPLAY_CLASS) {
            add(&mut bus, file_name(&slot), number(&slot, "vendor"), number(&slot, "device"));
        }
    }
    bus
}

fn among_hardware_ids(hardware_ids: &[String]) -> Kernel {
    let mut bus = Kernel { bus_visible: !hardware_ids.is_empty(), ..Kernel::default() };
    for hardware_id in hardware_ids {
        let field = |name: &str| hardware_id.split(['\\', '&']).find_map(|field| field.strip_prefix(name));
        let number = |name: &str| u32::from_str_radix(field(name)?, 16).ok();
        // Each device has one id with the whole class. A card's sound and USB parts are of other classes.
        if field("CC_").is_some_and(|class| class.len() == 6 && class.starts_with("03")) {
            add(&mut bus, hardware_id.clone(), number("VEN_"), number("DEV_"));
        }
    }
    bus
}

fn add(bus: &mut Kernel, address: String, vendor: Option<u32>, id: Option<u32>) {
    match vendor {
        Some(NVIDIA) => {
            bus.cards.push(Card { address, id: id.and_then(|id| id.try_into().ok()).unwrap_or(u16::MAX), holder: None })
        }
        Some(0x1002) => bus.other_makers.push("AMD".to_owned()),
        Some(0x8086) => bus.other_makers.push("Intel".to_owned()),
        _ => {}
    }
}

/// The cards' models, from the list that `lspci` uses.
pub fn models(host: &Host, cards: &[Card]) -> HashMap<u16, String> {
    if cards.is_empty() {
        return HashMap::new();
    }
    let lists = ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"];
    let list = lists.iter().find_map(|list| host.read_text(host.system_path(list)));
    let list = list.unwrap_or_default();
    cards.iter().filter_map(|card| Some((card.id, model(&list, card.id)?.to_owned()))).collect()
}

/// `GeForce RTX 4090`, from the line `\t2684  AD102 [GeForce RTX 4090]` under NVIDIA.
fn model(list: &str, id: u16) -> Option<&str> {
    let mut devices = list.split_once("\n10de ")?.1.lines().skip(1).take_while(|line| line.starts_with(['\t', '#']));
    let start = format!("\t{id:04x} ");
    let name = devices.find_map(|line| line.strip_prefix(&start))?.trim();
    Some(name.split_once('[').map_or(name, |(_, model)| model.trim_end_matches(']')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_a_model_only_from_nvidias_part_of_the_list() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let (ours, theirs) = (random.u16(..0x8000), random.u16(0x8000..));
            let list = format!(
                "1002  AMD\n\t{ours:04x}  Navi\n10de  NVIDIA\n# x\n\t\t{ours:04x} 1  Board\n\t{ours:04x}  AD1 [RTX]\n\
                 10df  Emulex\n\t{theirs:04x}  Adapter\n"
            );
            assert_eq!((model(&list, ours), model(&list, theirs)), (Some("RTX"), None));
        }
    }

    #[test]
    fn each_graphics_card_counts_once_and_its_other_functions_not_at_all() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let (card, sound) = (random.u16(..), random.u16(..));
            let mut ids = [
                format!(r"PCI\VEN_10DE&DEV_{card:04X}&SUBSYS_{:08X}&REV_A1", random.u32(..)),
                format!(r"PCI\VEN_10DE&DEV_{card:04X}&CC_030200"),
                format!(r"PCI\VEN_10DE&DEV_{card:04X}&CC_0302"),
                format!(r"PCI\VEN_10DE&DEV_{sound:04X}&CC_040300"),
                r"PCI\VEN_8086&DEV_A780&CC_030000".to_owned(),
            ];
            random.shuffle(&mut ids);
            let cards = among_hardware_ids(&ids);
            assert_eq!(cards.cards.iter().map(|found| found.id).collect::<Vec<_>>(), [card]);
            assert_eq!((cards.other_makers, cards.bus_visible), (vec!["Intel".to_owned()], true));
        }
    }
}
