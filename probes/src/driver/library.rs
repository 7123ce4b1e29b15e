//! One of the driver's two libraries: which file programs get, and what it answers.

use std::path::{Path, PathBuf};

use super::reply::{Device, Reply};
use crate::host::file_name;
use crate::loader::Search;
use crate::worker::{self, Job, Run, WirePath};
use crate::{Context, Version};

/// The name under which programs load CUDA's driver library.
pub const LIBCUDA: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// The name under which programs load NVML.
pub const NVML: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };

#[derive(Debug)]
pub(super) struct DriverLibrary {
    pub search: Search,
    /// The file that programs get.
    pub path: Option<PathBuf>,
    /// The same, with its links resolved.
    pub real_path: Option<PathBuf>,
    /// `None` when there was nothing to load.
    pub run: Option<Run<Reply>>,
    pub reply: Reply,
}

impl DriverLibrary {
    pub fn ask<J: Job<Event = Reply>>(context: &Context, search: Search, job: fn(WirePath) -> J) -> Self {
        let host = &context.host;
        let chosen = search.winner().filter(|winner| !winner.is_relative).map(|winner| winner.path.clone());
        // The real loader may know a place that the model does not.
        let by_name =
            (cfg!(unix) && host.staged_root().is_none() && search.refused().is_none()).then_some(search.name.as_path());
        let mut run = chosen.as_deref().or(by_name).map(|file| worker::run(context, host, &job(file.into())));
        let mut reply = run.as_mut().and_then(|run| run.events.pop()).unwrap_or_default();
        if chosen.is_none() && reply.load_error.take().is_some() {
            run = None;
        }
        let path = chosen.or_else(|| reply.file.as_ref().map(WirePath::path));
        Self { real_path: path.as_ref().map(|path| host.resolve(path)), search, path, run, reply }
    }

    /// The driver release that the file's name gives.
    pub fn release(&self) -> Option<Version> {
        release_in_name(self.real_path.as_ref()?)
    }

    /// The error that it started with.
    pub fn error(&self) -> Option<u32> {
        self.reply.status.filter(|status| *status != 0)
    }

    /// How it crashed or hung.
    pub fn mishap(&self) -> Option<String> {
        self.run.as_ref().filter(|run| !run.is_inconclusive())?.mishap()
    }

    pub fn has_gpus(&self) -> bool {
        self.sound_devices().next().is_some()
    }

    /// The GPUs that answered.
    pub fn sound_devices(&self) -> impl Iterator<Item = &Device> {
        self.reply.devices.iter().filter(|device| device.error.is_none())
    }
}

/// 570.133.07 for `libcuda.so.570.133.07`. WSL's and Jetson's `libcuda.so.1.1` names no release.
pub(super) fn release_in_name(path: &Path) -> Option<Version> {
    file_name(path).split_once(".so.")?.1.parse::<Version>().ok().filter(|release| release.major() >= 100)
}
