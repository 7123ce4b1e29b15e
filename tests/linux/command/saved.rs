//! `show`: saved reports as they come back from tickets, mail and Windows.

use std::fs::File;

use cudnn_doctor::in_memory::{self, parse_saved_report};
use cudnn_doctor::probes::Registry;

use super::assert_refused;
use crate::stage::{Answer, DOCTOR, Machine};

/// A made-up machine in the format of schema 1. Every later release must open it, so it is never regenerated.
pub const SCHEMA_1: &str = include_str!("../../fixtures/schema-1.json");

pub fn show(content: impl AsRef<[u8]>, arguments: &[&str]) -> Answer {
    let machine = Machine::bare();
    machine.write("/saved", content);
    machine.run(&[&["show", "@/saved"], arguments].concat())
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_saved_report_opens_however_it_was_pasted_or_saved() {
    for saved in [SCHEMA_1.to_owned(), show(SCHEMA_1, &["--format", "markdown"]).stdout] {
        let expected = show(&saved, &["--format", "json"]).report();
        assert_eq!(expected.findings[0].code, "cudnn-shadowed");
        let crlf = saved.replace('\n', "\r\n");
        let quoted: String = saved.lines().map(|line| format!("> {}\n", line.replace("  ", "\u{a0} "))).collect();
        let variants = [
            format!("It fails with {{\"batch\": 8}} and {{x}}:\n\n{saved}\nAny idea? }}").into_bytes(),
            format!("\u{feff}{crlf}").into_bytes(),
            utf16(&crlf, u16::to_le_bytes),
            utf16(&saved, u16::to_be_bytes),
            [b"Gr\xfc\xdfe\n", saved.as_bytes()].concat(),
            format!("{saved}\nYou wrote:\n{quoted}").into_bytes(),
            saved.replace('\n', "\n  \n").into_bytes(),
            quoted.into_bytes(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(show(variant, &["--format", "json"]).report(), expected, "variant {index}");
        }
    }
}

#[test]
fn it_comes_from_standard_input_too_and_unknown_fields_are_passed_over() {
    let machine = Machine::bare();
    machine.write("/saved", SCHEMA_1.replacen('{', r#"{"added_later": 1,"#, 1));
    let answer =
        machine.answer(machine.command(DOCTOR).args(["show", "-"]).stdin(File::open(machine.path("/saved")).unwrap()));
    assert_eq!((answer.status, answer.stdout), (0, show(SCHEMA_1, &[]).stdout));
}

#[test]
fn what_cannot_be_shown_is_refused_with_the_reason() {
    assert_refused(&show(r#"{"schema": 2, "shape": "new"}"#, &[]), "schema 2");
    assert_refused(&show(&SCHEMA_1[..900], &[]), "cut off");
    assert_refused(&show(format!("```\n{}\n```\nThanks", &SCHEMA_1[..900]), &[]), "cut off");
    assert_refused(&show(SCHEMA_1.replace("\"verdict\"", "\"v\""), &[]), "missing field `verdict`");
    assert_refused(&show(SCHEMA_1.replacen('1', r#""1""#, 1), &[]), "expected u32 at line 2 ");
    assert_refused(&show(SCHEMA_1.to_owned() + &" ".repeat(16 << 20), &[]), "16 MiB");
    assert_refused(&show(SCHEMA_1.to_owned() + &SCHEMA_1.replace("9.1.0", "9.2.0"), &[]), "more than one report");
    assert_refused(&show("", &[]), "holds no report");
    assert_refused(&show(r#"{"name": "package"}"#, &[]), "holds no report");
    assert_refused(&Machine::bare().run(&["show", "@/gone.md"]), "/gone.md: No such file");
    let ticket = show(SCHEMA_1, &["--format", "markdown"]).stdout;
    assert_refused(&show(&ticket[..400], &[]), "cut off");
}

#[test]
fn a_cut_report_is_never_read_and_a_mangled_one_never_panics() {
    let (mut random, whole) = (fastrand::Rng::with_seed(5), SCHEMA_1.trim_end().as_bytes());
    for _ in 0..300 {
        assert!(parse_saved_report(&whole[..random.usize(..whole.len())]).is_err());
        let mut mangled = whole.to_vec();
        mangled[random.usize(..whole.len())] = *random.choice(b"{}[]\",\\\xff\0>1").unwrap();
        assert!(parse_saved_report(&mangled).map_or(true, |report| report.schema == 1));
    }
}

#[test]
fn a_name_of_any_length_is_shown_and_compared() {
    let (registry, usual) = (Registry::standard(), parse_saved_report(SCHEMA_1.as_bytes()).unwrap());
    let (mut odd, name) = (usual.clone(), "n".repeat(70_000));
    (odd.label, odd.probes[1].name) = (Some(name.clone()), name.clone());
    assert!(in_memory::show(&registry, &odd).iter().all(|page| page.contains(&name)));
    assert!(in_memory::compare(&registry, &[&usual, &odd]).contains(&name));
}
