//! Gets one target its cuDNN, its CUDA libraries or its framework, through the installer that owns them.

pub mod cudnn;
pub mod framework;
pub mod libraries;
pub mod links;
pub mod search_path;
pub mod wheels;

use model::Case;
use model::cudnn::Owner;
use model::plan::Step;
use model::python::{Conda, Pip};

use crate::installers::pip;

/// The installer of the target's wheels.
pub fn pip_of(case: &Case<'_>) -> Option<Pip> {
    if let (None, Some(Owner::Wheel(_, Some(pip)))) =
        (&case.target.framework, case.current_copy().map(|copy| &copy.owner))
    {
        return Some(pip.clone());
    }
    let environment = case.environment()?;
    environment.pip_for(case.target.framework.as_ref().map_or(&environment.site, |installed| installed.site()))
}

pub fn conda_of<'a>(case: &Case<'a>) -> Option<&'a Conda> {
    match case.current_copy().map(|copy| &copy.owner) {
        Some(Owner::Conda(conda, _)) => Some(conda),
        _ => case.environment()?.conda.as_ref(),
    }
}

/// For a framework that carries its libraries: writes them all afresh.
pub fn reinstalling_itself(case: &Case<'_>) -> Option<Vec<Step>> {
    Some(pip::reinstall(&pip_of(case)?, &pip::origin(case.target.framework.as_ref()?.wheels.first()?)))
}
