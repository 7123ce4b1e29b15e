//! The `programs` probe: which programs to answer for, and what each would load.

mod binary;
mod cpp_runtime;
mod frameworks;
mod imports;
mod plain;
mod python_targets;
mod replay;
mod rules;
mod running;
mod target;
mod wheels;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::loader::Loader;
use crate::python::{self, Breakage, Environment, NotFound};
use crate::{Code, Context, Facts, Outcome, Probe};
pub use frameworks::{Framework, Installed};
pub use replay::Replay;
pub use rules::{DEPENDENCY_MISSING, dependency_finding, other_build};
pub use target::{Kind, Needs, OwnCode, Source, Target, is_about_driver, requester, wanted_name};
pub use wheels::Wheel;

/// The names that `--framework` takes.
pub fn framework_names() -> Vec<&'static str> {
    frameworks::ALL.iter().map(|framework| framework.name()).collect()
}

/// Whether a wheel of this name installs one of the frameworks.
pub(crate) fn is_framework_wheel(name: &str) -> bool {
    frameworks::ALL.iter().any(|framework| framework.wheels().contains(&name))
}

/// The programs to answer for.
#[derive(Debug)]
pub struct Programs {
    /// The machine's loader.
    pub loader: Arc<Loader>,
    /// The Python environment in use.
    pub environment: Option<Environment>,
    /// The programs that use a GPU.
    pub targets: Vec<Target>,
    /// NVIDIA's wheels in the environment, and any wheels that claim one module.
    pub wheels: Vec<Wheel>,
    /// The frameworks that were built without CUDA, each with whether that fails the check.
    cpu_builds: Vec<(Installed, bool)>,
    /// The frameworks that pip lists and whose modules are gone.
    gutted: Vec<Installed>,
    /// Why something that the user named cannot be checked.
    pub unreadable: Vec<String>,
    /// The folder of the chosen environment, where no program can run in it.
    broken_environment: Option<(PathBuf, Breakage)>,
    /// The Python error that ended `--import`.
    import_error: Option<String>,
}

impl Programs {
    /// The interpreter that the targets run in, when they are all Python programs.
    pub fn interpreter(&self) -> Option<&Path> {
        let in_python = |target: &Target| matches!(target.kind, Kind::Framework(_) | Kind::Imports | Kind::Environment);
        self.environment.as_ref()?.interpreter.as_deref().filter(|_| self.targets.iter().all(in_python))
    }

    /// The installed wheel of this name.
    pub fn wheel(&self, name: &str) -> Option<&Wheel> {
        self.wheels.iter().find(|wheel| wheel.distribution.name == name)
    }

    fn add(&mut self, target: Result<Target, String>) {
        match target {
            Ok(mut target) => {
                target.relative_file = target.find_relative_file(self.environment.as_ref());
                let twins = self.targets.iter().filter(|other| other.name.starts_with(&target.name)).count();
                if self.targets.iter().any(|other| other.name == target.name) {
                    target.name = format!("{} ({})", target.name, twins + 1);
                }
                self.targets.push(target);
            }
            Err(why) => self.unreadable.push(why),
        }
    }
}

impl Probe for Programs {
    const NAME: &'static str = "programs";
    const ABOUT: &'static str = "the frameworks and programs to answer for, and what each needs";
    const CODES: &'static [&'static Code] = rules::CODES;
    const ESSENTIAL: bool = true;

    fn observe(context: &Context) -> Self {
        let (options, loader) = (&context.options, Loader::new(&context.host));
        let names_python = options.python.is_some() || !options.frameworks.is_empty() || !options.imports.is_empty();
        let names_other = !options.binaries.is_empty() || options.pid.is_some() || options.lib.is_some();
        let found = match names_python || !names_other {
            true => python::find(context),
            // A compiled program can be shown the libraries of the environment that is active.
            false => Ok(options.binaries.first().and_then(|_| python::active(&context.host))),
        };
        let mut programs = Self {
            loader: Arc::clone(&loader),
            environment: found.clone().unwrap_or_default(),
            targets: Vec::new(),
            wheels: Vec::new(),
            cpu_builds: Vec::new(),
            gutted: Vec::new(),
            unreadable: Vec::new(),
            broken_environment: None,
            import_error: None,
        };
        match found {
            Err(NotFound::Unreadable(why)) => programs.unreadable.push(why),
            Err(NotFound::Broken(prefix, breakage)) => programs.broken_environment = Some((prefix, breakage)),
            Ok(_) if names_python || !names_other => python_targets::add_all(context, &mut programs),
            Ok(_) => {}
        }
        for path in &options.binaries {
            programs.add(binary::target(&loader, path, options));
        }
        options.pid.into_iter().for_each(|pid| programs.add(running::target(&loader, pid)));
        options.lib.iter().for_each(|path| programs.add(plain::named(&loader, path, options)));
        programs
    }

    fn judge(&self, facts: &Facts<'_>) -> Outcome {
        rules::judge(self, facts)
    }
}
