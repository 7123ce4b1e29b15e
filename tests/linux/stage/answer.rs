//! What the doctor said, with the staged root taken out of its paths.

use std::path::Path;
use std::process::Output;

use model::report::{ProbeReport, Report, ReportedFinding, Severity};

pub struct Answer {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    real_stdout: String,
}

impl Answer {
    pub fn new(output: &Output, root: &Path) -> Self {
        let real_stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        // Commands start with sudo unless the tests run as root.
        let masked = |text: &str| text.replace(root.to_str().unwrap(), "").replace("sudo ", "");
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: masked(&real_stdout),
            stderr: masked(&String::from_utf8_lossy(&output.stderr)),
            real_stdout,
        }
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn probe(&self, name: &str) -> ProbeReport {
        self.report().probes.into_iter().find(|probe| probe.name == name).unwrap()
    }

    #[track_caller]
    pub fn codes(&self, severity: Severity) -> Vec<String> {
        self.report().findings.into_iter().filter(|found| found.severity == severity).map(|found| found.code).collect()
    }

    #[track_caller]
    pub fn finding(&self, code: &str) -> ReportedFinding {
        let found = self.report().findings.into_iter().find(|finding| finding.code == code);
        found.unwrap_or_else(|| panic!("no {code} in {}", self.stdout))
    }

    /// Asserts exit status 1 with exactly this failure, and returns it.
    #[track_caller]
    pub fn fails_with(&self, code: &str) -> ReportedFinding {
        assert_eq!((self.status, self.codes(Severity::Fail)), (1, vec![code.to_owned()]), "{}", self.stdout);
        self.finding(code)
    }

    /// Asserts exit status 0 with no warning.
    #[track_caller]
    pub fn passes_quietly(&self) -> Report {
        assert_eq!((self.status, self.codes(Severity::Warn)), (0, vec![]), "{}", self.stdout);
        self.report()
    }

    pub fn real_commands(&self) -> Vec<String> {
        let report: Report = serde_json::from_str(&self.real_stdout).unwrap();
        let failures = report.findings.into_iter().filter(|finding| finding.severity == Severity::Fail);
        failures.flat_map(|finding| finding.fix.unwrap().commands).collect()
    }
}

/// The commands of a finding's fix.
pub fn commands(finding: &ReportedFinding) -> Vec<String> {
    finding.fix.clone().unwrap().commands
}
