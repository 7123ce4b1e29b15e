//! Finds the shell that will run the doctor's commands, among the processes that started the doctor.

use std::ffi::OsString;
use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::fix::Shell;

/// Windows reuses process numbers, so a chain of parents can be a loop.
const ANCESTOR_LIMIT: usize = 32;

/// The nearest shell above this process. `$SHELL` is no guide: it names the login shell, also inside a script.
pub(crate) fn calling_shell() -> Option<Shell> {
    let own_arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (mut system, mut next, mut wrapper) = (System::new().ok()?, Some(Pid::from_u32(std::process::id())), None);
    let details =
        ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always).with_exe(UpdateKind::Always);
    for _ in 0..ANCESTOR_LIMIT {
        let Some(pid) = next else { break };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        let Some(process) = system.process(pid) else { break };
        // On Linux a script's process has the script's name, so the name is asked last.
        let programs = [process.cmd().first().map(Path::new), process.exe(), Some(Path::new(process.name()))];
        let shell = programs.into_iter().flatten().find_map(|program| program.file_name()?.to_str()?.parse().ok());
        // A script that passes its arguments on to the doctor also passes the output back to its own caller.
        let is_wrapper = !own_arguments.is_empty() && process.cmd().ends_with(&own_arguments);
        if shell.is_some() && !is_wrapper {
            return shell;
        }
        (wrapper, next) = (wrapper.or(shell), process.parent());
    }
    wrapper
}
