//! The parts of each major, and the call that makes cuDNN load each.

use crate::Version;
use crate::worker::load::{Call, CallKind};

/// A library that cuDNN opens at the first call that needs it.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Such as `ops`.
    pub name: &'static str,
    /// The function that loads it and compares its release with the others'. It also starts the driver.
    pub check: Option<&'static str>,
    /// Whether the graph part opens it, as opposed to the front library.
    pub is_engine: bool,
    /// For a part that not every release has: the first minor that looks for it.
    pub optional_from: Option<u32>,
}

const fn checked(name: &'static str, check: &'static str) -> Part {
    Part { name, check: Some(check), is_engine: false, optional_from: None }
}

const fn engine(name: &'static str) -> Part {
    Part { name, check: None, is_engine: true, optional_from: None }
}

/// The first part of each major answers for the version.
const OF_8: &[Part] = &[
    checked("ops_infer", "cudnnOpsInferVersionCheck"),
    checked("ops_train", "cudnnOpsTrainVersionCheck"),
    checked("cnn_infer", "cudnnCnnInferVersionCheck"),
    checked("cnn_train", "cudnnCnnTrainVersionCheck"),
    checked("adv_infer", "cudnnAdvInferVersionCheck"),
    checked("adv_train", "cudnnAdvTrainVersionCheck"),
];

const OF_9: &[Part] = &[
    checked("graph", "cudnnGraphVersionCheck"),
    engine("engines_runtime_compiled"),
    engine("engines_precompiled"),
    engine("heuristic"),
    Part { optional_from: Some(20), ..engine("engines_tensor_ir") },
    checked("ops", "cudnnOpsVersionCheck"),
    checked("cnn", "cudnnCnnVersionCheck"),
    checked("adv", "cudnnAdvVersionCheck"),
    Part { optional_from: Some(u32::MAX), ..checked("ext", "cudnnSubquadraticOpsVersionCheck") },
];

/// Tells cuDNN which of its parts to use.
pub const CONFIG_VARIABLE: &str = "CUDNN_LIB_CONFIG";

/// Whether cuDNN is told to use only the engines that it compiles at run time.
pub fn is_jit_only(host: &crate::Host) -> bool {
    host.variable(CONFIG_VARIABLE).is_some_and(|config| config == "GRAPH_JIT_ONLY")
}

/// The parts of the edition that has only the graph API, and compiles every engine at run time.
pub const OF_JIT_EDITION: [&str; 2] = ["graph", "engines_runtime_compiled"];

/// Whether the copy in a folder was installed as that edition, and so has not lost its other parts.
pub fn is_jit_edition(host: &crate::Host, folder: &std::path::Path) -> bool {
    let has = |part| host.exists(folder.join(super::names::file(Some(part), 9)));
    if has("ops") || has("engines_precompiled") {
        return false;
    }
    let is_jit = |name: &str| name.contains("cudnn") && name.contains("jit");
    let mut records = folder.ancestors().skip(1).take(2).map(|prefix| prefix.join("conda-meta")).collect::<Vec<_>>();
    if folder.starts_with(host.system_path("/usr")) || folder.starts_with(host.system_path("/lib")) {
        records.extend(
            ["/usr/share/doc", "/usr/share/licenses", "/var/lib/dpkg/info"].map(|place| host.system_path(place)),
        );
    }
    folder.iter().any(|name| is_jit(&name.to_string_lossy()))
        || records.iter().any(|place| !host.list(place, is_jit).is_empty())
}

/// The parts that are known for a major. 7 has none, and a newer major is read from its files.
pub fn of(major: u32) -> &'static [Part] {
    match major {
        8 => OF_8,
        9 => OF_9,
        _ => &[],
    }
}

/// The known part of this name.
pub fn named(name: &str) -> Option<&'static Part> {
    OF_9.iter().chain(OF_8).find(|part| part.name == name)
}

pub(super) fn is_known(name: &str) -> bool {
    named(name).is_some()
}

impl Part {
    /// Whether `release` looks for it, even if it did not come with it.
    pub fn is_sought_by(&self, release: &Version) -> bool {
        self.optional_from.is_none_or(|minor| release.minor() >= minor)
    }
}

/// The calls that need no driver, in order. `file` is the part that answers them.
pub fn first_calls(file: &std::path::Path) -> Vec<Call> {
    let calls = [
        ("cudnnGetVersion", CallKind::Number),
        ("cudnnGetCudartVersion", CallKind::Number),
        ("cudnnBackendFinalize", CallKind::Engines),
    ];
    calls.map(|(name, kind)| Call { name: name.to_owned(), kind, file: file.into() }).into()
}

/// The calls for a cuDNN that is not known beforehand.
pub fn calls_for_any_major() -> Vec<Call> {
    let checks = OF_9.iter().chain(OF_8).filter(|part| part.optional_from.is_none()).filter_map(|part| part.check);
    let checks = checks.map(|name| Call { name: name.to_owned(), kind: CallKind::Status, file: "".into() });
    first_calls("".as_ref()).into_iter().chain(checks).collect()
}

/// The name of one of cuDNN's status codes, which were renumbered in 9.
pub fn status_name(status: u32) -> String {
    let name = match status {
        1 | 1001 => "NOT_INITIALIZED",
        14 | 1002 => "SUBLIBRARY_VERSION_MISMATCH",
        1008 => "SUBLIBRARY_LOADING_FAILED",
        3009 => "SUBLIBRARY_UNAVAILABLE",
        2 | 4003 | 4004 => "ALLOC_FAILED",
        3 | 2000 => "BAD_PARAM",
        9 | 3000 => "NOT_SUPPORTED",
        3005 => "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER",
        3006 => "NOT_SUPPORTED_INCOMPATIBLE_CUDART",
        6 | 3007 => "ARCH_MISMATCH",
        11 | 3008 => "RUNTIME_PREREQUISITE_MISSING",
        4 | 4000 | 4001 => "INTERNAL_ERROR",
        8 | 5000..=5003 => "EXECUTION_FAILED",
        _ => return status.to_string(),
    };
    format!("{status} (CUDNN_STATUS_{name})")
}
