//! Reports that mail has wrapped, or that have a prefix on each line.

use cudnn_doctor::in_memory::parse_saved_report;
use model::report::Report;

use super::assert_refused;
use super::saved::{SCHEMA_1, show};

/// Written by release 0.1.0, whose strings hold plain spaces. It is never regenerated.
const OLD_TICKET: &str = include_str!("../../fixtures/ticket-0.1.0.md");

const PREFIXES: [fn(usize) -> String; 8] = [
    |_| String::new(),
    |_| "> ".to_owned(),
    |_| ">> ".to_owned(),
    |line| format!("2027-01-02T10:{:02}:{:02}.1234567Z ", line / 60, line % 60),
    |_| " 3: ".to_owned(),
    |line| format!("#8 {}.412 ", line / 20),
    |_| "\x1b[36mtrain-1  |\x1b[0m ".to_owned(),
    |_| "[pod/train-5d9c7/main] ".to_owned(),
];

/// As `fold` and terminals do.
pub fn cut_at(line: &str, width: usize) -> Vec<String> {
    line.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect()
}

/// As mail does: a line break takes the place of a space, and long words stay whole.
pub fn wrapped_at(line: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(line, options).into_iter().map(Into::into).collect()
}

/// As `fold -s` does: the space stays at the end of the line, and long words are cut.
fn folded_at(mut line: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some((end, _)) = line.char_indices().nth(width) {
        let (first, rest) = line.split_at(line[..end].rfind(' ').map_or(end, |space| space + 1));
        lines.push(first.to_owned());
        line = rest;
    }
    [lines, vec![line.to_owned()]].concat()
}

fn wrap(text: &str, wrapper: fn(&str, usize) -> Vec<String>, width: usize) -> String {
    text.lines().flat_map(|line| wrapper(line, width)).map(|line| line + "\n").collect()
}

fn prefixed(text: &str, prefix: impl Fn(usize) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| format!("{}{line}\n", prefix(number))).collect()
}

fn opened(text: &str) -> Result<Report, String> {
    parse_saved_report(text.as_bytes()).map_err(|refusal| refusal.to_string())
}

#[test]
fn a_ticket_opens_exactly_with_any_prefix_and_any_wrapping() {
    let awkward = OLD_TICKET.replace("\"label\": null", r#""label": "two  spaces, é > 𝄞 = \"a\\ b""#);
    let ticket = show(&awkward, &["--format", "markdown"]).stdout;
    let (expected, mut random) = (opened(&awkward), fastrand::Rng::with_seed(13));
    assert_eq!(expected.as_ref().unwrap().label.as_deref(), Some(r#"two  spaces, é > 𝄞 = "a\ b"#));
    for prefix in PREFIXES {
        assert_eq!(opened(&prefixed(&ticket, prefix)), expected);
        for wrapper in [cut_at, wrapped_at, folded_at] {
            let width = random.usize(60..100);
            let prefix_first = wrap(&prefixed(&ticket, prefix), wrapper, width);
            assert_eq!(opened(&prefix_first), expected, "{prefix_first}");
            assert_eq!(opened(&prefixed(&wrap(&ticket, wrapper, width), prefix)), expected, "{}", prefix(0));
        }
    }
}

#[test]
fn an_old_ticket_and_json_open_exactly_with_any_prefix_and_the_usual_wrapping() {
    assert_eq!(opened(OLD_TICKET).unwrap().findings[0].code, "cudnn-shadowed");
    for prefix in PREFIXES {
        for saved in [OLD_TICKET, SCHEMA_1] {
            assert_eq!(opened(&prefixed(saved, prefix)), opened(saved));
            assert_eq!(opened(&prefixed(&wrap(saved, folded_at, 76), prefix)), opened(saved));
        }
        for wrapper in [cut_at, wrapped_at] {
            assert_eq!(opened(&prefixed(&wrap(OLD_TICKET, wrapper, 72), prefix)), opened(OLD_TICKET));
        }
    }
    let answer = show(wrap(OLD_TICKET, wrapped_at, 72), &[]);
    assert!(answer.stderr.contains("each line break was read as one space"), "{}", answer.stderr);
}

#[test]
fn at_any_width_an_old_ticket_opens_exactly_or_not_at_all() {
    let mut random = fastrand::Rng::with_seed(14);
    for saved in [OLD_TICKET, SCHEMA_1].repeat(100) {
        let wrapper = random.choice([cut_at, wrapped_at, folded_at]).unwrap();
        let wrapped = wrap(&prefixed(saved, random.choice(PREFIXES).unwrap()), wrapper, random.usize(50..130));
        let sent = prefixed(&wrapped, random.choice(PREFIXES).unwrap());
        if let Ok(report) = opened(&sent) {
            assert!(Ok(report) == opened(saved), "{sent}");
        }
    }
    assert_refused(&show(wrap(&wrap(OLD_TICKET, cut_at, 76), cut_at, 70), &[]), "cannot be undone exactly");
}

#[test]
fn the_lines_of_other_tasks_are_left_out() {
    let own = prefixed(SCHEMA_1, |_| "0: ".to_owned());
    let among = |others: &str| -> String {
        own.lines().zip(others.lines().cycle()).map(|(own, other)| format!("{own}\n{other}\n")).collect()
    };
    assert_eq!(opened(&among("1: step 5, loss 0.3\nsrun: job 7 queued")), opened(SCHEMA_1));
    assert_eq!(opened(&among(&prefixed(SCHEMA_1, |_| "1: ".to_owned()))), opened(SCHEMA_1));
    let different = prefixed(&SCHEMA_1.replace("9.1.0", "9.2.0"), |_| "1: ".to_owned());
    assert_refused(&show(among(&different), &[]), "more than one report");
}
