//! The real load of one target's cuDNN, and what came of it.

use std::path::{Path, PathBuf};

use super::{names, parts};
use crate::driver::LIBCUDA;
use crate::host::file_name;
use crate::loader::Rule;
use crate::programs::{Kind, Target};
use crate::worker::load::{self, CallKind, Event, Load};
use crate::worker::{self, Ending, Run, Step, WirePath};
use crate::{Context, Host, Version};

/// All that a worker, or a real import, reported of cuDNN.
pub type LoadRun = Run<Event>;

/// What a real load showed.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// What `cudnnGetVersion` answered.
    pub version: Option<Version>,
    /// What `cudnnGetCudartVersion` answered.
    pub cuda: Option<Version>,
    /// cuDNN's files in the process.
    pub mapped: Vec<PathBuf>,
    /// Why the load is not whole.
    pub failure: Option<Failure>,
    /// Whether the failure is that of the copy that `--lib` names, whose parts another copy displaces.
    pub named_copy_failed: bool,
}

/// Why a load is not whole.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What happened, naming the call and the file.
    pub what: String,
    /// Who may be to blame.
    pub kind: FailureKind,
    /// Whether it ran out of time, which a slow disk can cause too.
    pub is_timeout: bool,
    /// The part whose check says that it is of another release.
    pub mismatched: Option<PathBuf>,
    /// The file that the loader refused, with its message.
    pub refusal: Option<(PathBuf, String)>,
    /// The last line that cuDNN printed.
    pub last_words: Option<String>,
}

/// Who may be to blame for a failed load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// cuDNN's files.
    Files,

    /// The doctor: its worker never began, or ran out of memory.
    Doctor,
}

/// The variables for a target's worker. The doctor itself links to libgcc, so a program's own copy,
/// which its C++ runtime may depend on, can only get in first as a preload.
pub fn worker_host(target: &Target) -> Host {
    let mut host = target.process.worker_host();
    let dependencies = target.cudnn.dependencies(&target.process).into_iter().map(|id| &target.process.objects[id]);
    let mut own = dependencies.filter(|object| matches!(object.rule(), Rule::Rpath(_) | Rule::Runpath(_)));
    let libgcc = own.find(|object| {
        file_name(&object.path) == "libgcc_s.so.1" && !object.path.to_string_lossy().contains([' ', ':'])
    });
    if let Some(libgcc) = libgcc {
        crate::fix::Change::Append("LD_PRELOAD", libgcc.path.clone()).apply(&mut host);
    }
    host
}

impl Loaded {
    pub(super) fn observe(context: &Context, target: &Target) -> Option<Self> {
        if target.relative_file.is_some() {
            return None;
        }
        let job = target.cudnn.load(&target.process)?;
        let mut host = worker_host(target);
        // With a GPU in sight, each of cuDNN's version checks would make a context on it.
        host.set_variable("CUDA_VISIBLE_DEVICES", Some("-1".into()));
        let libcuda = target
            .process
            .search(LIBCUDA, None)
            .winner()
            .filter(|file| !file.is_relative)
            .map(|file| file.path.clone());
        let mut job = Load { libcuda: libcuda.as_ref().map(WirePath::from), ..job };
        let mut run = target.real_load.clone().unwrap_or_else(|| worker::run(context, &host, &job));
        let is_in_driver = |step: &Step| libcuda.as_ref().is_some_and(|file| Path::new(&step.file) == file);
        if run.ending != Ending::Finished && run.last_step.as_ref().is_some_and(is_in_driver) {
            // The driver has a check of its own. Without the calls that start it, the parts are opened by path.
            job.calls.retain(|call| call.kind != CallKind::Status);
            run = worker::run(context, &host, &job);
        }
        let mut loaded = Self::read(&run, &job, target.cudnn.lacks_driver());
        if let (Kind::Named, None) = (&target.kind, &loaded.failure) {
            loaded.failure = failure_of_named_parts(context, &host, target, &job, &loaded.mapped);
            loaded.named_copy_failed = loaded.failure.is_some();
        }
        // cuDNN aborts without saying why. Opening the parts by path gets the loader's reason.
        let unexplained = |failure: &&mut Failure| {
            failure.kind == FailureKind::Files && failure.refusal.is_none() && target.cudnn.faults.is_empty()
        };
        if let Some(failure) =
            loaded.failure.as_mut().filter(unexplained).filter(|_| !matches!(run.ending, Ending::TimedOut(_)))
        {
            let by_path = worker::run(context, &host, &Load { calls: Vec::new(), ..job });
            failure.refusal = refusal(&by_path);
            if let Some(shortage) = by_path.mishap().filter(|_| matches!(by_path.ending, Ending::OutOfMemory(_))) {
                (failure.what, failure.kind) = (shortage, FailureKind::Doctor);
            }
        }
        loaded.mapped = loaded.mapped.iter().map(|path| host.tidy(path)).collect();
        Some(loaded)
    }

