//! Each format, rendered from the saved report, which has every kind of finding and row.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use super::saved::{SCHEMA_1, show};
use super::{finding, raising, run_plugin};
use crate::stage::Machine;

#[test]
fn the_last_line_points_to_a_page_that_exists() {
    let text = Machine::bare().run(&["--only", "driver"]).stdout;
    assert!(text.ends_with("\nFAIL: 1 problem. More: cudnn-doctor explain gpu-not-found\n"), "{text}");
    let machine = raising(json!([finding("disk-full", "fail", "the disk is full")]));
    assert!(run_plugin(&machine, &[]).stdout.ends_with("\nFAIL: 1 problem.\n"));
}

#[test]
fn text() {
    assert_snapshot!(show(SCHEMA_1, &[]).stdout);
}

#[test]
fn verbose_text() {
    assert_snapshot!(show(SCHEMA_1, &["-v"]).stdout);
}

#[test]
fn markdown() {
    let page = show(SCHEMA_1, &["--format", "markdown"]).stdout;
    assert!(!page.contains("alice"), "{page}");
    assert_snapshot!(page.split("```json").next().unwrap());
}

#[test]
fn junit() {
    assert_snapshot!(show(SCHEMA_1, &["--format", "junit"]).stdout);
}

#[test]
fn github() {
    assert_snapshot!(show(SCHEMA_1, &["--format", "github"]).stdout);
}

#[test]
fn only_the_github_format_adds_to_the_job_summary() {
    let mut machine = raising(json!([finding("slow-disk", "warn", "the disk is slow")]));
    machine.write("/summary", "earlier step\n");
    machine.set_paths("GITHUB_STEP_SUMMARY", &["/summary"]);
    run_plugin(&machine, &["--format", "markdown"]);
    assert!(run_plugin(&machine, &["--format", "github", "--strict"]).stdout.contains("\n::error title=slow-disk::"));
    let summary = fs::read_to_string(machine.path("/summary")).unwrap();
    assert!(summary.starts_with("earlier step\n# FAIL: 1 warning under --strict.\n"), "{summary}");
}

#[test]
fn junit_fails_exactly_when_the_check_does() {
    let machine = raising(json!([finding("slow-disk", "warn", "the disk is slow")]));
    machine.script("/opt/broken", "exit 1");
    let counts = |arguments: &[&str]| {
        let xml = run_plugin(&machine, &[arguments, &["--format", "junit"]].concat()).stdout;
        let document = roxmltree::Document::parse(&xml).unwrap();
        ["failure", "error"].map(|tag| document.descendants().filter(|node| node.has_tag_name(tag)).count())
    };
    assert_eq!([counts(&[]), counts(&["--strict"]), counts(&["--plugin", "@/opt/broken"])], [[0, 0], [1, 0], [0, 1]]);
}

#[test]
fn markdown_keeps_a_command_in_one_code_span() {
    let summary = "run `dmesg -T | grep -i nvrm`, (`ls /a b`) or `x`";
    let machine = raising(json!([finding("disk-full", "fail", summary)]));
    let page = run_plugin(&machine, &["--format", "markdown"]).stdout;
    let events = pulldown_cmark::Parser::new_ext(&page, pulldown_cmark::Options::ENABLE_TABLES);
    let spans: Vec<String> = events
        .filter_map(|event| if let pulldown_cmark::Event::Code(code) = event { Some(code.to_string()) } else { None })
        .collect();
    // Once in the table, and once in the finding.
    assert_eq!(spans[spans.len() - 6..], ["dmesg -T | grep -i nvrm", "ls /a b", "x"].repeat(2));
}
