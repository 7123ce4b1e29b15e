//! `compare`, on machines that differ in their driver.

use serde_json::{Value, json};

use super::assert_refused;
use super::saved::SCHEMA_1;
use crate::stage::{
    Machine,
    driver::{Card, H100},
};

/// Checks a fresh node, and saves its report in `store`.
fn save_node(store: &Machine, file: &str, driver: Option<(&str, Card)>, arguments: &[&str]) {
    let node = Machine::bare();
    driver.iter().for_each(|(release, card)| node.driver(release, &[*card]));
    store.write(file, node.check(&[&["--only", "system,driver"], arguments].concat()).stdout);
}

#[test]
fn nodes_are_grouped_and_the_odd_ones_named() {
    let store = Machine::bare();
    save_node(&store, "/reports/1.json", Some(("550.54.15", H100)), &["--label", "old-one"]);
    save_node(&store, "/reports/2.json", Some(("570.133.07", H100)), &[]);
    // Free memory comes and goes, and is no difference.
    save_node(&store, "/reports/3.json", Some(("570.133.07", Card { free_mib: 60_000, ..H100 })), &[]);
    save_node(&store, "/reports/4.json", None, &[]);
    let answer = store.run(&["compare", "--format", "json", "@/reports"]);
    let groups = serde_json::from_str::<Value>(&answer.stdout).unwrap()["groups"].take();
    let machines: Vec<&Value> = groups.as_array().unwrap().iter().map(|group| &group["machines"]).collect();
    assert_eq!((answer.status, json!(machines)), (1, json!([["2.json", "3.json"], ["old-one"], ["4.json"]])));
    assert!(groups[1]["differences"].to_string().contains("550.54.15"), "{groups}");
    assert_eq!(groups[2]["differences"][0], json!({ "aspect": "verdict", "usual": "PASS", "here": "FAIL" }));
    let text = store.run(&["compare", "@/reports"]).stdout;
    assert!(text.contains("1 machine: FAIL with gpu-not-found\n  4.json\n"), "{text}");
}

#[test]
fn two_reports_differ_most_relevant_first() {
    let store = Machine::bare();
    let mut mine: Value =
        serde_json::from_str(&SCHEMA_1.replace("alice", "bob").replace("6.1.0-30", "6.8.0-1")).unwrap();
    mine["findings"].as_array_mut().unwrap().remove(0);
    mine["cudnn"][0] = json!({ "target": "torch", "version": "9.10.2", "cuda": "12.9", "path": "/home/bob/venv/lib", "loaded": true, "files": [] });
    (mine["verdict"], mine["label"], mine["variables"]["LD_LIBRARY_PATH"]) =
        (json!("pass"), json!("mine"), json!("/opt/mpi/lib"));
    store.write("/mine.json", mine.to_string());
    store.write("/theirs.json", SCHEMA_1);
    insta::assert_snapshot!(store.run(&["compare", "@/mine.json", "@/theirs.json"]).stdout);
}

#[test]
fn a_ticket_is_like_the_json_that_it_was_made_from() {
    let store = Machine::bare();
    store.write("/a.json", SCHEMA_1);
    store.run(&["show", "@/a.json", "--format", "markdown", "-o", "@/b.md"]);
    let answer = store.run(&["compare", "@/a.json", "@/b.md"]);
    assert!(
        answer.status == 0 && answer.stdout.starts_with("2 machines are alike: FAIL with cudnn-shadowed"),
        "{}",
        answer.stdout
    );
}

#[test]
fn an_unreadable_report_is_named_and_the_rest_are_compared() {
    let store = Machine::bare();
    for (file, content) in [("/r/a.json", SCHEMA_1), ("/r/b.json", ""), ("/r/c.json", SCHEMA_1)] {
        store.write(file, content);
    }
    let answer = store.run(&["compare", "@/r"]);
    assert!(
        answer.stdout.contains("2 machines are alike") && answer.stdout.contains("from /r/b.json"),
        "{}",
        answer.stdout
    );
    assert_eq!(answer.status, 2);
    assert_refused(&store.run(&["compare", "@/r/a.json"]), "two reports or more");
}

#[test]
fn everything_in_a_folder_is_read_or_named() {
    let store = Machine::bare();
    for file in ["/reports/1.json", "/reports/2.txt", "/reports/3", "/reports/old/4.json"] {
        store.write(file, SCHEMA_1);
    }
    store.write("/reports/1.log", "srun: job 7 queued");
    assert!(std::process::Command::new("mkfifo").arg(store.path("/reports/5.json")).status().unwrap().success());
    let answer = store.run(&["compare", "@/reports"]);
    assert!(answer.status == 0 && answer.stdout.contains("3 machines are alike"), "{}", answer.stdout);
    assert!(answer.stderr.ends_with(": /reports/1.log, /reports/5.json and /reports/old\n"), "{}", answer.stderr);
    store.write("/reports/6.out", &SCHEMA_1[..900]);
    let answer = store.run(&["compare", "@/reports"]);
    assert!(answer.status == 2 && answer.stdout.contains("from /reports/6.out"), "{}", answer.stdout);
}

#[test]
fn every_fact_of_a_plugin_counts() {
    let store = Machine::bare();
    let pairs = [
        (json!({ "pcie_bus_width": 4 }), json!({ "pcie_bus_width": 16 }), ["storage.pcie_bus_width", "4", "16"]),
        (
            json!({ "disks": [{ "slot": 1 }] }),
            json!({ "disks": [{ "slot": "1" }] }),
            ["storage.disks[0].slot", "1", "\"1\""],
        ),
        (json!({ "used": [] }), json!({ "used": null }), ["storage.used", "[]", "null"]),
        (json!({ "has_serial": true }), json!({ "has_serial": false }), ["storage.has_serial", "true", "false"]),
    ];
    for (first, second, [aspect, usual, here]) in pairs {
        for (file, facts) in [("/r/a.json", first), ("/r/b.json", second)] {
            let mut report: Value = serde_json::from_str(SCHEMA_1).unwrap();
            report["probes"][7]["facts"] = facts;
            store.write(file, report.to_string());
        }
        let comparison: Value =
            serde_json::from_str(&store.run(&["compare", "--format", "json", "@/r"]).stdout).unwrap();
        assert_eq!(comparison["groups"][1]["differences"], json!([{ "aspect": aspect, "usual": usual, "here": here }]));
    }
}
