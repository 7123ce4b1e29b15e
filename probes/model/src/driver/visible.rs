//! Which GPUs `CUDA_VISIBLE_DEVICES` selects. libcuda's own answer counts whenever it gives one; this
//! explains that answer, and stands in for it when CUDA does not start.

use super::Device;

pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";
pub const DEVICE_ORDER: &str = "CUDA_DEVICE_ORDER";

#[derive(Debug, Default, PartialEq)]
pub struct Selection {
    /// Positions in the list of GPUs, in the order that programs get them.
    pub chosen: Vec<usize>,
    /// Why the list was not read to its end, without any UUID.
    pub stop: Option<String>,
    /// The GPUs that are named after the entry that ended the list.
    pub cut_off: Vec<usize>,
}

pub fn select(value: &str, gpus: &[Device]) -> Selection {
    let mut selection = Selection::default();
    let mut used: Vec<String> = Vec::new();
    for entry in value.split(',').map(str::trim) {
        match (resolve(entry, gpus), &selection.stop) {
            (Ok(gpu), Some(_)) if !selection.chosen.contains(&gpu) => selection.cut_off.push(gpu),
            (_, Some(_)) => {}
            (Ok(_), None) if used.first().is_some_and(|first| is_uuid(first) != is_uuid(entry)) => {
                selection.stop = Some("numbers are mixed with UUIDs".to_owned());
            }
            // Two MIG instances may lie on one GPU.
            (Ok(gpu), None) if selection.chosen.contains(&gpu) && !entry.starts_with("MIG-") => {
                return Selection { stop: Some("one GPU is named twice".to_owned()), ..Selection::default() };
            }
            (Ok(gpu), None) => {
                selection.chosen.push(gpu);
                used.push(entry.to_owned());
            }
            (Err(why), None) => selection.stop = Some(why),
        }
    }
    selection
}

pub fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-")
}

/// The value, where printing it cannot give a UUID away.
pub fn printable(value: &str) -> Option<&str> {
    let has_long_number = value.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 6);
    (value.len() <= 40 && !has_long_number && !value.split(',').map(str::trim).any(is_uuid)).then_some(value)
}

fn resolve(entry: &str, gpus: &[Device]) -> Result<usize, String> {
    if is_uuid(entry) {
        return by_uuid(entry, gpus);
    }
    let digits = &entry[..entry.find(|c: char| !c.is_ascii_digit()).unwrap_or(entry.len())];
    let shown = printable(entry).map_or_else(|| "an entry".to_owned(), |entry| format!("{entry:?}"));
    match (digits.parse::<usize>(), gpus.len()) {
        (Ok(index), count) if index < count => Ok(index),
        (Ok(_), 0 | 1) => Err(format!("{shown} is too high, since the only GPU is number 0")),
        (Ok(_), count) => Err(format!("{shown} is too high, since the GPUs are numbered 0 to {}", count - 1)),
        (Err(_), _) if entry.is_empty() => Err("an entry is empty".to_owned()),
        (Err(_), _) => Err(format!("{shown} is neither a GPU's number nor its UUID")),
    }
}

fn by_uuid(entry: &str, gpus: &[Device]) -> Result<usize, String> {
    // Before driver 470 an instance was `MIG-GPU-<the GPU's UUID>/<instance>/<part>`.
    let (is_instance, start) = match entry.strip_prefix("MIG-GPU-") {
        Some(rest) => (false, rest.split('/').next().unwrap_or_default()),
        None => (entry.starts_with("MIG-"), &entry[4..]),
    };
    let start = start.to_ascii_lowercase();
    let is_named = |device: &Device| device.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(&start));
    let holds = |gpu: &Device| if is_instance { gpu.instances.iter().flatten().any(is_named) } else { is_named(gpu) };
    let matches: Vec<usize> = (0..gpus.len()).filter(|index| holds(&gpus[*index])).collect();
    match matches[..] {
        [index] => Ok(index),
        // Without NVML there is nothing to hold a UUID against.
        [] if !gpus.is_empty() && gpus.iter().all(|gpu| gpu.uuid.is_none()) => Ok(0),
        [] if is_instance => Err("an entry names a MIG instance that this machine does not have".to_owned()),
        [] => Err("an entry is the UUID of a GPU that this machine does not have".to_owned()),
        _ => Err("a shortened UUID fits several GPUs".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus() -> Vec<Device> {
        let device = |uuid: &str| Device { uuid: Some(uuid.to_owned()), ..Device::default() };
        let split = Device { instances: Some(vec![device("dd01"), device("dd02")]), ..device("cc00") };
        vec![device("aa00"), device("aa11"), split]
    }

    #[test]
    fn reads_every_form() {
        let cases: &[(&str, &[usize])] = &[
            ("", &[]),
            ("2,1", &[2, 1]),
            ("0,2,-1,1", &[0, 2]),
            (" 1gpu2 ,2x", &[1, 2]),
            ("0,0", &[]),
            ("all", &[]),
            ("3", &[]),
            ("GPU-AA1,GPU-aa00", &[1, 0]),
            ("GPU-aa", &[]),
            ("GPU-aa11,0", &[1]),
            ("MIG-dd01,MIG-dd02", &[2, 2]),
            ("MIG-GPU-cc00/1/0", &[2]),
            ("MIG-cc00", &[]),
        ];
        for (value, chosen) in cases {
            assert_eq!(select(value, &gpus()).chosen, *chosen, "{value}");
        }
        assert_eq!(select("0,7,1,0", &gpus()).cut_off, [1]);
    }

    #[test]
    fn any_value_selects_real_gpus_or_says_why_and_never_repeats_a_uuid() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["0", "1", "9", ",", ",", " ", "-", "GPU-", "MIG-", "aa", "é", "/", "5ec2e75e"];
        for _ in 0..5000 {
            let value: String = (0..random.usize(0..7)).map(|_| *random.choice(&pieces).unwrap()).collect();
            let selection = select(&value, &gpus());
            assert!(selection.chosen.iter().all(|gpu| *gpu < 3), "{value}");
            assert!(!selection.chosen.is_empty() || selection.stop.is_some(), "{value}");
            assert!(!selection.stop.unwrap_or_default().contains("5ec2e75e"), "{value}");
        }
    }
}
