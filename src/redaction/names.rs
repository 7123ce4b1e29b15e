//! Finds the host name, user names and home folders.
//!
//! A machine may be called `gpu` and its user `will`, so how freely a name is replaced depends on
//! how much it gives away.

use std::cell::LazyCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use machine::{Host, platform};
use model::paths::file_name;

use super::homes::{self, HomeOwner, is_domain_ending};
use super::{Audience, Private, Span, anywhere, occurrences, stands_alone};
use crate::probes::Registry;

/// Names that identify nobody, and that are also parts of everyday paths and package names.
const GENERIC: &str = "admin administrator anaconda app apt arch base bin build cache centos code compute conda \
    container cpu ctranslate2 cublas cuda cudnn data debian default dev dist docker driver drivers env envs etc \
    fedora gnu gpu home host include jax lib lib64 linux local localhost miniconda mnt module node nvidia \
    onnxruntime opt packages paddle pip proc public python python3 pytorch rocky root run server share site src sys system \
    targets tensorflow test tmp toolkit torch ubuntu user users usr uv var venv windows work worker workspace wsl \
    x64 x86";

const GPU_BRANDS: [&str; 4] = ["NVIDIA", "GeForce", "Quadro", "Tesla"];
/// The limit keeps a made-up report from costing quadratic time. Any `/home/NAME` is hidden anyway.
const NAME_LIMIT: usize = 128;
const SHORTEST_UNMISTAKABLE: usize = 6;

#[derive(Clone)]
pub struct Names<'a> {
    registry: &'a Registry,
    public: bool,
    homes: Vec<String>,
    /// The folder that holds the user's home folder, such as the `corp` of `/home/corp/ann`.
    group: Option<String>,
    names: Vec<(String, Private)>,
}

impl<'a> Names<'a> {
    /// As much of the user's identity as this audience does not get.
    pub fn of_user(registry: &'a Registry, host: &Host, audience: Audience) -> Self {
        let mut names =
            Self { registry, public: audience == Audience::Public, homes: Vec::new(), group: None, names: Vec::new() };
        if matches!(audience, Audience::Program | Audience::Ci) {
            return names;
        }
        let home = host.home().filter(|home| home.parent().is_some());
        let mut homes: Vec<PathBuf> = home.iter().map(|home| home.components().collect()).collect();
        if names.public {
            homes.extend(home.iter().map(|home| host.resolve(home)).filter(|real| real.parent().is_some()));
            names.group = home.as_deref().and_then(Path::parent).map(file_name);
            names.add_user(machine::identity::user_name(), Private::User);
            for variable in ["USER", "LOGNAME", "USERNAME", "SUDO_USER"] {
                names.add_user(host.text_variable(variable), Private::OtherUser);
            }
            names.add_user(home.as_deref().map(file_name), Private::OtherUser);
        }
        names.homes = homes.iter().map(|home| home.to_string_lossy().into_owned()).collect();
        names
    }

    pub fn add_host_name(&mut self, host: &Host) {
        let staged = host.staged_root().and_then(|_| host.read_text(host.system_path("/proc/sys/kernel/hostname")));
        let Some(name) = staged.or_else(machine::identity::host_name) else { return };
        let name = name.trim();
        self.add(Some(name.to_owned()), Private::Host);
        self.add(name.split_once('.').map(|(short, _)| short.to_owned()), Private::ShortHost);
    }

    /// A report from another machine, or a path into a colleague's folder, names users of its own.
    pub fn add_owners_of_homes(&mut self, text: &str) {
        for owner in self.owners_of_homes(text) {
            self.add_user(Some(text[owner.name].to_owned()), Private::OtherUser);
        }
    }

    fn owners_of_homes(&self, text: &str) -> Vec<HomeOwner> {
        homes::owners(text, self.group.as_deref(), &|word| self.is_ordinary(word))
    }

    fn add_user(&mut self, name: Option<String>, private: Private) {
        let other_forms = name.as_deref().map(other_forms).unwrap_or_default();
        self.add(name, private);
        other_forms.into_iter().for_each(|form| self.add(Some(form), Private::OtherUser));
    }

    fn add(&mut self, name: Option<String>, private: Private) {
        let is_new = |name: &String| self.names.iter().all(|(known, _)| known != name);
        let name = name.filter(|name| self.names.len() < NAME_LIMIT && !is_generic(name) && is_new(name));
        self.names.extend(name.map(|name| (name, private)));
    }

