//! Installing cuDNN and CUDA's libraries as wheels, without breaking the environment's other programs.

use super::Supplier;
use super::paths::show;
use crate::cudnn::{Build, Install, Owner, names};
use crate::fix::Action;
use crate::programs::Source;
use crate::python::Requirement;
use crate::toolkit::catalog::{self, CudaLibrary};
use crate::wording::distinct;

impl Supplier<'_> {
    /// What the environment's frameworks ask of a wheel, this target's wish first.
    fn wishes<'b>(&'b self, name: &'b str) -> impl Iterator<Item = &'b Requirement> {
        let targets = [self.target].into_iter().chain(&self.programs.targets);
        targets.flat_map(|target| &target.needs.wheels).filter(move |wheel| wheel.name == name)
    }

    pub(super) fn library_wheels(&self, wanted: &[(&CudaLibrary, u32, Option<u32>)], upgrade: bool) -> Vec<Action> {
        let Some((pip, site)) = self.pip() else { return Vec::new() };
        // Only a wheel's cuDNN knows the way to the other wheels.
        let is_foreign = |install: &Install| !matches!(install.owner, Owner::Wheel(..));
        let must_be_shown = self.source() == Source::Wheels
            || (self.target.framework().is_none() && self.current().is_some_and(is_foreign));
        let (mut fresh, mut again, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for (library, cuda, number) in wanted {
            let name = library.wheel_name(*cuda);
            // A name without a CUDA suffix is held to the right major by its own number.
            let range = number
                .filter(|_| *cuda >= 13 && !library.is_separate && library.stem != "cufile")
                .map(|number| format!(">={number},<{}", number + 1));
            let versions = self.wishes(&name).next().map(|wish| wish.versions.clone()).or(range).unwrap_or_default();
            match self.programs.wheel(&name).filter(|wheel| !wheel.altered.is_empty()) {
                Some(wheel) => again.push(wheel.distribution.pinned()),
                None => fresh.push(format!("{name}{versions}")),
            }
            shown.extend(must_be_shown.then(|| show(&site.join(library.wheel_folder(*cuda)))));
        }
        let flag = upgrade.then(|| "--upgrade".to_owned());
        let install = (!fresh.is_empty()).then(|| pip.install(&distinct(flag.into_iter().chain(fresh))));
        let reinstall = (!again.is_empty()).then(|| pip.reinstall(&distinct(again)));
        install.into_iter().chain(reinstall).flatten().chain(shown).collect()
    }

    pub(super) fn cudnn_wheel(&self, build: &Build) -> Option<Vec<Action>> {
        let (pip, site) = self.pip().filter(|_| build.cuda >= 11 && build.least.major() >= 8)?;
        let (name, major) = (format!("nvidia-cudnn-cu{}", build.cuda), build.least.major());
        let pinned = self.wishes(&name).filter_map(Requirement::exact).find(|release| build.admits(release));
        let requirement = match pinned.or(build.last.clone()) {
            Some(release) => format!("{name}=={release}"),
            None => format!("{name}>={},<{}", build.least.first(2), major + 1),
        };
        let installed =
            self.programs.wheels.iter().filter(|wheel| {
                wheel.distribution.name.starts_with("nvidia-cudnn-cu") && wheel.distribution.site == site
            });
        let mut others =
            self.programs.targets.iter().filter(|other| other.name != self.target.name && other.cudnn.front.is_some());
        let depends_on_it = |other: &crate::programs::Target| {
            let other_build = other.needs.cudnn.as_ref().is_some_and(|needed| needed.major() != major)
                || other.needs.cuda.as_ref().is_some_and(|cuda| cuda.major() != build.cuda);
            other_build
                && other
                    .own_cudnn
                    .as_ref()
                    .is_some_and(|own| other.cudnn.files(&other.process).any(|file| file.starts_with(own)))
        };
        // Every cuDNN wheel installs to one folder, so a second build needs a folder of its own.
        if others.any(depends_on_it) {
            let folder = self.programs.environment.as_ref()?.prefix.join(format!("cudnn{major}-cuda{}", build.cuda));
            let apart = crate::fix::Pip { target: Some(folder.clone()), in_target: Vec::new(), ..pip };
            return Some([apart.install(&[requirement]), vec![show(&folder.join(names::wheel_folder()))]].concat());
        }
        let rivals: Vec<&str> =
            installed.clone().map(|wheel| wheel.distribution.name.as_str()).filter(|other| *other != name).collect();

        let same = installed.clone().find(|wheel| wheel.distribution.name == name);
        let nvrtc = catalog::named("nvrtc")
            .filter(|_| self.target.framework().is_none() && same.is_none())
            .map(|library| library.wheel_name(build.cuda));
        let is_admitted = same
            .and_then(|wheel| crate::Version::leading(&wheel.distribution.version))
            .is_some_and(|release| build.admits(&release));
        let mut actions = match same {
            Some(wheel) if !wheel.altered.is_empty() || !rivals.is_empty() => pip.reinstall(&[&requirement]),
            _ if is_admitted => pip.install(&["--upgrade", &requirement]),
            _ => pip.install(&[&requirement].into_iter().chain(&nvrtc).collect::<Vec<_>>()),
        };
        if !rivals.is_empty() {
            // Removing a rival takes the shared files with it, so they are written once more.
            actions = vec![Action::chain([actions, pip.uninstall(&rivals), pip.reinstall(&[requirement])].concat())];
        }
        let folder = site.join(names::wheel_folder());
        actions.extend(self.unversioned_link(&folder, major, pip.root));
        actions.extend((self.source() == Source::Wheels).then(|| show(&folder)));
        Some(actions)
    }
}
