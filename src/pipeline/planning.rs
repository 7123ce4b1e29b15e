//! Gives a problem its plans, less those that the rules reject on a changed copy of the snapshot.

use model::plan::Plan;
use model::{Finding, Problem, Snapshot};
use plan::Forecast;

use super::Examination;

pub fn with_plans(examination: &Examination<'_>, problem: &Problem) -> Finding {
    let plans = match examination.own_findings.iter().find(|own| own.problem.is_same_as(problem)) {
        Some(own) => own.plans.clone(),
        None => {
            let known: Vec<&Problem> = examination.all_problems().collect();
            checked_plans(&examination.snapshot, &known, waived_cause(examination, problem).as_ref().unwrap_or(problem))
        }
    };
    Finding { problem: problem.clone(), plans }
}

/// `known` are all the problems of the snapshot.
fn checked_plans(snapshot: &Snapshot, known: &[&Problem], problem: &Problem) -> Vec<Plan> {
    let working = |plans: Vec<Plan>| -> Vec<Plan> {
        plans.into_iter().filter(|plan| would_work(snapshot, known, problem, plan)).collect()
    };
    let proposed = plan::plans(snapshot, problem);
    let (needs_a_cure, first) = (problem.fails() || !proposed.is_empty(), proposed.first().cloned());
    let mut plans = working(proposed);
    // For a warning, the plans after the first only ease it.
    if needs_a_cure && (plans.is_empty() || (!problem.fails() && plans.first() != first.as_ref())) {
        plans.splice(0..0, working(plan::last_resorts(snapshot, problem)).into_iter().take(1));
    }
    plans.into_iter().map(|plan| plan::as_shown(snapshot, problem, plan)).collect()
}

/// False for a plan that is foreseen to leave its problem, or to add a failure.
fn would_work(snapshot: &Snapshot, known: &[&Problem], problem: &Problem, plan: &Plan) -> bool {
    let Some(Forecast { snapshot: after, is_complete }) = plan::forecast(snapshot, problem, plan) else { return true };
    let is_same = |before: &Problem, later: &Problem| {
        before.code == later.code
            && before.severity == later.severity
            && later.targets.iter().all(|target| before.targets.contains(target))
    };
    let is_added = |later: &Problem| {
        later.fails()
            && !known.iter().any(|before| is_same(before, later))
            && !diagnose::may_hide(snapshot, problem, later)
    };
    !diagnose::problems(&after).iter().any(|later| (is_complete && is_same(problem, later)) || is_added(later))
}

/// A symptom of a waived finding is reported by itself, and still has only its cause's cure.
fn waived_cause(examination: &Examination<'_>, problem: &Problem) -> Option<Problem> {
    let causes = diagnose::fold(&examination.snapshot, examination.all_problems().cloned().collect(), &[]);

    causes
        .into_iter()
        .find(|cause| cause.folded.iter().any(|folded| folded.is_same_as(problem)))
        .map(|cause| cause.problem)
}
