//! A Python environment's package metadata. The input is two file names and four files, with a NUL after each.

#![no_main]

use std::fs;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let fields: Vec<&[u8]> = bytes.split(|byte| *byte == 0).collect();
    let [wheel, conda_package, metadata, record, pth, configuration, ..] = fields[..] else { return };
    let name = |field: &[u8]| String::from_utf8_lossy(&field[..field.len().min(80)]).replace('/', "_");
    let (host, prefix) = (cudnn_doctor_fuzz::host(), tempfile::tempdir().unwrap());
    let site = prefix.path().join("lib/python3.11/site-packages");
    let info = site.join(name(wheel) + ".dist-info");
    for (path, content) in [
        (prefix.path().join("conda-meta").join(name(conda_package) + ".json"), &[][..]),
        (prefix.path().join("pyvenv.cfg"), configuration),
        (info.join("METADATA"), metadata),
        (info.join("RECORD"), record),
        (site.join("added.pth"), pth),
    ] {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let environment = observe::read_environment(&host.clone().into(), prefix.path()).unwrap();
    environment.conda.as_ref().unwrap().cuda();
    for wheel in &environment.wheels {
        let _ = (wheel.cuda_suffix(), observe::recorded_libraries(&host, wheel));
        for requirement in observe::nvidia_requirements(&host, wheel, None) {
            assert!(!requirement.is_pin || requirement.versions.starts_with("=="), "{requirement:?}");
        }
    }
});
