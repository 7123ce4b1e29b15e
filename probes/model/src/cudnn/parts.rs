//! The sub-libraries of each major, and the call that makes cuDNN load each.

use crate::CudnnVersion;

/// A library that cuDNN opens at the first call that needs it.
#[derive(Clone, Copy, Debug)]
pub struct SubLibrary {
    /// Such as `ops`.
    pub name: &'static str,
    /// The function that loads it and compares its release with the others'. It also starts the driver.
    pub check: Option<&'static str>,
    /// Whether the graph part opens it, as opposed to the front library.
    pub is_engine: bool,
    /// For a part that not every release has: the first minor that looks for it.
    pub optional_from: Option<u32>,
}

const fn checked(name: &'static str, check: &'static str) -> SubLibrary {
    SubLibrary { name, check: Some(check), is_engine: false, optional_from: None }
}

const fn engine(name: &'static str) -> SubLibrary {
    SubLibrary { name, check: None, is_engine: true, optional_from: None }
}

/// The first part of each major answers for the version.
const OF_8: &[SubLibrary] = &[
    checked("ops_infer", "cudnnOpsInferVersionCheck"),
    checked("ops_train", "cudnnOpsTrainVersionCheck"),
    checked("cnn_infer", "cudnnCnnInferVersionCheck"),
    checked("cnn_train", "cudnnCnnTrainVersionCheck"),
    checked("adv_infer", "cudnnAdvInferVersionCheck"),
    checked("adv_train", "cudnnAdvTrainVersionCheck"),
];

const OF_9: &[SubLibrary] = &[
    checked("graph", "cudnnGraphVersionCheck"),
    engine("engines_runtime_compiled"),
    engine("engines_precompiled"),
    engine("heuristic"),
    SubLibrary { optional_from: Some(20), ..engine("engines_tensor_ir") },
    checked("ops", "cudnnOpsVersionCheck"),
    checked("cnn", "cudnnCnnVersionCheck"),
    checked("adv", "cudnnAdvVersionCheck"),
    SubLibrary { optional_from: Some(u32::MAX), ..checked("ext", "cudnnSubquadraticOpsVersionCheck") },
];

/// Tells cuDNN which of its parts to use.
pub const CONFIG_VARIABLE: &str = "CUDNN_LIB_CONFIG";

/// The parts of the edition that has only the graph API, and compiles every engine at run time.
pub const OF_JIT_EDITION: [&str; 2] = ["graph", "engines_runtime_compiled"];

/// The parts that are known for a major. 7 has none, and a newer major is read from its files.
pub fn of(major: u32) -> &'static [SubLibrary] {
    match major {
        8 => OF_8,
        9 => OF_9,
        _ => &[],
    }
}

/// The known part of this name.
pub fn named(name: &str) -> Option<&'static SubLibrary> {
    OF_9.iter().chain(OF_8).find(|part| part.name == name)
}

impl SubLibrary {
    /// Whether `release` looks for it, even if it did not come with it.
    pub fn is_sought_by(&self, release: &CudnnVersion) -> bool {
        self.optional_from.is_none_or(|minor| release.minor() >= minor)
    }
}

/// The value of [`CONFIG_VARIABLE`] that leaves cuDNN only the engines that it compiles at run time.
pub const JIT_ONLY: &str = "GRAPH_JIT_ONLY";

/// Whether a part is one that not every release has.
pub fn is_optional(name: &str) -> bool {
    named(name).is_some_and(|part| part.optional_from.is_some())
}

/// The parts of every known major.
pub fn all() -> impl Iterator<Item = &'static SubLibrary> {
    OF_9.iter().chain(OF_8)
}
