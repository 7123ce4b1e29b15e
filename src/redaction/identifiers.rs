//! Finds GPU UUIDs, serial numbers, and the values of variables that a report may not hold.

use std::ops::Range;

use machine::Host;
use model::report::REPORTED_VARIABLES;

use super::{Private, Span, occurrences};

const DEVICE_PREFIXES: [&str; 2] = ["GPU-", "MIG-"];
/// Anything shorter turns up by chance.
const SHORTEST: usize = 8;

#[derive(Clone, Default)]
pub struct Identifiers {
    /// The GPUs that variables name. They are hidden wherever they stand, each after a prefix of this length.
    values: Vec<(String, usize)>,
    /// `NAME=value` of each unlisted variable, and the length of `NAME=`.
    assignments: Vec<(String, usize)>,
}

impl Identifiers {
    pub fn add_variables(&mut self, host: &Host) {
        for (name, value) in host.variables() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if name.ends_with("_VISIBLE_DEVICES") {
                self.values.extend(value.split(',').filter_map(device_identifier));
            }
            if value.len() < SHORTEST || REPORTED_VARIABLES.contains(&&*name) {
                continue;
            }
            self.assignments.push((format!("{name}={value}"), name.len() + 1));
        }
    }

    /// In text that is `pasted`, an assignment is the fix itself.
    pub fn find(&self, text: &str, pasted: bool, spans: &mut Vec<Span>) {
        let assignments = if pasted { &[][..] } else { &self.assignments };
        let present = self.values.iter().chain(assignments).filter(|(value, _)| text.contains(value));
        let known = present.flat_map(|(value, kept)| {
            occurrences(text, value).into_iter().map(move |range| range.start + kept..range.end)
        });
        let found = known.chain(uuids(text)).chain(serials(text)).chain(url_credentials(text));
        spans.extend(found.map(|range| (range, Private::Secret)));
    }
}

/// Whether a probe's fact of this name would single out the machine.
pub fn is_identifying_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["uuid", "serial", "serial_number", "hostname", "host_name"].iter().any(|word| key.ends_with(word))
}

/// CUDA takes any unique start of a UUID, and people also leave its prefix out.
fn device_identifier(entry: &str) -> Option<(String, usize)> {
    let entry = entry.trim_matches(|c: char| !c.is_alphanumeric());
    let prefixed = DEVICE_PREFIXES.iter().any(|prefix| entry.to_ascii_uppercase().starts_with(prefix));
    let kept = if prefixed { DEVICE_PREFIXES[0].len() } else { 0 };
    (prefixed || starts_like_uuid(entry)).then(|| (entry.to_owned(), kept))
}

fn starts_like_uuid(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_hexdigit).take(SHORTEST).count() == SHORTEST
}

/// The stretch from `start` whose characters are all `allowed`, up to a length that no identifier has.
fn run(text: &str, start: usize, allowed: impl Fn(u8) -> bool) -> Range<usize> {
    start..start + text[start..].bytes().take(512).take_while(|byte| byte.is_ascii() && allowed(*byte)).count()
}

fn uuids(text: &str) -> impl Iterator<Item = Range<usize>> {
    let starts =
        DEVICE_PREFIXES.into_iter().flat_map(|prefix| text.match_indices(prefix)).map(|(at, found)| at + found.len());
    let uuid = |start| run(text, start, |byte| byte.is_ascii_hexdigit() || byte == b'-');
    starts.filter(|start| starts_like_uuid(&text[*start..])).map(uuid)
}

/// As in `Serial Number : 1324576890123`.
fn serials(text: &str) -> impl Iterator<Item = Range<usize>> {
    occurrences(text, "serial").into_iter().filter_map(|word| {
        let gap = run(text, word.end, |byte| !byte.is_ascii_digit());
        Some(run(text, gap.end, |byte| byte.is_ascii_alphanumeric()))
            .filter(|number| gap.len() < 40 && number.len() >= SHORTEST)
    })
}

/// As in `https://name:token@host`.
fn url_credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    let credentials = |(at, found): (usize, &str)| run(text, at + found.len(), |byte| !b"@/ '\"".contains(&byte));
    text.match_indices("://").map(credentials).filter(|range| !range.is_empty() && text[range.end..].starts_with('@'))
}
