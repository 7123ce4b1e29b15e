//! cuDNN itself, with no framework.

mod absent;
mod broken;
mod compute;
mod current_folder;
mod gpu_run;
mod harm;
mod healthy;
mod hidden;
mod installers;
mod named;
mod real_wheel;
mod toolkit;
mod worker;

use crate::stage::Machine;
use crate::stage::cudnn::CUDNN_9_10;

const ARCHIVE: &str = "/opt/cudnn/lib";

/// cuDNN 9.10.2 unpacked under /opt, and put on the search path.
fn archive() -> Machine {
    let mut machine = Machine::without_cudnn();
    machine.cudnn(CUDNN_9_10, ARCHIVE);
    machine.set_paths("LD_LIBRARY_PATH", &[ARCHIVE]);
    machine
}

/// The same, with one file built differently.
fn archive_with(stem: &str, flags: &[&str]) -> Machine {
    let machine = archive();
    machine.copy(&CUDNN_9_10.file(stem, flags), format!("{ARCHIVE}/{stem}.so.9.10.2"));
    machine
}
