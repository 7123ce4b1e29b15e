//! Chooses a build of cuDNN from the driver, the GPUs and the program together.

use crate::driver::{Capability, Driver};
use crate::toolkit::Toolkit;
use crate::{Facts, Version};

/// The newest CUDA major that the doctor knows builds for.
const NEWEST_CUDA: u32 = 13;
/// Runs on more drivers and GPUs than any other.
const SAFEST_CUDA: u32 = 12;
const TURING: Capability = Capability::new(7, 5);
const MAXWELL: Capability = Capability::new(5, 0);
const BLACKWELL: Capability = Capability::new(10, 0);
/// The GPUs that CUDA 12 has no compiler for, as have all after 12.1.
const AFTER_CUDA_12: &[Capability] = &[Capability::new(8, 8), Capability::new(10, 7), Capability::new(11, 0)];

/// What limits the choice of a build.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// The visible GPUs.
    pub gpus: Vec<Capability>,
    /// The newest CUDA major that the driver runs.
    pub driver_cuda: Option<u32>,
    /// The CUDA major whose libraries are installed already.
    pub installed_cuda: Option<u32>,
}

impl Hardware {
    /// This machine's, as far as it was observed.
    pub fn of(facts: &Facts<'_>) -> Self {
        let driver = facts.get::<Driver>();
        Self {
            gpus: driver.iter().flat_map(|driver| &driver.gpus).map(|gpu| gpu.capability).collect(),
            driver_cuda: driver.and_then(|driver| driver.cuda.as_ref()).map(Version::major),
            installed_cuda: facts.get::<Toolkit>().and_then(Toolkit::installed_major),
        }
    }

    /// The same, held to one CUDA major.
    pub fn with_cuda(&self, cuda: u32) -> Self {
        Self { driver_cuda: Some(cuda), installed_cuda: Some(cuda), gpus: self.gpus.clone() }
    }

    /// Whether a GPU is older than this.
    pub fn has_gpu_below(&self, capability: Capability) -> bool {
        self.gpus.iter().any(|gpu| *gpu < capability)
    }

    /// Whether a GPU is this or newer.
    pub fn has_gpu_from(&self, capability: Capability) -> bool {
        self.gpus.iter().any(|gpu| *gpu >= capability)
    }

    /// The newest CUDA major that both the driver and every GPU can use.
    pub fn newest_cuda(&self) -> u32 {
        let for_gpus = [(MAXWELL, 11), (TURING, 12)].iter().find(|(first_newer, _)| self.has_gpu_below(*first_newer));
        self.driver_cuda
            .unwrap_or(self.oldest_cuda().max(SAFEST_CUDA))
            .min(for_gpus.map_or(NEWEST_CUDA, |(_, cuda)| *cuda))
    }

    fn oldest_cuda(&self) -> u32 {
        let needs_13 = self.gpus.iter().any(|gpu| AFTER_CUDA_12.contains(gpu) || *gpu > Capability::new(12, 1));
        if needs_13 { 13 } else { 11 + u32::from(self.has_gpu_from(BLACKWELL)) }
    }

    /// Whether nothing that is known rules this CUDA major out.
    pub fn runs_cuda(&self, cuda: u32) -> bool {
        let unlimited = self.driver_cuda.is_none() && !self.has_gpu_below(TURING);
        cuda >= self.oldest_cuda() && (unlimited || cuda <= self.newest_cuda())
    }

    /// The CUDA major to choose when no program decides it.
    pub fn usual_cuda(&self) -> u32 {
        let installed = self.installed_cuda.filter(|cuda| self.runs_cuda(*cuda));
        installed.unwrap_or_else(|| SAFEST_CUDA.max(self.oldest_cuda()).min(self.newest_cuda()))
    }
}

/// A build of cuDNN to install.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// The CUDA major.
    pub cuda: u32,
    /// The oldest release that will do. It also gives the major.
    pub least: Version,
    /// The last release that will do, with its build number, where later ones will not.
    pub last: Option<Version>,
}

