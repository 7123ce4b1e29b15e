//! Reads a saved report: JSON output or a ticket file, alone or pasted among other text.

mod lines;
mod prefix;
mod wrapping;

use std::io::{self, Read};
use std::path::Path;

use lines::Start;
use memchr::memmem;
use model::report::{Report, SCHEMA};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use wrapping::Joined;

use crate::{input, output};

pub use wrapping::mail_proof;

const SIZE_LIMIT: u64 = 16 << 20;
/// Each attempt may read to the end of the text.
const ATTEMPT_LIMIT: usize = 32;

/// Why a text gives no report.
#[derive(Debug, thiserror::Error)]
pub enum NotAReport {
    #[error("it holds no report; `cudnn-doctor report` and `--format json` write one")]
    NoReport,
    #[error("the report in it is cut off")]
    CutOff,
    #[error("the report in it is cut off or damaged: {0} of its JSON")]
    Damaged(serde_json::Error),
    #[error("it has schema {0}, and this cudnn-doctor reads up to schema {SCHEMA}; use a newer release")]
    Newer(u64),
    #[error("it holds more than one report; save each in a file of its own")]
    Several,
    #[error("it is larger than 16 MiB, which no report is")]
    TooLarge,
    #[error("its lines were wrapped in a way that cannot be undone exactly; ask for the file as an attachment")]
    Wrapped,
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

pub fn read(file: &Path) -> Result<Report, NotAReport> {
    let mut bytes = Vec::new();
    input::open(file)?.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    let found = find(&bytes)?;
    if found.spaces_restored {
        output::remark(&format!("note: {} was wrapped; each line break was read as one space", input::name(file)));
    }
    Ok(found.report)
}

/// The one report that these bytes hold.
pub fn parse(bytes: &[u8]) -> Result<Report, NotAReport> {
    find(bytes).map(|found| found.report)
}

struct FoundReport {
    report: Report,
    /// Whether wrapping had removed spaces. Two in a row come back as one.
    spaces_restored: bool,
}

fn find(bytes: &[u8]) -> Result<FoundReport, NotAReport> {
    if bytes.len() as u64 > SIZE_LIMIT {
        return Err(NotAReport::TooLarge);
    }
    let (mut decoded, mut text) = (Vec::new(), Vec::new());
    input::as_utf8(bytes).read_to_end(&mut decoded)?;
    input::push_without_colour(&mut text, &decoded);
    // The text stays bytes, since wrapping can cut a character in two.
    let lines: Vec<&[u8]> = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty()).collect();
    let (mut found, mut refusal): (Option<FoundReport>, _) = (None, None);
    for start in lines::starts(&lines).take(ATTEMPT_LIMIT) {
        match report_at(&start) {
            Ok(new) if found.as_ref().is_some_and(|first| first.report != new.report) => {
                return Err(NotAReport::Several);
            }
            Ok(new) => found = found.or(Some(new)),
            Err(NotAReport::NoReport) => {}
            Err(other) => refusal = refusal.or(Some(other)),
        }
    }
    // A ticket's data comes last, so a cut can take all of it.
    let holds = |words: &str| memmem::find(&text, words.as_bytes()).is_some();
    let is_ticket = || ["# PASS: ", "# FAIL: ", "# NO VERDICT: "].into_iter().any(holds) && holds("cudnn-doctor ");
    found.ok_or_else(|| refusal.unwrap_or(if is_ticket() { NotAReport::CutOff } else { NotAReport::NoReport }))
}

/// Reads all the lines, and if that gives no report, only those with the prefix.
fn report_at(start: &Start<'_>) -> Result<FoundReport, NotAReport> {
    let read = |joined: Result<Joined, NotAReport>| {
        let Joined { json, spaces_restored } = joined?;
        Ok(FoundReport { report: from_json(&json)?, spaces_restored })
    };
    read(wrapping::join(start.all_lines())).or_else(|refusal| read(wrapping::join(start.own_lines())).or(Err(refusal)))
}

fn from_json(json: &[u8]) -> Result<Report, NotAReport> {
    let outline: Outline<'_> = serde_json::from_slice(json).map_err(NotAReport::Damaged)?;
    match outline.schema.and_then(|schema| schema.get().parse::<u64>().ok()) {
        None if outline.verdict.is_none() => Err(NotAReport::NoReport),
        Some(schema) if schema > SCHEMA.into() => Err(NotAReport::Newer(schema)),
        _ => serde_json::from_slice(json).map_err(NotAReport::Damaged),
    }
}

/// What a report of any schema has.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    verdict: Option<IgnoredAny>,
}
