//! Undoes the quoting that splits a name, as in `'/home/o'\''brien'`, so that the whole name is found.

use std::ops::Range;

/// How the shells, Python and URLs write the characters that names hold.
const ESCAPES: &[(&str, &str)] = &[
    (r"'\''", "'"),
    (r#"'"'"'"#, "'"),
    ("' + [char]39 + '", "'"),
    ("' + [char]8217 + '", "\u{2019}"),
    (r"\\", r"\"),
    (r"\'", "'"),
    (r"\ ", " "),
    ("%20", " "),
    ("`$", "$"),
    ("^&", "&"),
    ("^(", "("),
    ("^)", ")"),
];

pub struct Unescaped {
    pub text: String,
    /// Where each escape ends: here, and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    pub fn new(original: &str) -> Self {
        let (mut text, mut ends, mut rest) = (String::new(), Vec::new(), original);
        while let Some(at) = rest.find(['\'', '\\', '%', '`', '^']) {
            let escape = ESCAPES.iter().find(|(escape, _)| rest[at..].starts_with(escape));
            let (written, meant) = escape.copied().unwrap_or((&rest[at..=at], &rest[at..=at]));
            text.extend([&rest[..at], meant]);
            rest = &rest[at + written.len()..];
            ends.push((text.len(), original.len() - rest.len()));
        }
        Self { text: text + rest, ends }
    }

    /// The same stretch of the original. It holds each escape whole or not at all.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let earlier = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
            earlier.last().map_or(at, |(end, original_end)| original_end + at - end)
        };
        place(range.start)..place(range.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_leads_back_to_how_it_was_written() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..200 {
            let parts: Vec<_> = (0..6).flat_map(|_| [*random.choice(ESCAPES).unwrap(), ("é", "é")]).collect();
            let (written, meant): (String, String) = parts.iter().copied().unzip();
            let unescaped = Unescaped::new(&written);
            assert_eq!(unescaped.text, meant);
            for ((at, character), (part, _)) in meant.char_indices().zip(parts) {
                assert_eq!(&written[unescaped.original(at..at + character.len_utf8())], part);
            }
        }
    }
}
