//! GitHub Actions: an annotation for each finding, and the rows of the text report for the log.

use model::report::{Report, Severity};

use super::{phrases, text};
use crate::terminal::Style;

/// Names the file that the job's summary page is made from.
pub const SUMMARY_VARIABLE: &str = "GITHUB_STEP_SUMMARY";

pub fn render(report: &Report, verbose: bool) -> String {
    let style = Style::plain();
    let mut log = format!("{}\n{}", phrases::headline(report).join(" | "), text::rows(report, style, verbose));
    for finding in &report.findings {
        let level = match finding.severity {
            _ if report.is_failed_by(finding) => "error",
            Severity::Warn if !finding.waived => "warning",
            _ => "notice",
        };
        let title = if finding.waived { format!("{} (waived)", finding.code) } else { finding.code.clone() };
        log += &annotation(level, &title, &text::unindented_body(finding));
    }
    for probe in report.probes.iter().filter(|probe| report.is_undecided_by(probe)) {
        log += &annotation("error", &probe.name, &phrases::outcome(report, probe));
    }
    log + &phrases::conclusion(report) + "\n"
}

fn annotation(level: &str, title: &str, message: &str) -> String {
    let escaped = |text: &str| text.trim_end().replace('%', "%25").replace('\n', "%0A");
    let title = escaped(title).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}\n", escaped(message))
}
