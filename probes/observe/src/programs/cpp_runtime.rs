//! A C++ runtime on Windows that has every function a DLL asks for, and is still too old for it.

use loader::{Contents, Object, Process};
use model::target::OldRuntime;

const RUNTIME: &str = "msvcp140.dll";

/// An old runtime in the process, and a file that was built for a new one.
pub fn find(process: &Process) -> Option<OldRuntime> {
    let runtime = &process.objects[process.loaded(RUNTIME)?];
    let (open, change) =
        (|object: &Object| Contents::open(&process.loader.host, &object.path), OldRuntime::first_safe_release());
    let release = open(runtime)?.file_version().filter(|release| *release < change)?;
    let links_to_it = |object: &&Object| object.library.needed.iter().any(|name| name.eq_ignore_ascii_case(RUNTIME));
    let is_new =
        |object: &&Object| open(object).and_then(|file| file.linker_version()).is_some_and(|tools| tools >= change);
    let user = process.objects.iter().filter(links_to_it).find(is_new)?;
    Some(OldRuntime { file: runtime.path.clone(), release: release.first(2), user: user.path.clone() })
}
