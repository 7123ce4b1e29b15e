//! Finds whose home folder a path leads into: the `ann` of `/home/ann`, `/home/CORP/ann` and `C:\Users\ann`.

use std::ops::Range;

use super::names::is_generic;

const SEPARATORS: [char; 2] = ['/', '\\'];
/// Folders under `/home` that hold home folders.
const GROUPS: &[&str] = &["ad", "corp", "domain", "faculty", "local", "people", "staff", "students", "users"];
const MOST_WORDS: usize = 5;

pub struct HomeOwner {
    /// The name, with the folders of its domain or group before it.
    pub folders: Range<usize>,
    pub name: Range<usize>,
}

/// `own_group` is a folder that is known to hold home folders. `is_ordinary` tells a sentence's words from a name's.
pub fn owners(text: &str, own_group: Option<&str>, is_ordinary: &dyn Fn(&str) -> bool) -> Vec<HomeOwner> {
    let name_at = |start: usize| start..start + name_length(&text[start..], is_ordinary);
    let mut owners = Vec::new();
    for (at, _) in text.match_indices(SEPARATORS) {
        let Some((parent, inside)) = text[at + 1..].split_once(SEPARATORS) else { break };
        let is_top = !text[..at].ends_with(char::is_alphanumeric);
        let Some(levels) = levels_of_groups(parent, inside, is_top) else { continue };
        let start = at + parent.len() + 2;
        let mut name = name_at(start);

        for _ in 0..levels {
            let (folder, rest) = (&text[name.clone()], &text[name.end..]);
            let is_account = text[at..].starts_with('/') && rest.starts_with('\\');
            if !(is_account || (rest.starts_with(SEPARATORS) && (own_group == Some(folder) || is_group(folder)))) {
                break;
            }
            let inner = name_at(name.end + 1);
            if is_generic(&text[inner.clone()]) || text[inner.clone()].starts_with('.') {
                break;
            }
            name = inner;
        }
        if !name.is_empty() {
            owners.push(HomeOwner { folders: start..name.end, name });
        }
    }
    owners
}

/// How many groups can lie between a folder and the users' own, as in `/home/local/CORP/ann`. `None` if it holds none.
fn levels_of_groups(folder: &str, inside: &str, is_top: bool) -> Option<usize> {
    match &*folder.trim_end_matches(|character: char| character.is_ascii_digit()).to_ascii_lowercase() {
        "home" | "homes" => Some(2),
        "users" | "documents and settings" => Some(0),
        // Desktops mount a user's disks in `/media/NAME` or `/run/media/NAME`.
        "media" => Some(0),
        "u" if is_top => Some(0),
        // AFS sorts homes by their initial.
        "user" if inside.find('/') == Some(1) => Some(1),
        _ => None,
    }
}

/// Whether it is a domain such as `CORP` or `corp.example.com`, an initial, a number, or a usual name for a group.
fn is_group(folder: &str) -> bool {
    let is_upper_case = !folder.is_empty() && folder.is_ascii() && !folder.contains(char::is_lowercase);
    let is_domain = !folder.contains('@') && folder.rsplit_once('.').is_some_and(|(_, end)| is_domain_ending(end));
    is_upper_case || is_domain || folder.len() == 1 || GROUPS.contains(&&*folder.to_ascii_lowercase())
}

pub fn is_domain_ending(word: &str) -> bool {
    word.len() == 2
        || ["com", "corp", "edu", "example", "gov", "internal", "lan", "local", "net", "org"].contains(&word)
}

/// How much of the text is one folder's name. It may hold spaces, and a sentence may go on after it.
fn name_length(text: &str, is_ordinary: &dyn Fn(&str) -> bool) -> usize {
    let mut end = word_length(text);
    let (mut sure_end, mut in_name) = (end, true);
    for _ in 1..MOST_WORDS {
        let follows_initial = text[..end].rsplit(' ').next().is_some_and(|word| word.chars().count() <= 2);
        let joints: &[&str] = if follows_initial { &[" (", " & ", " ", ", ", ". "] } else { &[" (", " & ", " ", ", "] };
        let Some(rest) = joints.iter().find_map(|joint| text[end..].strip_prefix(joint)) else { break };
        let (word, after) = rest.split_at(word_length(rest));
        if end == 0 || !word.starts_with(char::is_alphanumeric) || after.starts_with(":\\") {
            break;
        }
        let is_closed = text[end..].starts_with(" (") && after.starts_with(')');
        let ends_an_entry =
            text[end..].starts_with(' ') && after.starts_with([':', ';']) && !after[1..].starts_with(' ');
        end = text.len() - after.len() + usize::from(is_closed);
        // Only a path goes on with a separator. Without one, the words themselves must look like a name.
        if text[end..].starts_with(SEPARATORS) {
            return end;
        }
        in_name = in_name && (word.starts_with(char::is_uppercase) || !is_ordinary(word));
        if in_name || ends_an_entry {
            sure_end = end;
        }
    }
    sure_end
}

/// An apostrophe or a full stop belongs to the word only if more of it follows.
fn word_length(text: &str) -> usize {
    let is_in_word = |character: char| {
        character.is_alphanumeric()
            || "._-@+~$&'".contains(character)
            || !(character.is_ascii() || character.is_whitespace())
    };
    let word = text.split(|character| !is_in_word(character)).next().unwrap_or_default();
    if text[word.len()..].starts_with(SEPARATORS) {
        word.len()
    } else {
        word.trim_end_matches(['.', '\'', '&', '$']).len()
    }
}
