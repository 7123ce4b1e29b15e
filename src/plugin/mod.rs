//! Probes that are executables. Each reads the report so far as JSON, and prints its findings.

mod reply;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use diagnose::known_error::{describe_exception, known_error};
use machine::children::{Deadlines, Program, Supervisor};
use machine::clock::TICK;
use machine::{Host, OnWait, Wait};
use model::child::{ChildRun, Ending};
use model::report::{ProbeReport, Report, ReportedFinding, Severity, Status};
use reply::PluginReply;
use serde_json::Value;

const OUTPUT_LIMIT: usize = 1 << 20;

/// Runs the plugins side by side, and adds a row and the findings of each to the report.
/// Returns every code that they raised or say they can raise.
pub fn extend(
    report: &mut Report,
    plugins: &[PathBuf],
    host: &Host,
    deadlines: Deadlines,
    on_wait: OnWait<'_>,
) -> Vec<String> {
    if plugins.is_empty() {
        return Vec::new();
    }
    let (input, supervisor, started) =
        (serde_json::to_vec(report).unwrap_or_default(), Supervisor::new(deadlines, || 0), Instant::now());
    let mut answers = vec![None; plugins.len()];
    thread::scope(|scope| {
        let (sender, received) = mpsc::channel();
        for (index, plugin) in plugins.iter().enumerate() {
            let (sender, supervisor, input) = (sender.clone(), &supervisor, &input);
            let ask = move || {
                drop(sender.send((
                    index,
                    supervisor.capture(Program::new(plugin), host, input.clone(), OUTPUT_LIMIT),
                    started.elapsed(),
                )))
            };
            if thread::Builder::new().spawn_scoped(scope, ask.clone()).is_err() {
                ask();
            }
        }
        while let Some(slow) = answers.iter().position(Option::is_none) {
            match received.recv_timeout(TICK) {
                Ok((index, answer, duration)) => answers[index] = Some((answer, duration)),
                Err(_) => {
                    on_wait(Some(&Wait { step: format!("the plugin {}", plugins[slow].display()), since: started }))
                }
            }
        }
    });
    let mut codes = Vec::new();
    for (plugin, ((output, run), duration)) in plugins.iter().zip(answers.into_iter().flatten()) {
        let reply = read_reply(output, &run);
        codes.extend(reply.iter().flat_map(PluginReply::codes));
        record(report, plugin, reply, duration);
    }
    report.findings.sort_by_key(|finding| finding.severity);
    codes
}

/// An error is a predicate such as `crashed with SIGSEGV`.
fn read_reply(output: Option<Vec<u8>>, run: &ChildRun) -> Result<PluginReply, String> {
    let output = output.ok_or("printed more than 1 MiB")?;
    let ending = match &run.ending {
        Ending::Exited(0) | Ending::Finished => return PluginReply::parse(&output),
        Ending::NotStarted(error) => return Err(format!("could not be run: {error}")),
        Ending::TimedOut(limit) => return Err(format!("did not finish in {} s", limit.as_secs_f64())),
        Ending::CutShort(why) => format!("was cut short: {why}"),
        Ending::Exited(status) => format!("exited with status {status}"),
        Ending::Crashed(crash) => format!("crashed with {crash}"),
    };
    let reason = exception_type(&run.output)
        .map(|type_name| describe_exception(type_name, &run.output))
        .or_else(|| known_error(&run.output));
    Err(reason.map_or(ending.clone(), |reason| format!("{ending}: {reason}")))
}

/// The `KeyError` of a traceback that ends in `KeyError: 'name'`.
fn exception_type(last_words: &str) -> Option<&str> {
    let name = last_words.trim().lines().last()?.split(':').next()?;
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_word && (name.ends_with("Error") || name.ends_with("Exception"))).then_some(name)
}

fn record(report: &mut Report, plugin: &Path, reply: Result<PluginReply, String>, duration: Duration) {
    let mut row = ProbeReport {
        name: free_name(report, plugin),
        status: Status::Error,
        summary: String::new(),
        details: vec![format!("plugin {}", plugin.display())],
        duration_ms: ProbeReport::milliseconds(duration),
        facts: Value::Null,
        blocked_by: Vec::new(),
    };
    match reply {
        Err(failure) => row.summary = format!("the plugin {failure}"),
        Ok(reply) => {
            let findings: Vec<ReportedFinding> =
                reply.findings.into_iter().map(|found| found.reported(&row.name)).collect();
            let worst = findings.iter().min_by_key(|finding| finding.severity);
            row.status = match worst.map(|finding| finding.severity) {
                Some(Severity::Fail) => Status::Fail,
                Some(Severity::Warn) => Status::Warn,
                Some(Severity::Info) | None => Status::Pass,
            };
            let trouble =
                worst.filter(|finding| finding.severity != Severity::Info).map(|finding| finding.summary.clone());
            row.summary = trouble.or(reply.summary).unwrap_or_else(|| "no problem found".to_owned());
            row.facts = reply.facts;
            report.findings.extend(findings);
        }
    }
    report.probes.push(row);
}

/// The file's name without its ending, numbered if a probe already has it.
fn free_name(report: &Report, plugin: &Path) -> String {
    let stem = plugin.file_stem().unwrap_or_default().to_string_lossy();
    let mut names = [stem.to_string()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    names.find(|name| report.probes.iter().all(|probe| probe.name != *name)).unwrap_or_default()
}
