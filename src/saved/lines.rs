//! Finds where a report begins in a text, and gives its lines without their prefix.

use super::prefix::{Prefix, is_blank, skip_blanks};

/// A report's first key: as written, and when a tool has sorted the keys.
const FIRST_KEYS: [&[u8]; 2] = [b"\"schema\"", b"\"cudnn\""];
/// How many lines of other tasks can stand between the opening brace and the first key.
const LOOK_BACK: usize = 200;
const LONGEST_PREFIX: usize = 512;

/// A place where a report may begin.
pub struct Start<'a> {
    /// From the line with the opening brace to the end of the text.
    lines: &'a [&'a [u8]],
    brace: usize,
    prefix: Prefix<'a>,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// As it was received.
    pub whole: &'a [u8],
    /// Without the prefix.
    pub text: &'a [u8],
    pub lead: Lead,
}

/// How a line begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    Prefixed,
    /// Without the prefix, as when lines were wrapped after they got it.
    Bare,
    /// With only a part of the prefix, so that it is unclear where the text starts.
    Partial,
}

/// An object at the text's own start, and each one that begins with a report's first key.
pub fn starts<'a>(lines: &'a [&'a [u8]]) -> impl Iterator<Item = Start<'a>> {
    let first = lines.first().and_then(|line| {
        let brace = line.iter().position(|byte| *byte != b'>' && !is_blank(*byte))?;
        let next = if skip_blanks(&line[brace + 1..]).is_empty() { lines.get(1)? } else { &line[brace + 1..] };
        let has_key = next.iter().find(|byte| **byte != b'>' && !is_blank(**byte)) == Some(&b'"');
        (line[brace] == b'{' && has_key).then(|| Start { lines, brace, prefix: Prefix::new(&line[..brace]) })
    });
    let keys = lines.iter().enumerate().flat_map(|(index, line)| {
        let is_first_key = |at: &usize| {
            let mut after_key = FIRST_KEYS.iter().filter_map(|key| line[*at..].strip_prefix(*key));
            after_key.any(|rest| skip_blanks(rest).starts_with(b":"))
        };
        memchr::memchr_iter(b'"', line).filter(is_first_key).map(move |at| (index, at))
    });
    keys.filter_map(|(index, at)| start_before_key(lines, index, at)).chain(first)
}

fn start_before_key<'a>(lines: &'a [&'a [u8]], index: usize, key: usize) -> Option<Start<'a>> {
    let before = &lines[index][..key];
    if let Some(brace) = final_brace(before) {
        let prefix = Prefix::new(if brace > LONGEST_PREFIX { &[] } else { &before[..brace] });
        return Some(Start { lines: &lines[index..], brace, prefix });
    }
    if key > LONGEST_PREFIX {
        return None;
    }
    let prefix = Prefix::new(before);
    let earlier = || (index.saturating_sub(LOOK_BACK)..index).rev();
    let opening = earlier()
        .find(|at| prefix.strip(lines[*at]).is_some_and(|rest| !skip_blanks(rest).is_empty()))
        .or(earlier().next())?;
    Some(Start { lines: &lines[opening..], brace: final_brace(lines[opening])?, prefix })
}

fn final_brace(text: &[u8]) -> Option<usize> {
    text.iter().rposition(|byte| *byte != b'>' && !is_blank(*byte)).filter(|at| text[*at] == b'{')
}

impl<'a> Start<'a> {
    /// The lines with the prefix, where other tasks or containers wrote between them. They end early at any sign
    /// that lines were wrapped after they got the prefix, since a line that is left out could then be the report's.
    pub fn own_lines(&self) -> impl Iterator<Item = Line<'a>> {
        let is_whole = |line: &Line<'_>| match line.lead {
            Lead::Prefixed => !line.text.trim_ascii().is_empty(),
            Lead::Bare | Lead::Partial => !skip_blanks(line.text).starts_with(b"\""),
        };
        self.all_lines().take_while(is_whole).filter(|line| line.lead == Lead::Prefixed)
    }

    /// Every line. One without the prefix is taken for the rest of a wrapped line.
    pub fn all_lines(&self) -> impl Iterator<Item = Line<'a>> {
        let prefix = &self.prefix;
        let opening = Line { whole: self.lines[0], text: &self.lines[0][self.brace..], lead: Lead::Prefixed };
        // The blanks before the brace belong to the prefix. Any more may be a wrapped string's own.
        let padding = self.lines[0][..self.brace].iter().rev().take_while(|byte| is_blank(**byte)).count();
        let line = move |whole: &&'a [u8]| match prefix.strip(whole) {
            Some(rest) => {
                let blanks = rest.iter().take(padding).take_while(|byte| byte.is_ascii_whitespace()).count();
                Line { whole, text: &rest[blanks..], lead: Lead::Prefixed }
            }
            None if prefix.begins(whole) => Line { whole, text: whole, lead: Lead::Partial },
            None => Line { whole, text: whole, lead: Lead::Bare },
        };
        [opening].into_iter().chain(self.lines[1..].iter().map(line))
    }
}
