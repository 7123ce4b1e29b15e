//! The subcommands that read files, and the shells, for the fuzz targets and tests. This is no stable interface.

use std::io::{self, Read};
use std::path::Path;

use clap::ValueEnum;
use model::report::Report;

use crate::arguments::Notation;
use crate::compare::{self, Comparison, Machine};
use crate::formats::Format;
use crate::log;
use crate::probes::Registry;
use crate::redaction::{Audience, Redactor};
use crate::terminal::Style;

pub use crate::saved::parse as parse_saved_report;
pub use crate::shell::{Shell, powershell_in_ascii};

/// What `show -v` prints, in each format.
pub fn show(registry: &Registry, report: &Report) -> Vec<String> {
    let render = |format: &Format| {
        let redacted = Redactor::elsewhere(registry, format.audience()).report(report);
        format.render(&redacted, registry, Style { width: Some(60), ..Style::plain() }, true)
    };
    Format::value_variants().iter().map(render).collect()
}

/// What `compare` prints.
pub fn compare(registry: &Registry, reports: &[&Report]) -> String {
    let redactor = Redactor::elsewhere(registry, Audience::Public);
    let machines = reports.iter().map(|report| Machine::new(Path::new("report"), redactor.report(report)));
    compare::render(&Comparison::new(machines.collect(), Vec::new()), Style::plain())
}

/// What `explain --log` prints.
pub fn explain_log(registry: &Registry, log: impl Read) -> io::Result<String> {
    log::explanation(registry, log, Notation::Text, Style::plain())
}
