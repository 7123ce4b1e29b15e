//! The conditions of `--require`.

use model::wording::listed;
use model::{Problem, Snapshot, Unchecked};
use serde_json::json;

use super::{Description, Row};
use crate::codes::requirement_not_met;
use crate::codes::requirement_not_met::Answer;

pub const ROW: Row = Row {
    name: model::report::rows::REQUIREMENTS,
    about: "the conditions of --require, when there are any",
    codes: &[&requirement_not_met::CODE],
    unseen: |_| None,
    rules,
    describe,
};

fn rules(snapshot: &Snapshot) -> Vec<Problem> {
    snapshot
        .request
        .requirements
        .iter()
        .filter_map(|requirement| requirement_not_met::rule(snapshot, requirement))
        .collect()
}

fn describe(snapshot: &Snapshot) -> Description {
    let requirements = &snapshot.request.requirements;
    let (mut facts, mut details, mut unknown) = (serde_json::Map::new(), Vec::new(), Vec::new());
    for requirement in requirements {
        let answer = requirement_not_met::answer(snapshot, requirement);
        facts.insert(requirement.to_string(), json!(answer.as_ref().ok().map(|answer| answer.is_met)));
        match answer {
            Ok(Answer { is_met: true, found }) => details.push(format!("{requirement}: {found}")),
            Ok(_) => {}
            Err(reason) => unknown.push(format!("{requirement}, since {reason}")),
        }
    }
    // Never merely blocked, or waiving what is in its way would let a requirement pass.
    let description = if unknown.is_empty() {
        Description::checked(format!("met: {}", listed(requirements)))
    } else {
        Description::unchecked(Unchecked::Unknown, unknown.join("; "))
    };
    Description { facts: facts.into(), details, ..description }
}
