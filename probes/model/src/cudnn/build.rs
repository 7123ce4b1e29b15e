//! Chooses a build of cuDNN from the driver, the GPUs and the program together.

use crate::CudnnVersion;
use crate::gpu::{Capability, Hardware, NEWEST_CUDA};
use crate::wording::distinct;

/// A build of cuDNN to install.
#[derive(Clone, Debug, PartialEq)]
pub struct CudnnBuild {
    /// The CUDA major.
    pub cuda: u32,
    /// The oldest release that will do. It also gives the major.
    pub least: CudnnVersion,
    /// The last release that will do, with its build number, where later ones will not.
    pub last: Option<CudnnVersion>,
}

impl CudnnBuild {
    /// The build for a program that needs `least`, and perhaps one CUDA major. `None` if there is none.
    pub fn choose(hardware: &Hardware, least: &CudnnVersion, cuda: Option<u32>) -> Option<Self> {
        let major = least.major();
        let cuda = cuda.unwrap_or_else(|| hardware.usual_cuda().min(if major < 9 { 12 } else { u32::MAX }));
        let needs_blackwell = major == 9 && hardware.has_gpu_from(Capability::BLACKWELL);
        let least = if needs_blackwell { least.clone().max(CudnnVersion::new(&[9, 7])) } else { least.clone() };
        // 8.8 dropped Kepler, and 9.11 dropped Maxwell, Pascal and Volta.
        let dropped_in = [(Capability::MAXWELL, [8, 8]), (Capability::TURING, [9, 11])]
            .into_iter()
            .find(|(first_kept, _)| hardware.has_gpu_below(*first_kept));
        let end = dropped_in.map(|(_, release)| CudnnVersion::new(&release)).filter(|end| end.major() <= major);
        let newest = releases(cuda)
            .filter(|release| release.major() == major && end.as_ref().is_none_or(|end| release < end))
            .max();
        let is_newer_than_table = end.is_none() && (major > 9 || (major == 9 && cuda >= 12));
        let exists = is_newer_than_table || newest.as_ref().is_some_and(|newest| newest.first(2) >= least.first(2));
        exists.then(|| Self { cuda, last: end.and(newest), least })
    }

    /// Whether a release is among those that will do.
    pub fn admits(&self, release: &CudnnVersion) -> bool {
        let early_enough = self.last.as_ref().is_none_or(|last| release.first(3) <= last.first(3));
        release.major() == self.least.major() && release.first(2) >= self.least.first(2) && early_enough
    }

    /// The release to name where one must be named: `preferred` if it will do, else the newest known.
    pub fn release(&self, preferred: Option<&CudnnVersion>) -> Option<CudnnVersion> {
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
pub fn only_build_of(release: &CudnnVersion) -> Option<CudnnVersion> {
    let builds = (11..=NEWEST_CUDA).flat_map(releases).filter(|build| build.first(3) == *release);
    <[CudnnVersion; 1]>::try_from(distinct(builds)).ok().map(|[build]| build)
}

fn releases(cuda: u32) -> impl Iterator<Item = CudnnVersion> {
    let rows = crate::table::rows(include_str!("../../data/cudnn-releases.csv"));
    rows.filter_map(move |[release, built_for]: [CudnnVersion; 2]| (built_for.major() == cuda).then_some(release))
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
            let build = CudnnBuild::choose(&hardware, &least.parse().unwrap(), None);
            assert_eq!(build.as_ref().map(CudnnBuild::in_words).as_deref(), expected, "{hardware:?} {least}");
        }
    }
}
