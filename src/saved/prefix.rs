//! What mail, CI, `srun -l` or Docker puts before each line.

/// A prefix, learnt from one line. Only its times may differ on other lines: `0:` and `1:` are different tasks.
pub struct Prefix<'a> {
    words: Vec<&'a [u8]>,
}

impl<'a> Prefix<'a> {
    pub fn new(sample: &'a [u8]) -> Self {
        let words = sample.split(|byte| is_blank(*byte)).filter(|word| !word.is_empty()).collect();
        Self { words }
    }

    /// Whether the line begins as the prefix does. Quotation marks count at any depth.
    pub fn begins(&self, line: &[u8]) -> bool {
        match self.words.first() {
            Some([b'>', ..]) => line.starts_with(b">"),
            Some(word) => strip_word(skip_blanks(line), word).is_some(),
            None => false,
        }
    }

    /// The rest of the line, from the blank after the prefix on. `None` if the line does not have the prefix.
    pub fn strip<'l>(&self, line: &'l [u8]) -> Option<&'l [u8]> {
        self.words.iter().try_fold(line, |rest, word| strip_word(skip_blanks(rest), word))
    }
}

fn strip_word<'l>(line: &'l [u8], word: &[u8]) -> Option<&'l [u8]> {
    let numbers_differ = is_time(word);
    let mut runs = word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.try_fold(line, |rest, run| {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match run[0].is_ascii_digit() {
            true if digits > 0 && (numbers_differ || rest[..digits] == *run) => Some(&rest[digits..]),
            true => None,
            false => rest.strip_prefix(run),
        }
    })
}

/// Such as `0.412`, `[10:00:00]` or `2027-01-02T10:00:00.1234567Z`.
fn is_time(word: &[u8]) -> bool {
    let joins_numbers =
        |three: &[u8]| three[0].is_ascii_digit() && b":.-/".contains(&three[1]) && three[2].is_ascii_digit();
    word.windows(3).any(joins_numbers) && word.iter().all(|byte| !byte.is_ascii_alphabetic() || b"TZs".contains(byte))
}

/// White space, or a byte of the no-break space with which a web page indents.
pub fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || "\u{a0}".as_bytes().contains(&byte)
}

pub fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_blank(**byte)).count()..]
}
