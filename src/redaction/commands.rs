//! Hides a name in a command by having the shell look it up, so that the command still works.

use super::{Private, Span, splice};
use crate::shell::Shell;

pub fn rewrite(command: &str, spans: &[Span], shell: Shell) -> String {
    match shell {
        Shell::Posix | Shell::Fish => {
            let quoted = single_quoted(command, shell);
            splice(command, spans, |at, private| match expression(private, shell) {
                Some(expression) if quoted[at] => format!("'{expression}'"),
                expression => expression.unwrap_or(private.placeholder()).to_owned(),
            })
        }
        Shell::PowerShell | Shell::Cmd => rewrite_for_windows(command, spans, shell),
    }
}

/// Whether the shell's expression gives exactly this host name, in this command.
pub fn can_look_up_host(command: &str, name: &str, shell: Shell) -> bool {
    // Windows's shells know only the first 15 characters of the name, and nothing after a dot.
    let is_short = name.len() <= 15 && !name.contains('.');
    match shell {
        Shell::Posix | Shell::Fish => true,
        Shell::PowerShell => is_short && !command.contains('\''),
        Shell::Cmd => is_short && !command.contains('^'),
    }
}

fn expression(private: Private, shell: Shell) -> Option<&'static str> {
    Some(match (private, shell) {
        (Private::Host, Shell::Posix) => "\"$(uname -n)\"",
        (Private::Host, Shell::Fish) => "(uname -n)",
        (Private::ShortHost, Shell::Posix) => "\"$(uname -n | cut -d. -f1)\"",
        (Private::ShortHost, Shell::Fish) => "(uname -n | cut -d. -f1)",
        (Private::Host | Private::ShortHost, Shell::PowerShell) => "$([Environment]::MachineName)",
        (Private::Host | Private::ShortHost, Shell::Cmd) => "%COMPUTERNAME%",
        (Private::Home, Shell::Posix | Shell::Fish) => "\"$HOME\"",
        (Private::Home, Shell::PowerShell) => "${HOME}",
        (Private::Home, Shell::Cmd) => "%USERPROFILE%",
        (Private::User, Shell::Posix) => "\"$(id -un)\"",
        (Private::User, Shell::Fish) => "(id -un)",
        (Private::User, Shell::PowerShell) => "$([Environment]::UserName)",
        (Private::User, Shell::Cmd) => "%USERNAME%",
        (Private::RunnerCommand, Shell::Posix | Shell::Fish) => "\"[\"",
        (Private::RunnerCommand, Shell::PowerShell) => "`[",
        (Private::RunnerCommand, Shell::Cmd) => "\"\"[",
        (Private::HostLike | Private::OtherUser | Private::Secret, _) => return None,
    })
}

/// For each byte, whether it stands between single quotes.
fn single_quoted(command: &str, shell: Shell) -> Vec<bool> {
    let (mut inside, mut escaped) = (false, false);
    let step = |byte| {
        inside ^= byte == b'\'' && !escaped;
        escaped = byte == b'\\' && !escaped && (!inside || shell == Shell::Fish);
        inside
    };
    command.bytes().map(step).collect()
}

/// These shells expand within double quotes, so a word that was plain needs a pair.
fn rewrite_for_windows(command: &str, spans: &[Span], shell: Shell) -> String {
    let (mut inside, mut start, mut later) = (false, 0, spans);
    let mut ends_word = |(at, character): (usize, char)| {
        inside ^= character == '"' && !command[..at].ends_with('`');
        (character == ' ' && !inside).then_some(at)
    };
    let mut rewritten = String::new();
    for end in command.char_indices().filter_map(&mut ends_word).chain([command.len()]) {
        // A name with a space in it, outside quotes, joins two words.
        if later.iter().take_while(|(range, _)| range.start <= end).any(|(range, _)| range.end > end) {
            continue;
        }
        let (own, rest) = later.split_at(later.partition_point(|(range, _)| range.start < end));
        let own: Vec<Span> =
            own.iter().map(|(range, private)| (range.start - start..range.end - start, *private)).collect();
        let word = &command[start..end];
        let new =
            splice(word, &own, |_, private| expression(private, shell).unwrap_or(private.placeholder()).to_owned());
        rewritten += &match (own.is_empty() || word.contains('"'), shell, start) {
            (true, ..) => new,
            (false, Shell::PowerShell, 0) => format!("& \"{new}\""),
            (false, ..) => format!("\"{new}\""),
        };
        rewritten += if end < command.len() { " " } else { "" };
        (start, later) = (end + 1, rest);
    }
    rewritten
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_home(command: &str, home: &str, shell: Shell) -> String {
        let spans: Vec<Span> =
            command.match_indices(home).map(|(at, _)| (at..at + home.len(), Private::Home)).collect();
        rewrite(command, &spans, shell)
    }

    #[test]
    fn each_shell_gets_an_expression_that_it_expands_in_that_place() {
        assert_eq!(without_home(r"x /h/a 'it'\''s:/h/a'", "/h/a", Shell::Posix), r#"x "$HOME" 'it'\''s:'"$HOME"''"#);
        assert_eq!(without_home(r"x 'it\'s:/h/a/b'", "/h/a", Shell::Fish), r#"x 'it\'s:'"$HOME"'/b'"#);
        let windows = r#"C:\U\a\python.exe -m "C:\U\a\b c""#;
        assert_eq!(without_home(windows, r"C:\U\a", Shell::PowerShell), r#"& "${HOME}\python.exe" -m "${HOME}\b c""#);
        assert_eq!(
            without_home(windows, r"C:\U\a", Shell::Cmd),
            r#""%USERPROFILE%\python.exe" -m "%USERPROFILE%\b c""#
        );
    }
}
