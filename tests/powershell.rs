//! What PowerShell makes of the commands that are written for it. Needs `pwsh` on `PATH`.

#![cfg(unix)]
#![allow(clippy::disallowed_methods, reason = "tests stage their own files")]

use std::io::Write;
use std::process::Command;

use cudnn_doctor::in_memory::{Shell, powershell_in_ascii};
use machine::Hive;
use model::plan::Change;

const WORDS: &[&str] =
    &[r"C:\Program Files (x86)\[9] & co", r"C:\it's $x `n 100%", "C:\\Žofie’s “陈”\u{202e}", "-a.b", "cudnn>=9,<10"];

/// Stands in for the registry: the saved value is `$saved`, and a new one is printed with its type.
const REGISTRY: &str = r"
function Get-Item { New-Object psobject | Add-Member ScriptMethod GetValue { $saved } -PassThru }
function Set-ItemProperty($key, $name, $value, $Type) { $Type + ' ' + $value }";

fn printed(lines: &[String]) -> Vec<String> {
    let mut script = tempfile::Builder::new().suffix(".ps1").tempfile().unwrap();
    writeln!(script, "{}", lines.join("\n")).unwrap();
    let mut pwsh = Command::new("pwsh");
    pwsh.args(["-NoProfile", "-File"]).arg(script.path()).env("TOOLS", r"C:\tools");
    let done = pwsh.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("LC_ALL", "C.UTF-8")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stderr), "");
    String::from_utf8(done.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs pwsh"]
fn arguments_and_values_arrive_unchanged() {
    let shell = Shell::PowerShell;
    let print = |word: &&str| shell.command(&["printf".into(), r"%s\n".into(), word.into()]);
    assert_eq!(printed(&WORDS.iter().map(print).collect::<Vec<_>>()), WORDS);
    let assign = |word: &&str| format!("{}; printenv P", shell.assign("P", Some(word.as_ref())));
    assert_eq!(printed(&WORDS.iter().map(assign).collect::<Vec<_>>()), WORDS);
    let piped: Vec<String> = WORDS.iter().map(|word| powershell_in_ascii(&assign(word))).collect();
    assert!(piped.concat().is_ascii());
    assert_eq!(printed(&piped), WORDS);
}

#[test]
#[ignore = "needs pwsh"]
fn an_edit_changes_one_entry_of_this_windows_value() {
    for word in WORDS {
        let old = format!(r"C:\a;{word};C:\b");
        let edited = |change: Change| {
            let edit = Shell::PowerShell.edit(&change, old.as_ref()).map(|lines| lines.concat());
            Some(format!("{}; {}; printenv P", Shell::PowerShell.assign("P", Some(old.as_ref())), edit?))
        };
        let changes =
            [Change::Remove("P", word.into()), Change::Prepend("P", word.into()), Change::Append("P", word.into())];
        if let Some(lines) = changes.into_iter().map(edited).collect::<Option<Vec<_>>>() {
            assert_eq!(printed(&lines), [r"C:\a;C:\b".to_owned(), format!("{word};{old}"), format!("{old};{word}")]);
        } else {
            assert!(word.contains(['%', '=', '\u{202e}']), "{word} needs no whole assignment");
        }
    }
}

#[test]
#[ignore = "needs pwsh"]
fn a_lasting_change_keeps_every_other_entry_as_it_is_saved() {
    let mut cases = vec![
        (r"%TOOLS%\a;C:\B\;C:\c;", Change::Prepend("PATH", r"C:\b".into()), r"C:\b;%TOOLS%\a;C:\c".to_owned()),
        (r"%TOOLS%\a;C:\b", Change::Remove("PATH", r"C:\tools\a".into()), r"C:\b".to_owned()),
        ("", Change::Append("PATH", r"C:\b".into()), r"C:\b".to_owned()),
    ];
    cases.extend(WORDS.iter().map(|word| (r"C:\a", Change::Append("PATH", word.into()), format!(r"C:\a;{word}"))));
    let keep = |(saved, change, _): &(&str, Change, String)| {
        format!("$saved = '{saved}'; {}", Shell::PowerShell.keep(change, Hive::User).unwrap())
    };
    let lines: Vec<String> = [REGISTRY.to_owned()].into_iter().chain(cases.iter().map(keep)).collect();
    assert_eq!(printed(&lines), cases.iter().map(|(.., value)| format!("ExpandString {value}")).collect::<Vec<_>>());
}
