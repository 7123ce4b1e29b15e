//! Writes remedies as commands for the user's shell.

use std::ffi::OsString;
use std::path::Path;

use super::windows::Lasting;
use super::{Action, Change, Remedy, Shell, startup};
use crate::host::file_name;
use crate::programs::Programs;
use crate::report::{Fix, Need, ReportedFinding};
use crate::wording::distinct;
use crate::{Context, Facts, Finding, Host, platform, words};

pub(super) struct Writer<'a> {
    shell: Shell,
    host: &'a Host,
    administrator: bool,
    /// Whether every target is a Python program.
    in_python: bool,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context, shell: Shell) -> Self {
        let in_python = Facts(context).get::<Programs>().is_some_and(|programs| programs.interpreter().is_some());
        Self { shell, host: &context.host, administrator: platform::is_administrator(), in_python }
    }

    /// `mended` has the variables as the finding's fix, and those before it, leave them.
    pub fn finding(&self, finding: &Finding, mended: &Host, verified: bool) -> ReportedFinding {
        let mut fixes = finding.remedies.iter().enumerate().flat_map(|(rank, remedy)| {
            let mut after = if rank == 0 { mended.clone() } else { self.host.clone() };
            if rank > 0 {
                remedy.changes().for_each(|change| change.apply(&mut after));
            }
            self.fixes(remedy, &after, verified && rank == 0)
        });
        ReportedFinding {
            code: finding.code.id.to_owned(),
            severity: finding.severity,
            waived: false,
            probe: finding.probe.to_owned(),
            targets: finding.targets.clone(),
            summary: finding.summary.clone(),
            evidence: distinct(finding.evidence.iter().cloned()),
            fix: fixes.next(),
            alternatives: fixes.collect(),
        }
    }

    /// One, and on Windows perhaps a second that makes it last.
    fn fixes(&self, remedy: &Remedy, after: &Host, verified: bool) -> Vec<Fix> {
        let mut fix = Fix {
            summary: remedy.summary.clone(),
            commands: self.commands(&remedy.actions, after),
            verified,
            needs: distinct(remedy.needs_root().then_some(Need::Root).into_iter().chain(remedy.needs.iter().copied())),
            snippet: remedy.snippet.clone(),
            notes: remedy.notes.clone(),
        };
        if cfg!(unix) {
            fix.notes.extend(startup::advice(self.host, remedy.changes()));
            return vec![fix];
        }
        let changes: Vec<&Change> = remedy.changes().collect();
        let others: Vec<Action> =
            remedy.actions.iter().filter(|step| !matches!(step, Action::Variable(_))).cloned().collect();
        Lasting::of(self.host, self.shell, &changes, self.in_python).extend(fix, self.commands(&others, after))
    }

    /// `after` has the variables as these steps leave them.
    pub fn commands(&self, steps: &[Action], after: &Host) -> Vec<String> {
        let elevate = (!self.administrator && cfg!(unix)).then_some("sudo");
        let piped = |text: Vec<OsString>, sink: Vec<OsString>| {
            let sink: Vec<OsString> = elevate.map(OsString::from).into_iter().chain(sink).collect();
            format!("{} | {}", self.shell.command(&text), self.shell.command(&sink))
        };
        let commands = |(index, step): (usize, &Action)| match step {
            Action::Run { words, root } => {
                let prefix = elevate.filter(|_| *root).map(Into::into);
                vec![self.shell.command(&prefix.into_iter().chain(words.iter().cloned()).collect::<Vec<_>>())]
            }
            // The first newline ends a last line that has none.
            Action::AddLines { file, lines } => {
                vec![piped([words!["printf", r"%s\n", ""], lines.clone()].concat(), words!["tee", "-a", file])]
            }
            Action::TellKernel { file, value } => vec![piped(words!["echo", value], words!["tee", file])],
            Action::SetAside { file, size, root } => vec![self.set_aside(file, *size, elevate.filter(|_| *root))],
            Action::Chain(steps) => vec![self.chain(self.commands(steps, after))],
            Action::Delete { files, root } => vec![self.shell.delete(files, elevate.filter(|_| *root))],
            Action::Variable(change) => {
                let name = change.name();
                let is_same = |later: &Action| matches!(later, Action::Variable(other) if other.name() == name);
                let assignment = || self.shell.assign(name, after.variable(name));
                let edit =
                    self.host.variable(name).filter(|_| cfg!(windows)).and_then(|old| self.shell.edit(change, old));
                // An assignment holds every change, so it takes the place of those before it.
                let is_last = cfg!(windows) || !steps[index + 1..].iter().any(is_same);
                edit.unwrap_or_else(|| is_last.then(assignment).into_iter().collect())
            }
        };
        steps.iter().enumerate().flat_map(commands).collect()
    }

    /// One line that stops at the first command that fails. Windows PowerShell has no `&&`.
    fn chain(&self, commands: Vec<String>) -> String {
        if self.shell != Shell::PowerShell {
            return commands.join(" && ");
        }
        commands.into_iter().rev().reduce(|rest, first| format!("{first}; if ($?) {{ {rest} }}")).unwrap_or_default()
    }

    fn set_aside(&self, file: &Path, size: u64, elevate: Option<&str>) -> String {
        let new_name = format!("misnamed-{}", file_name(file));
        let (quoted_file, quoted_name) = (self.shell.quote(file.as_os_str()), self.shell.quote(new_name.as_ref()));
        match self.shell {
            Shell::PowerShell if cfg!(windows) => format!(
                "Get-Item -LiteralPath {quoted_file} | Where-Object Length -eq {size} | Rename-Item -NewName {quoted_name}"
            ),
            Shell::Cmd => format!("(for %f in ({quoted_file}) do if %~zf=={size} ren {quoted_file} {quoted_name})"),
            _ => {
                let find = words!["find", "-L", file, "-maxdepth", "0", "-size", format!("{size}c")];
                let rename = words!["-exec", "mv", "{}", file.with_file_name(new_name), ";"];
                self.shell.command(&[elevate.map(OsString::from).into_iter().collect(), find, rename].concat())
            }
        }
    }
}
