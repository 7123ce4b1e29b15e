//! One pass over a machine: observe, apply the rules, and reduce symptoms to causes.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::clock::TICK;
use crate::context::contain_panic;
use crate::{Context, Facts, Finding, Host, Options, Outcome, Registry, Unchecked, Wait, causes, stall};

/// Called several times a second while a run is slow, with the step that has lasted longest.
pub type OnWait<'a> = &'a dyn Fn(Option<&Wait>);

/// Lets a worker's own deadline pass first, since that one knows the step.
const WATCHDOG_MARGIN: Duration = Duration::from_secs(2);

pub(crate) struct Judged {
    pub name: &'static str,
    pub outcome: Outcome,
    pub duration: Duration,
}

pub(crate) struct Examination {
    pub context: Arc<Context>,
    pub probes: Vec<Judged>,
    /// Root causes only. Each outcome still holds all that its own rules raised.
    pub findings: Vec<Finding>,
}

impl Examination {
    pub fn run(registry: &Registry, options: Options, host: Host, on_wait: OnWait<'_>) -> Self {
        let context = Arc::new(Context::new(registry, options, host));
        observe_all(&context, on_wait);
        let probes: Vec<Judged> = (0..registry.probes().len()).map(|index| judge(&context, index)).collect();
        let raised = probes.iter().flat_map(|probe| probe.outcome.findings.iter().cloned());
        Self { findings: causes::reduce(raised.collect()), context, probes }
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts(&self.context)
    }
}

/// The threads are not joined: one that is stuck on a dead mount must not hold up the report.
fn observe_all(context: &Arc<Context>, on_wait: OnWait<'_>) {
    let (running, all_done) = mpsc::channel::<()>();
    context.progress.announce(None);
    for (index, probe) in context.registry.probes().iter().enumerate() {
        if probe.essential || context.options.selects(probe.name) {
            let (shared, running) = (Arc::clone(context), running.clone());
            let started = thread::Builder::new().name(probe.name.to_owned()).spawn(move || {
                shared.observe(index);
                drop(running);
            });
            if started.is_err() {
                context.observe(index);
            }
        }
    }
    drop(running);
    // Only a call into the driver may take longer than the usual limit.
    let limit = || if context.progress.oldest().is_some() { context.driver_timeout() } else { context.options.timeout };
    while all_done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
        && context.progress.silent_for() < limit().saturating_add(WATCHDOG_MARGIN)
    {
        on_wait(context.progress.oldest().as_ref());
    }
}

fn judge(context: &Context, index: usize) -> Judged {
    let probe = &context.registry.probes()[index];
    let observation = context.observation(index);
    let bug = |panic: &str| Outcome::unchecked(Unchecked::Unknown, format!("a bug in the doctor stopped it: {panic}"));
    let unfinished = || {
        let stalled = stall::longer_than(WATCHDOG_MARGIN / 2).first().map(ToString::to_string);
        let reason = stalled.unwrap_or_else(|| "it did not finish; a disk or mount may not be answering".to_owned());
        Outcome::unchecked(Unchecked::Unknown, reason)
    };
    let mut outcome = match observation.map(|observation| &observation.facts) {
        _ if !context.options.selects(probe.name) => Outcome::unchecked(Unchecked::Skipped, "skipped as asked"),
        None => unfinished(),
        Some(Err(panic)) => bug(panic),
        Some(Ok(_)) => match contain_panic(|| (probe.judge)(&Facts(context))) {
            Ok(outcome) => outcome.unwrap_or_else(unfinished),
            Err(panic) => bug(&panic),
        },
    };
    for finding in &mut outcome.findings {
        finding.probe = probe.name;
    }
    let duration = observation.map_or(Duration::ZERO, |observation| observation.duration);
    Judged { name: probe.name, outcome, duration }
}
