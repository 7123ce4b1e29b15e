//! The `cudnn-doctor` executable.

use std::process::ExitCode;

use cudnn_doctor::probes::Registry;

fn main() -> ExitCode {
    cudnn_doctor::run(Registry::standard())
}
