//! Remedies that install, repair, replace or remove a copy of cuDNN.

use std::path::PathBuf;

use super::{Supplier, paths, system};
use crate::cudnn::{Build, Install, Owner};
use crate::driver::Capability;
use crate::fix::{Action, Packages, Remedy};
use crate::programs::{Source, other_build};
use crate::toolkit::catalog;
use crate::{Version, words};

const OLD_RELEASES: &str = "https://developer.nvidia.com/cudnn-archive";
/// cuDNN 7 came before this generation, and before today's installers.
const AMPERE: Capability = Capability::new(8, 0);

impl Supplier<'_> {
    /// The build that suits this target, and the others that would share it.
    pub fn build(&self) -> Option<Build> {
        let own = self.target.needs.cudnn.as_ref()?;
        let sharing = self.programs.targets.iter().filter(|other| other.needs.source == self.target.needs.source);
        let least =
            sharing.filter_map(|other| other.needs.cudnn.as_ref()).filter(|least| least.major() == own.major()).max();
        // Staying with the CUDA major that is there keeps its cuBLAS in use.
        let in_use = self
            .current()
            .and_then(|install| install.cuda)
            .filter(|cuda| self.hardware.runs_cuda(*cuda) && self.missing_libraries().is_empty());
        Build::choose(&self.hardware, least.unwrap_or(own), self.cuda().or(in_use))
    }

    /// Gets the target a suitable cuDNN, in place of the one that it has, if any.
    pub fn new_cudnn(&self) -> Remedy {
        let wanted = self.target.needs.cudnn_in_words();
        if self.target.needs.cudnn.as_ref().is_some_and(|needed| needed.major() < 8)
            && !self.hardware.has_gpu_from(AMPERE)
        {
            let advice = format!("Install {wanted} from {OLD_RELEASES}, with the CUDA that it is built for.");
            return self.other_framework_build().unwrap_or_else(|| Remedy::new(advice));
        }
        let Some(build) = self.build() else {
            let advice = || {
                Remedy::new(format!(
                    "No {wanted} exists for this driver and GPU. Use a program built for an older cuDNN, or a newer GPU or driver."
                ))
            };
            return self.other_framework_build().unwrap_or_else(advice);
        };
        let is_same_major = |install: &&Install| install.major == build.least.major() && !install.is_impostor();
        self.installing(&build, self.current().filter(is_same_major))
    }

    /// Replaces the target's cuDNN with a later release of the same major, if one suits this machine.
    pub fn upgrading_to(&self, least: &Version) -> Option<Remedy> {
        let old = self.current().filter(|install| install.major == least.major())?;
        Some(self.installing(&Build::choose(&self.hardware, least, old.cuda)?, Some(old)))
    }

    /// Replaces the target's framework with its build for this machine.
    pub fn other_framework_build(&self) -> Option<Remedy> {
        other_build(self.programs, self.target.framework()?, &self.hardware)
    }

    /// When cuDNN's CUDA major is the odd one out, changing cuDNN is better than adding a second CUDA.
    pub fn matching_cudnn(&self) -> Option<Remedy> {
        let its_cuda = self.current()?.cuda?;
        let installed = self.hardware.installed_cuda.filter(|cuda| self.hardware.runs_cuda(*cuda));
        let only_cudnns = self
            .missing_libraries()
            .iter()
            .all(|name| catalog::cuda_of(std::slice::from_ref(name)).is_some_and(|cuda| cuda.major() == its_cuda));
        let cuda = self.cuda().or(installed).filter(|cuda| only_cudnns && *cuda != its_cuda)?;
        Some(
            self.new_cudnn()
                .note(format!("This cuDNN is built for CUDA {its_cuda}, and everything else here for CUDA {cuda}.")),
        )
    }

    pub(super) fn installing(&self, build: &Build, old: Option<&Install>) -> Remedy {
        let steps = match (self.source(), self.conda()) {
            (Source::Itself, _) => self.reinstalling_itself(),
            // Windows would go on finding such a copy before a wheel.
            (Source::Wheels, _)
                if cfg!(windows) && old.is_some_and(|old| matches!(old.owner, Owner::Nobody | Owner::Installer(_))) =>
            {
                self.unpacking(build, old)
            }
            (Source::OwnWheels | Source::Wheels, _) => self.cudnn_wheel(build),
            (Source::Conda, Some(conda)) => {
                let end = build
                    .last
                    .as_ref()
                    .map_or_else(|| format!("<{}", build.least.major() + 1), |last| format!("<={last}"));
                Some(conda.install(&[
                    format!("cudnn>={},{end}", build.least.first(2)),
                    format!("cuda-version={}", build.cuda),
                ]))
            }
            _ => self.for_the_system(build, old),
        };
        let why = if build.last.is_some() { ", the last release with code for this GPU" } else { "" };
        let Some(steps) = steps else {
            return Remedy::new(format!("Install {} from {OLD_RELEASES}.", build.in_words()));
        };
        let mut missing = self.still_missing_with(build.cuda);
        // The system's cuDNN does not bring cuBLAS along, and on Windows a wheel's does not find it.
        if self.source() == Source::System || (cfg!(windows) && self.source() == Source::Wheels) {
            missing.extend(self.needed_by_cudnn(build.cuda));
        }
        let remedy = Remedy::new(format!("Install {}{why}.", build.in_words()));
        self.heeded(remedy.then(crate::fix::without_repeats(steps.into_iter().chain(self.library_steps(&missing)))))
    }

    fn for_the_system(&self, build: &Build, old: Option<&Install>) -> Option<Vec<Action>> {
        let package = match old.map(|old| &old.owner) {
            Some(Owner::Package(name)) => system::cudnn_package(self.system, build, Some(name)),
            // A package would not displace a copy that was put ahead of it by hand.
            Some(_) => None,
            None => system::cudnn_package(self.system, build, None),
        };
        package.or_else(|| self.unpacking(build, old))
    }

    fn unpacking(&self, build: &Build, old: Option<&Install>) -> Option<Vec<Action>> {
        let lacks_a_function = self.check().is_some_and(|check| !check.lacks.is_empty());
        let kept = old.and_then(|old| old.version.as_ref()).filter(|its| **its >= build.least && !lacks_a_function);
        let release = build.release(kept)?;
        if cfg!(windows) {
            return self.unzipping(&release, build.cuda, old);
        }
        let Some(old) = old.filter(|old| matches!(old.owner, Owner::Nobody)) else {
            let folder = PathBuf::from(format!("/opt/cudnn-{}-cuda{}/lib", release.first(3), build.cuda));
            return Some(
                [
                    system::cudnn_archive(self.system, &release, build.cuda, &folder, true, None),
                    paths::index(&folder).into(),
                ]
                .concat(),
            );
        };
        let mut steps = system::cudnn_archive(self.system, &release, build.cuda, &old.folder, !old.writable, Some(old));
        let is_indexed = self.cudnn.is_some_and(|cudnn| cudnn.configured.contains(&old.place));
        steps.extend(is_indexed.then(|| Action::Run { words: words!["ldconfig"], root: true }));
        Some(steps)
    }

    /// Makes a damaged or mixed copy whole, keeping its release.
    pub fn repairing(&self, install: &Install) -> Remedy {
        // With no part loaded, nothing has asked for cuBLAS yet, so its absence has no finding of its own.
        let unasked = install.cuda.filter(|_| self.target.cudnn.parts.is_empty() && self.target.framework().is_none());
        let cublas =
            unasked.and_then(|cuda| self.needed_by_cudnn(cuda).next()).filter(|name| !self.is_in_environment(name));
        let remedy = self.restoring(install);
        cublas.into_iter().flat_map(|name| self.libraries(&[name])).fold(remedy, Remedy::and)
    }

    fn restoring(&self, install: &Install) -> Remedy {
        if !install.lost_links.is_empty() && install.lost_links.len() == install.defects.len() {
            return Remedy::new("Put the links back: the libraries that they should lead to are there.")
                .then(self.relinking(install));
        }
        let reinstall = |name: &str| Remedy::new(format!("Reinstall {name}."));
        match (&install.owner, self.system.distribution.package_manager()) {
            (Owner::Wheel(wheel, Some(pip)), _) => reinstall(&wheel.name).then(pip.reinstall(&wheel.origin())),
            (Owner::Wheel(wheel, None), _) => {
                Remedy::new(format!("Reinstall {} in {}.", wheel.pinned(), wheel.site.display()))
            }
            (Owner::Conda(conda, package), _) => reinstall(&package.name).then(conda.reinstall(package)),
            (Owner::Package(name), Some(manager)) => reinstall(name).then(Packages(manager).reinstall(&[name])),
            _ => {
                let build =
                    Build::choose(&self.hardware, &Version::new(&[install.major]), install.cuda.or(self.cuda()));
                let steps = build.and_then(|build| self.unpacking(&build, Some(install)));
                let (major, folder) = (install.major, install.folder.display());
                let summary = match self.is_in_system_folder(install) {
                    true => {
                        format!("Replace the DLLs in {folder} with one whole cuDNN {major} in a folder of its own.")
                    }
                    false => {
                        format!("Unpack one whole cuDNN {major} for {} into {folder} again.", self.system.processor)
                    }
                };
                Remedy::new(summary).then(steps.into_iter().flatten())
            }
        }
    }

    /// Advice about a copy that is in the way. It has no command, since other programs may need that copy.
    pub fn retiring(install: &Install) -> Remedy {
        Remedy::new(format!(
            "If nothing else needs it, remove {}, which is from {}.",
            install.description(),
            install.owner
        ))
    }
}
