//! Writes JSON that wrapping cannot harm, and joins the lines of JSON that was wrapped.
//!
//! A line break inside a string may have cut a word, or replaced a space. A ticket's strings hold no
//! spaces, so there it is always the first. In other JSON, the lengths of the lines must tell.

use std::fmt::Write;

use memchr::memmem;

use super::NotAReport;
use super::lines::{Lead, Line};
use super::prefix::is_blank;

const ESCAPED_SPACE: &[u8] = br"\u0020";
/// A wrapper that keeps words whole seldom fills this many lines to the same column.
const FULL_LINES_OF_A_CUTTER: usize = 3;
/// How far the widest line with several words can fall short of the width that it was wrapped at.
const SLACK: usize = 12;

/// Follows JSON byte by byte.
#[derive(Default)]
struct Position {
    in_string: bool,
    escaped: bool,
    depth: usize,
}

impl Position {
    fn advance(&mut self, byte: u8) {
        match byte {
            b'"' if !self.escaped => self.in_string = !self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.escaped = self.in_string && byte == b'\\' && !self.escaped;
    }
}

/// The same JSON, with escapes for the characters that mail changes or that could end a block of Markdown.
pub fn mail_proof(json: &str) -> String {
    let (mut proof, mut position) = (String::new(), Position::default());
    for character in json.chars() {
        if position.in_string && (" `<>=".contains(character) || !character.is_ascii()) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(proof, "\\u{unit:04x}");
            }
        } else {
            position.advance(character as u8);
            proof.push(character);
        }
    }
    proof
}

pub struct Joined {
    pub json: Vec<u8>,
    /// Whether a line break was read as a space.
    pub spaces_restored: bool,
}

/// A line, and what it adds to the JSON.
struct JsonLine<'a> {
    line: Line<'a>,
    json: Vec<u8>,
    ends_in_string: bool,
}

/// The object that the lines begin with.
pub fn join<'a>(lines: impl Iterator<Item = Line<'a>>) -> Result<Joined, NotAReport> {
    let parts = parts(lines)?;
    let breaks: Vec<usize> = (0..parts.len()).filter(|index| parts[*index].ends_in_string).collect();
    let mut json: Vec<u8> = parts.iter().flat_map(|part| part.json.iter().copied()).collect();
    if breaks.is_empty() {
        return Ok(Joined { json, spaces_restored: false });
    }
    // Raw mail in quoted-printable has more changes than its line breaks.
    let is_encoded = breaks.iter().all(|index| parts[*index].json.ends_with(b"="));
    // A line with a prefix among continuations without one, or the reverse, is not the report's own.
    let leads = || breaks.iter().map(|index| parts[index + 1].line.lead);
    let is_mixed = leads().any(|lead| lead == Lead::Bare) && leads().any(|lead| lead == Lead::Prefixed);
    let keeps_a_prefix = parts.iter().any(|part| part.line.lead == Lead::Partial && !part.line.text.starts_with(b">"));
    if is_encoded || is_mixed || keeps_a_prefix {
        return Err(NotAReport::Wrapped);
    }
    let squeezed: Vec<u8> = json.iter().copied().filter(|byte| *byte != b'>' && !is_blank(*byte)).collect();
    if memmem::find_iter(&squeezed, ESCAPED_SPACE).any(|at| !squeezed[..at].ends_with(b"\\")) {
        return Ok(Joined { json: squeezed, spaces_restored: false });
    }
    if leads().any(|lead| lead == Lead::Partial) {
        return Err(NotAReport::Wrapped);
    }
    // Lines were wrapped either after they got their prefix, or before.
    let has_bare_lines = leads().any(|lead| lead == Lead::Bare);
    let wrapped: Vec<&[u8]> =
        parts.iter().map(|part| if has_bare_lines { part.line.whole } else { part.line.text }).collect();
    if nothing_was_removed(&wrapped, &breaks) {
        return Ok(Joined { json, spaces_restored: false });
    }
    if !each_replaced_a_space(&wrapped, &breaks) {
        return Err(NotAReport::Wrapped);
    }
    json.clear();
    for part in &parts {
        json.extend(part.json.trim_ascii_start());
        json.extend(part.ends_in_string.then_some(b' '));
    }
    Ok(Joined { json, spaces_restored: true })
}

