//! The operating system, distribution, processor and C library. It only describes them.

use model::{Problem, Snapshot};
use serde_json::json;

use super::{Description, Row};

pub const ROW: Row = Row {
    name: model::report::rows::SYSTEM,
    about: "the operating system, distribution, processor and C library",
    codes: &[],
    unseen: |_| None,
    rules,
    describe,
};

fn rules(_: &Snapshot) -> Vec<Problem> {
    Vec::new()
}

fn describe(Snapshot { system, .. }: &Snapshot) -> Description {
    let kernel = system.kernel.as_ref().map(|release| format!("{} {release}", system.os.pick("kernel", "build")));
    let parts: Vec<String> =
        [Some(system.headline()), system.c_library.clone(), kernel].into_iter().flatten().collect();
    let facts = json!({
        "os": system.os,
        "distribution": system.distribution.id,
        "release": system.distribution.release,
        "processor": system.processor,
        "kernel": system.kernel,
        "libc": system.c_library,
    });
    Description { facts, ..Description::checked(parts.join(", ")) }
}
