//! A whole run: examine the machine, try the fixes, and assemble the report.

use crate::examination::{Examination, Judged, OnWait};
use crate::fix::{Plan, Shell};
use crate::report::{ProbeReport, REPORTED_VARIABLES, Report, SCHEMA, Severity, Status, Verdict};
use crate::requirements::Requirements;
use crate::{Facts, Finding, Host, Options, Probe, Registry, Unchecked};

/// The result of [`diagnose`].
pub struct Diagnosis {
    /// Not yet redacted.
    pub report: Report,
    /// The commands of those fixes that only change variables, for `eval`.
    pub environment_commands: Vec<String>,
    examination: Examination,
}

impl Diagnosis {
    /// Everything that the probes observed.
    pub fn facts(&self) -> Facts<'_> {
        self.examination.facts()
    }
}

/// Checks the machine. The executable must begin with [`crate::worker::serve_if_asked`].
pub fn diagnose(registry: &Registry, options: Options, host: Host, on_wait: OnWait<'_>) -> Diagnosis {
    let shell = options.shell.unwrap_or_else(Shell::of_user);
    let examination = Examination::run(registry, options, host.clone(), on_wait);
    let plan = Plan::make(&examination, shell, on_wait);
    let facts = examination.facts();
    let variable = |name: &&str| Some(((*name).to_owned(), host.text_variable(name)?));
    let mut report = Report {
        schema: SCHEMA,
        doctor: env!("CARGO_PKG_VERSION").to_owned(),
        verdict: Verdict::Error,
        strict: false,
        label: None,
        shell: shell_name(shell).to_owned(),
        system: facts.get().map(crate::system::System::headline).unwrap_or_default(),
        python: facts
            .get::<crate::programs::Programs>()
            .and_then(|programs| Some(programs.environment.as_ref()?.headline())),
        cudnn: examination.probes.iter().flat_map(|probe| probe.outcome.cudnn.clone()).collect(),
        findings: plan.findings,
        probes: examination.probes.iter().map(|probe| probe_report(probe, &examination.findings)).collect(),
        variables: REPORTED_VARIABLES.iter().filter_map(variable).collect(),
    };
    report.probes.retain(|probe| probe.name != Requirements::NAME || !facts.options().requirements.is_empty());
    report.verdict = report.decide();
    Diagnosis { report, environment_commands: plan.environment_commands, examination }
}

fn shell_name(shell: Shell) -> &'static str {
    match shell {
        Shell::Posix => "sh",
        Shell::Fish => "fish",
        Shell::PowerShell => "powershell",
        Shell::Cmd => "cmd",
    }
}

fn probe_report(probe: &Judged, causes: &[Finding]) -> ProbeReport {
    let outcome = &probe.outcome;
    let own = |severity| causes.iter().find(|cause| cause.probe == probe.name && cause.severity == severity);
    let symptom = outcome.findings.iter().any(Finding::fails);
    let (status, summary) = match (own(Severity::Fail), outcome.unchecked) {
        (Some(failure), _) => (Status::Fail, failure.summary.clone()),
        (None, _) if symptom => (Status::Blocked, "the problem below comes first".to_owned()),
        (None, Some(Unchecked::Skipped)) => (Status::Skipped, outcome.summary.clone()),
        (None, Some(Unchecked::Blocked)) => (Status::Blocked, outcome.summary.clone()),
        (None, Some(Unchecked::Unknown)) => (Status::Error, outcome.summary.clone()),
        (None, None) if own(Severity::Warn).is_some() => (Status::Warn, outcome.summary.clone()),
        (None, None) => (Status::Pass, outcome.summary.clone()),
    };
    ProbeReport {
        name: probe.name.to_owned(),
        status,
        summary,
        details: outcome.details.clone(),
        duration_ms: ProbeReport::milliseconds(probe.duration),
        facts: outcome.facts.clone(),
    }
}
