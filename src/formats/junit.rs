//! JUnit XML. Each probe is one test case, so that a CI system can follow it from run to run.

use std::time::Duration;

use model::report::{ProbeReport, Report, ReportedFinding};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{phrases, text};

const NAME: &str = "cudnn-doctor";

pub fn render(report: &Report) -> String {
    let name = report.label.as_ref().map_or_else(|| NAME.to_owned(), |label| format!("{NAME} on {label}"));
    let mut suite = TestSuite::new(&name);
    suite.add_properties([("verdict", phrases::verdict(report.verdict)), ("system", &report.system)]);
    for probe in &report.probes {
        let mut case = test_case(report, probe);
        case.set_classname(&name).set_time(Duration::try_from_secs_f64(probe.duration_ms / 1e3).unwrap_or_default());
        suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new(NAME);
    document.add_test_suite(suite);
    document.to_string().expect("writing XML to memory cannot fail")
}

fn test_case(report: &Report, probe: &ProbeReport) -> TestCase {
    let own = report.findings.iter().filter(|finding| finding.probe == probe.name);
    let (failing, others): (Vec<_>, Vec<_>) = own.partition(|finding| report.is_failed_by(finding));
    let outcome = phrases::outcome(report, probe);
    let mut status = match probe.status {
        _ if !failing.is_empty() => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ if report.is_undecided_by(probe) => TestCaseStatus::non_success(NonSuccessKind::Error),
        status if !status.is_checked() || phrases::is_waived(report, probe) => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    status.set_message(&outcome);
    if let Some(first) = failing.first() {
        status.set_message(&first.summary).set_type(&first.code).set_description(in_full(&failing));
    }
    let mut case = TestCase::new(&probe.name, status);
    case.set_system_out([vec![outcome], probe.details.clone(), vec![in_full(&others)]].concat().join("\n").trim_end());
    case
}

fn in_full(findings: &[&ReportedFinding]) -> String {
    let one = |finding: &&ReportedFinding| {
        format!("{} ({})\n{}", finding.code, phrases::weight(finding), text::unindented_body(finding))
    };
    findings.iter().map(one).collect::<Vec<_>>().join("\n")
}