impl Build {
    /// The build for a program that needs `least`, and perhaps one CUDA major. `None` if there is none.
    pub fn choose(hardware: &Hardware, least: &Version, cuda: Option<u32>) -> Option<Self> {
        let major = least.major();
        let cuda = cuda.unwrap_or_else(|| hardware.usual_cuda().min(if major < 9 { 12 } else { u32::MAX }));
        let for_blackwell = Some(Version::new(&[9, 7])).filter(|_| major == 9 && hardware.has_gpu_from(BLACKWELL));
        let least = least.clone().max(for_blackwell.unwrap_or(least.clone()));
        // 8.8 dropped Kepler, and 9.11 dropped Maxwell, Pascal and Volta.
        let dropped_in = [(MAXWELL, [8, 8]), (TURING, [9, 11])]
            .into_iter()
            .find(|(first_kept, _)| hardware.has_gpu_below(*first_kept));
        let end = dropped_in.map(|(_, release)| Version::new(&release)).filter(|end| end.major() <= major);
        let newest = releases(cuda)
            .filter(|release| release.major() == major && end.as_ref().is_none_or(|end| release < end))
            .max();
        let is_newer_than_table = end.is_none() && (major > 9 || (major == 9 && cuda >= 12));
        let exists = is_newer_than_table || newest.as_ref().is_some_and(|newest| newest.first(2) >= least.first(2));
        exists.then(|| Self { cuda, last: newest.filter(|_| end.is_some()), least })
    }

    /// Whether a release is among those that will do.
    pub fn admits(&self, release: &Version) -> bool {
        let early_enough = self.last.as_ref().is_none_or(|last| release.first(3) <= last.first(3));
        release.major() == self.least.major() && release.first(2) >= self.least.first(2) && early_enough
    }

    /// The release to name where one must be named: `preferred` if it will do, else the newest known.
    pub fn release(&self, preferred: Option<&Version>) -> Option<Version> {
        releases(self.cuda)
            .filter(|release| self.admits(release))
            .max_by_key(|release| (Some(&release.first(3)) == preferred, release.clone()))
    }

    /// Such as `cuDNN 9 for CUDA 12`.
    pub fn in_words(&self) -> String {
        let release = match &self.last {
            Some(last) => last.first(3).to_string(),
            None if self.least.minor() > 0 => format!("{} or later", self.least.first(2)),
            None => self.least.major().to_string(),
        };
        format!("cuDNN {release} for CUDA {}", self.cuda)
    }
}

/// The release with its build number, where NVIDIA has published just one build of it.
pub(super) fn only_build_of(release: &Version) -> Option<Version> {
    let builds = (11..=NEWEST_CUDA).flat_map(releases).filter(|build| build.first(3) == *release);
    <[Version; 1]>::try_from(crate::wording::distinct(builds)).ok().map(|[build]| build)
}

fn releases(cuda: u32) -> impl Iterator<Item = Version> {
    let rows = crate::table::rows(include_str!("../../data/cudnn-releases.csv"));
    rows.filter_map(move |[release, built_for]: [Version; 2]| (built_for.major() == cuda).then_some(release))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chooses_from_driver_gpu_and_what_is_installed() {
        for (gpus, driver_cuda, installed_cuda, least, expected) in [
            ("8.9", Some(13), None, "9", Some("cuDNN 9 for CUDA 12")),
            ("8.9", Some(13), Some(13), "9", Some("cuDNN 9 for CUDA 13")),
            ("8.9", Some(12), Some(13), "9", Some("cuDNN 9 for CUDA 12")),
            ("8.9", Some(13), Some(13), "8", Some("cuDNN 8 for CUDA 12")),
            ("8.0", Some(11), None, "9", Some("cuDNN 9 for CUDA 11")),
            ("6.1 8.9", Some(13), Some(13), "9", Some("cuDNN 9.10.2 for CUDA 12")),
            ("6.1", Some(13), None, "9.12", None),
            ("3.7", Some(11), None, "8", Some("cuDNN 8.7.0 for CUDA 11")),
            ("3.7", Some(11), None, "9", None),
            ("11.0", Some(13), None, "9", Some("cuDNN 9.7 or later for CUDA 13")),
        ] {
            let hardware = Hardware {
                gpus: gpus.split(' ').map(|gpu| gpu.parse().unwrap()).collect(),
                driver_cuda,
                installed_cuda,
            };
            let build = Build::choose(&hardware, &least.parse().unwrap(), None);
            assert_eq!(build.as_ref().map(Build::in_words).as_deref(), expected, "{hardware:?} {least}");
        }
    }
}
