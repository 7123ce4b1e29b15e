//! The built command, run on staged Linux machines with small compiled stand-in libraries.

#![cfg(target_os = "linux")]

mod command;
mod cudnn;
mod driver;
mod programs;
mod robustness;
mod stage;