    fn read(run: &LoadRun, job: &Load, lacks_driver: bool) -> Self {
        let answers = || {
            run.events.iter().filter_map(|event| {
                if let Event::Answer { call, value } = event { Some((call.as_str(), *value)) } else { None }
            })
        };
        let number = |name: &str| answers().find(|(call, value)| *call == name && *value > 0).map(|(_, value)| value);
        // Without a driver, a release whose engines link to it cannot load them, however sound it is.
        let excused = |call: &str| call.starts_with("cudnnGet") || (lacks_driver && call == "cudnnBackendFinalize");
        // The Windows build has this part, and says that it supports none of its operations.
        let is_unsupported = |call: &str, status| call.starts_with("cudnnSubquadratic") && status == 3000;
        let bad_status =
            answers().find(|(call, status)| *status != 0 && !excused(call) && !is_unsupported(call, *status));
        let refusal = refusal(run);
        let version = number("cudnnGetVersion").map(Version::from_cudnn_number);
        let what = bad_status
            .map(|(call, status)| format!("{call} returned {}", parts::status_name(status)))
            .or_else(|| run.mishap())
            .or_else(|| refusal.as_ref().map(|(file, _)| format!("{} cannot be loaded", file.display())))
            .or_else(|| version.is_none().then(|| "it does not answer cudnnGetVersion".to_owned()));
        let kind = if run.is_inconclusive() { FailureKind::Doctor } else { FailureKind::Files };
        let mismatch = bad_status.filter(|(_, status)| matches!(status, 14 | 1002));
        let mismatched =
            mismatch.and_then(|(name, _)| job.calls.iter().find(|call| call.name == name)).map(|call| call.file.path());
        let last_words = run.last_words().map(str::to_owned);
        Self {
            version,
            cuda: number("cudnnGetCudartVersion").map(Version::from_cuda_number),
            mapped: load::mapped(&run.events),
            named_copy_failed: false,
            failure: what.map(|what| Failure {
                what,
                kind,
                is_timeout: matches!(run.ending, Ending::TimedOut(_)),
                mismatched,
                refusal,
                last_words,
            }),
        }
    }
}

/// Where another copy's parts won, those of the copy that `--lib` names have not been loaded yet.
fn failure_of_named_parts(
    context: &Context,
    host: &Host,
    target: &Target,
    job: &Load,
    mapped: &[PathBuf],
) -> Option<Failure> {
    let (folder, major) = (target.own_cudnn.as_ref()?, target.needs.cudnn.as_ref()?.major());
    let own = parts::of(major).iter().map(|part| folder.join(names::file(Some(part.name), major)));
    let own: Vec<PathBuf> = own.filter(|file| host.library(file).is_ok()).collect();
    let is_displaced = |file: &PathBuf| {
        mapped.iter().any(|other| names::part_of(other) == names::part_of(file) && !host.is_same_file(other, file))
    };
    if !own.iter().any(is_displaced) {
        return None;
    }
    let is_loadable =
        |file: &&PathBuf| job.parts.iter().any(|part| names::part_of(&part.path()) == names::part_of(file));
    let by_path =
        Load { calls: Vec::new(), parts: own.iter().filter(is_loadable).map(WirePath::from).collect(), ..job.clone() };
    let run = worker::run(context, host, &by_path);
    let has_failed = run.mishap().is_some() || refusal(&run).is_some();
    if has_failed { Loaded::read(&run, &by_path, false).failure } else { None }
}

fn refusal(run: &LoadRun) -> Option<(PathBuf, String)> {
    run.events.iter().find_map(|event| {
        if let Event::Refused { file, message } = event { Some((file.path(), message.clone())) } else { None }
    })
}