/// The lines up to the object's end, without blanks and quotation marks outside its strings.
fn parts<'a>(lines: impl Iterator<Item = Line<'a>>) -> Result<Vec<JsonLine<'a>>, NotAReport> {
    let (mut parts, mut position) = (Vec::new(), Position::default());
    for line in lines {
        let mut json = Vec::new();
        for &byte in line.text {
            if position.in_string || !(byte == b'>' || is_blank(byte)) {
                position.advance(byte);
                json.push(byte);
            }
            if position.depth == 0 {
                parts.push(JsonLine { line, json, ends_in_string: false });
                return Ok(parts);
            }
        }
        // These breaks cut nothing, and they let an error name its line.
        if !position.in_string && matches!(json.last(), Some(b',' | b'{' | b'[')) {
            json.push(b'\n');
        }
        parts.push(JsonLine { line, json, ends_in_string: position.in_string });
    }
    Err(NotAReport::CutOff)
}

/// Whether each break follows a space that was kept, or cuts the line at the full width, as with `fold`.
fn nothing_was_removed(lines: &[&[u8]], breaks: &[usize]) -> bool {
    let (after_space, cut): (Vec<usize>, Vec<usize>) = breaks.iter().partition(|index| lines[**index].ends_with(b" "));
    let fills_the_width = |length: fn(&[u8]) -> usize| {
        let width = lines.iter().map(|line| length(line)).max();
        cut.iter().all(|index| Some(length(lines[*index])) == width)
    };
    let keeps_spaces = !after_space.is_empty() || lines.iter().any(|line| line.ends_with(b"\": "));
    // Where every line was padded, or a continuation indented, the blanks are not the string's own.
    let adds_spaces =
        after_space.iter().any(|index| lines[*index].ends_with(b"  ") || lines[index + 1].starts_with(b"  "));
    (keeps_spaces || cut.len() >= FULL_LINES_OF_A_CUTTER)
        && !adds_spaces
        && (fills_the_width(<[u8]>::len) || fills_the_width(characters))
}

/// Whether each break stands where a mail program would have removed a space, and cannot have cut a word.
fn each_replaced_a_space(lines: &[&[u8]], breaks: &[usize]) -> bool {
    let words = |line: &[u8]| -> Vec<usize> { line.trim_ascii().split(|byte| *byte == b' ').map(characters).collect() };
    let widest = lines.iter().map(|line| characters(line)).max().unwrap_or_default();
    let width = lines.iter().filter(|line| words(line).len() > 2).map(|line| characters(line)).max().unwrap_or(widest);
    // Only a wrapper that keeps words whole leaves a line far longer than the others.
    let cutting_width = if widest > width + SLACK { widest - 1 } else { width };
    if breaks.iter().all(|index| lines[*index].len() + 1 >= widest) {
        return false;
    }
    breaks.iter().all(|index| {
        let (line, next_word) = (lines[*index], words(lines[index + 1])[0]);
        let last_word = words(line).pop().unwrap_or_default();
        let had_no_room = characters(line) + 1 + next_word + SLACK > width;
        let may_be_cut = characters(line) >= cutting_width && last_word + next_word + SLACK > width;
        let ends_the_string = lines[index + 1].trim_ascii_start().starts_with(b"\"");
        had_no_room && !may_be_cut && !ends_the_string && !matches!(line.last(), Some(b' ' | b'-' | b'/' | b'\\'))
    })
}

fn characters(text: &[u8]) -> usize {
    String::from_utf8_lossy(text).chars().count()
}
