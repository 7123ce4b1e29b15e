//! Which Python environment is in use.

use std::path::{Path, PathBuf};

use super::breakage::end_of_links;
use super::layout::{interpreter_under, interpreters, prefix_of};
use super::{Breakage, Environment};
use crate::host::{file_name, folder_of};
use crate::worker::{self, WirePath};
use crate::{Context, Host};

/// Why the environment that was named, or is in use, cannot be checked.
#[derive(Clone, Debug)]
pub enum NotFound {
    /// The doctor cannot tell what it is, for this reason.
    Unreadable(String),
    /// The environment in this folder is broken. No other is checked in its place.
    Broken(PathBuf, Breakage),
}

/// `--python`, else the active environment, the doctor's own, or the Python on `PATH`.
pub fn find(context: &Context) -> Result<Option<Environment>, NotFound> {
    let host = &context.host;
    if let Some(named) = &context.options.python {
        let found = if host.is_folder(named) { in_folder(host, named)? } else { of_interpreter(context, named)? };
        let unknown =
            || NotFound::Unreadable(format!("{} is not a Python interpreter or environment", named.display()));
        return found.map(Some).ok_or_else(unknown);
    }
    for prefix in active_prefixes(host).into_iter().chain(own_prefix(host)) {
        if let Some(environment) = in_folder(host, &prefix)? {
            return Ok(Some(environment));
        }
    }
    // Until a Python is installed from the Store, Windows has a python.exe that only points there.
    let names = if cfg!(windows) { ["python", "py"] } else { ["python3", "python"] };
    let interpreters = names.iter().filter_map(|name| host.find_program(name));
    interpreters.filter_map(|interpreter| of_interpreter(context, &interpreter).transpose()).next().transpose()
}

fn in_folder(host: &Host, prefix: &Path) -> Result<Option<Environment>, NotFound> {
    ensure_sound(host, prefix).map(|()| Environment::at(host, prefix))
}

fn ensure_sound(host: &Host, prefix: &Path) -> Result<(), NotFound> {
    Breakage::find(host, prefix).map_or(Ok(()), |breakage| Err(NotFound::Broken(prefix.to_owned(), breakage)))
}

/// The environment that is activated in this shell.
pub fn active(host: &Host) -> Option<Environment> {
    active_prefixes(host).iter().find_map(|prefix| Environment::at(host, prefix))
}

/// Of two activated environments, the later one is ahead on `PATH`.
fn active_prefixes(host: &Host) -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|name| host.path_variable(name)).collect();
    let path = host.search_path("PATH");
    prefixes.sort_by_cached_key(|prefix| {
        let is_its = |entry: &PathBuf| interpreters(prefix).any(|python| folder_of(&python) == entry);
        path.iter().position(is_its).unwrap_or(usize::MAX)
    });
    prefixes
}

/// The environment that the doctor was installed into, unless pipx or uv made it for the doctor alone.
fn own_prefix(host: &Host) -> Option<PathBuf> {
    let doctor = std::env::current_exe().ok()?;
    let prefix = folder_of(folder_of(&doctor));
    let has_any = |names: [&str; 2]| names.iter().any(|name| host.exists(prefix.join(name)));
    (has_any(["pyvenv.cfg", "conda-meta"]) && !has_any(["pipx_metadata.json", "uv-receipt.toml"]))
        .then(|| prefix.to_owned())
}

fn of_interpreter(context: &Context, program: &Path) -> Result<Option<Environment>, NotFound> {
    let host = &context.host;
    if !host.exists(program) && host.link_target(program).is_some() {
        let prefix = folder_of(folder_of(program));
        return Err(NotFound::Broken(
            prefix.to_owned(),
            Breakage::NoInterpreter(end_of_links(host, program.to_owned())),
        ));
    }
    let program = behind_pyenv(host, program).unwrap_or_else(|| program.to_owned());
    if let Some(prefix) = prefix_of(host, &program) {
        ensure_sound(host, &prefix)?;
        return Ok(Some(Environment::read(host, &prefix, Some(program))));
    }
    let read = |[interpreter, prefix]: [WirePath; 2]| Environment::read(host, &prefix.path(), Some(interpreter.path()));
    Ok(ask(context, &program).map_err(NotFound::Unreadable)?.map(read))
}

/// The interpreter that a pyenv shim would start. The shim itself takes longer than a whole check.
fn behind_pyenv(host: &Host, shim: &Path) -> Option<PathBuf> {
    let shims = folder_of(shim);
    let root =
        Some(folder_of(shims)).filter(|root| file_name(shims) == "shims" && host.is_folder(root.join("versions")))?;
    let here = std::env::current_dir().unwrap_or_default();
    let files = here.ancestors().map(|folder| folder.join(".python-version")).chain([root.join("version")]);
    let from_file = || files.into_iter().find_map(|file| host.read_text(file));
    let chosen = host.text_variable("PYENV_VERSION").filter(|name| !name.is_empty()).or_else(from_file);
    let name = chosen.as_deref().and_then(|text| text.split([':', '\n', '\r', ' ']).next()).unwrap_or("system");
    if name == "system" {
        let others = host.search_path("PATH").into_iter().filter(|folder| folder != shims);
        return others.map(|folder| folder.join(file_name(shim))).find(|path| host.exists(path));
    }
    // The name only selects among the user's installed versions: it is never used as a path.
    let installed =
        host.list(root.join("versions"), |version| version == name || version.starts_with(&format!("{name}.")));
    let rank = |folder: &&PathBuf| (file_name(folder) == name, crate::Version::leading(&file_name(folder)));
    interpreter_under(host, installed.iter().max_by_key(rank)?)
}

/// A wrapper, such as asdf's, Nix's or Windows's `py`, shows what it starts only by being run.
fn ask(context: &Context, wrapper: &Path) -> Result<Option<[WirePath; 2]>, String> {
    const SCRIPT: &str =
        r#"import json, sys; print(json.dumps({"event": [sys.executable, sys.prefix]})); print('"done"')"#;
    let mut command = worker::command(wrapper, &context.host);
    command.args(["-I", "-B", "-c", SCRIPT]);
    let mut run = worker::supervise(context, &context.host, Ok(command), b"");
    match run.ending {
        worker::Ending::TimedOut(limit) => {
            Err(format!("{} did not start in {} s", wrapper.display(), limit.as_secs_f64()))
        }
        _ => Ok(run.events.pop()),
    }
}