    pub fn find(&self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for home in &self.homes {
            let found = text.match_indices(home).map(|(at, _)| at..at + home.len());
            spans.extend(found.filter(|range| starts_a_path(text, range)).map(|range| (range, Private::Home)));
        }
        for (name, private) in &self.names {
            let (is_ordinary, is_unmistakable) =
                (LazyCell::new(|| self.is_ordinary(name)), LazyCell::new(|| self.is_unmistakable(name)));
            for range in anywhere(text, name).into_iter().filter(|range| stands_alone(text, range) || *is_unmistakable)
            {
                let exact = text[range.clone()] == *name;
                let is_host = matches!(private, Private::Host | Private::ShortHost);
                let account = if is_host { range.clone() } else { with_domain(text, &range) };
                let is_coincidence =
                    || *is_ordinary || is_in_library_name(text, &range) || (!exact && is_in_gpu_name(text, &range));
                if account != range {
                    spans.push((account, Private::OtherUser));
                } else if is_whole_component(text, &range) || !is_coincidence() {
                    let in_other_case = if is_host { Private::HostLike } else { Private::OtherUser };
                    spans.push((range, if exact || platform::OS.is_windows() { *private } else { in_other_case }));
                }
            }
        }
        if self.public {
            spans.extend(self.owners_of_homes(text).into_iter().map(|owner| (owner.folders, Private::OtherUser)));
        }
        spans
    }

    /// Whether a report could hold this word by chance. The doctor's own manual is the dictionary.
    fn is_ordinary(&self, word: &str) -> bool {
        word.len() <= 2 || self.manual().any(|text| !occurrences(text, word).is_empty())
    }

    /// Whether it is that name even as a part of a longer word, as in `/data/mbrandt2`.
    fn is_unmistakable(&self, name: &str) -> bool {
        name.len() >= SHORTEST_UNMISTAKABLE && self.manual().all(|text| anywhere(text, name).is_empty())
    }

    fn manual(&self) -> impl Iterator<Item = &'static str> {
        let probes = self.registry.probes().flat_map(|probe| [probe.name, probe.about]);
        let pages = self.registry.codes().flat_map(|code| [code.id, code.title, code.explanation, code.cure]);
        probes.chain(pages)
    }
}

pub fn is_generic(name: &str) -> bool {
    let is_small_number = name.len() < 5 && name.bytes().all(|byte| byte.is_ascii_digit());
    name.len() < 2 || is_small_number || GENERIC.split(' ').any(|word| word.eq_ignore_ascii_case(name))
}

/// What else a user is called: `CORP\Ann Example` is also `Ann Example`, `Ann`, `Example` and `ANNEXA~1`.
fn other_forms(account: &str) -> Vec<String> {
    let without_domain = account.rsplit(['\\', '+']).next().unwrap_or(account);
    let name = without_domain.split('@').next().unwrap_or(without_domain);
    let words = name.split([' ', ',', '.', '(', ')']).filter(|word| word.len() > 2 && !is_domain_ending(word));
    let mut forms: Vec<String> = [name].into_iter().chain(words).map(str::to_owned).collect();
    if name.len() > 8 || name.contains(' ') {
        let start: String = name.chars().filter(|character| !" .".contains(*character)).take(6).collect();
        forms.push(start.to_uppercase() + "~1");
    }
    forms
}

/// The name with the domain that is written next to it, as in `CORP\ann` and `ann@corp.example`.
fn with_domain(text: &str, name: &Range<usize>) -> Range<usize> {
    let is_in_domain = |character: char| character.is_ascii_alphanumeric() || ".-".contains(character);
    let mut account = name.clone();
    if let Some(before) = text[..name.start].strip_suffix('\\') {
        let lead = before.trim_end_matches(is_in_domain);
        // After another backslash, it is a folder of a Windows path.
        if lead.len() < before.len() && (lead.is_empty() || lead.ends_with([' ', '/', '"', '\'', '(', '='])) {
            account.start = lead.len();
        }
    }
    if let Some(after) = text[name.end..].strip_prefix('@') {
        let domain = after.split(|character| !is_in_domain(character)).next().unwrap_or_default().trim_end_matches('.');
        if !domain.is_empty() {
            account.end += 1 + domain.len();
        }
    }
    account
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || "._-@".contains(character)
}

/// Whether a file's name ends here. A full stop may end the sentence too.
fn name_ends(rest: &str) -> bool {
    !rest.trim_start_matches('.').starts_with(is_name_character)
}

/// `/root` is the home folder in `/root/x`, and not in `/opt/root` or `/rootfs`.
fn starts_a_path(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(is_name_character) && name_ends(&text[range.end..])
}

fn is_whole_component(text: &str, range: &Range<usize>) -> bool {
    text[..range.start].ends_with(['/', '\\', '@']) && name_ends(&text[range.end..])
}

/// A user called `ops` is not named by `libcudnn_ops.so.9`.
fn is_in_library_name(text: &str, range: &Range<usize>) -> bool {
    let before = text[..range.start].rsplit(|character| !is_name_character(character)).next().unwrap_or_default();
    ["libcu", "libnv", "cudnn_"].iter().any(|start| before.starts_with(start))
}

/// A host called `h100` is not named by `NVIDIA H100`.
fn is_in_gpu_name(text: &str, range: &Range<usize>) -> bool {
    let words = text[..range.end].rsplit(' ').take(5);
    let mut capitalised = words.take_while(|word| word.starts_with(|c: char| c.is_uppercase() || c.is_numeric()));
    capitalised.any(|word| GPU_BRANDS.contains(&word))
}
