//! Remedies that change where the loader looks.

use std::path::Path;

use super::Supplier;
use crate::cudnn::{Install, Owner};
use crate::fix::{Action, Change, Remedy};
use crate::host::folder_of;
use crate::loader::{Candidate, Rule};
use crate::platform::LIBRARY_PATH_VARIABLE;
use crate::words;

/// Puts a folder last on the search path, where it can displace nothing that is on it.
pub(super) fn show(folder: &Path) -> Action {
    Action::Variable(Change::Append(LIBRARY_PATH_VARIABLE, folder.to_owned()))
}

/// Makes a system folder known to every program.
pub(super) fn index(folder: &Path) -> [Action; 2] {
    let list = Action::AddLines { file: "/etc/ld.so.conf.d/cudnn.conf".into(), lines: words![folder] };
    [list, Action::Run { words: words!["ldconfig"], root: true }]
}

impl Supplier<'_> {
    /// Takes away the entry of a variable through which an unwanted file is found.
    pub fn avoiding(&self, unwanted: &Candidate) -> Option<Remedy> {
        let (variable, entry) = match unwanted.rule {
            Rule::LibraryPath => (LIBRARY_PATH_VARIABLE, folder_of(&unwanted.path)),
            Rule::Preload => ("LD_PRELOAD", unwanted.path.as_path()),
            _ => ("PYTHONPATH", self.programs.environment.as_ref()?.python_path_entry(&unwanted.path)?.as_path()),
        };
        // On Windows, a toolkit's or a program's folder is on PATH for its programs too.
        if cfg!(windows) && variable == LIBRARY_PATH_VARIABLE && !crate::cudnn::windows_layout::is_cudnns_own(entry) {
            return None;
        }
        let is_named = variable == "LD_PRELOAD"
            || self.programs.loader.host.search_path(variable).iter().any(|named| named == entry);
        let which = if is_named { "" } else { "the entry that leads to " };
        Some(
            Remedy::new(format!("Take {which}{} out of {variable}.", entry.display()))
                .change(Change::Remove(variable, entry.to_owned())),
        )
    }

    /// Takes away the entries of all these files, in one remedy.
    pub fn avoiding_all(&self, unwanted: impl IntoIterator<Item = Candidate>) -> Option<Remedy> {
        let removals = crate::wording::distinct(unwanted.into_iter().filter_map(|file| self.avoiding(&file)));
        removals.into_iter().reduce(Remedy::and)
    }

    /// Puts a folder ahead of everything else on the search path.
    pub fn putting_first(folder: &Path) -> Remedy {
        Remedy::new(format!("Put {} first in {LIBRARY_PATH_VARIABLE}.", folder.display()))
            .change(Change::Prepend(LIBRARY_PATH_VARIABLE, folder.to_owned()))
    }

    /// Puts another copy of a CUDA library ahead of the one that wins.
    pub fn preferring(&self, name: &str, unwanted: &Candidate) -> Option<Remedy> {
        self.toolkit?.folders_with(name).find(|folder| *folder != folder_of(&unwanted.path)).map(Self::putting_first)
    }

    /// The ways to show the target a copy that it does not find, with the CUDA libraries it lacks.
    pub fn reaching(&self, install: &Install) -> Vec<Remedy> {
        let (folder, libraries) = (&install.folder, self.library_steps(&self.missing_libraries()));
        let unversioned =
            self.unversioned_link(folder, install.major, !install.writable).filter(|_| !install.has_unversioned_name);
        let links: Vec<Action> = self.relinking(install).chain(unversioned).collect();
        let start = |summary: String| Remedy::new(summary).then(links.clone());
        if self.cudnn.is_some_and(|cudnn| cudnn.configured.contains(&install.place)) {
            let summary = format!(
                "Run ldconfig, so that the system's library index learns of the files in {}.",
                folder.display()
            );
            return vec![start(summary).run_as_root(words!["ldconfig"]).then(libraries)];
        }
        let others = if libraries.is_empty() { "" } else { ", and supply the CUDA libraries that are missing too" };
        let for_now = start(format!("Add {} to {LIBRARY_PATH_VARIABLE}{others}.", folder.display()))
            .then([show(folder)])
            .then(libraries.clone());
        // Every program would load from there, root's too, so it must hold nothing else and be no user's own.
        let is_personal = self.programs.loader.host.home().is_some_and(|home| install.folder.starts_with(home));
        let is_shared =
            matches!(install.owner, Owner::Nobody) && libraries.is_empty() && !install.shares_folder && !is_personal;
        let for_good = is_shared.then(|| Remedy {
            is_variant: true,
            ..start("Make it known to every program, for good.".to_owned()).then(index(folder))
        });
        [Some(for_now), for_good].into_iter().flatten().collect()
    }

    /// Adds the name without a major, for a target that asks for it.
    pub(super) fn unversioned_link(&self, folder: &Path, major: u32, root: bool) -> Option<Action> {
        let name = self.target.needs.front_name.as_deref().filter(|name| *name == "libcudnn.so")?;
        let link = folder.join(name);
        let is_taken =
            self.programs.loader.host.link_target(&link).is_some() || self.programs.loader.host.exists(&link);
        (!is_taken).then(|| Action::Run { words: words!["ln", "-s", crate::cudnn::names::front(major), link], root })
    }

    /// Puts back the links that a copy has lost.
    pub(super) fn relinking<'b>(&self, install: &'b Install) -> impl Iterator<Item = Action> + use<'b> {
        install
            .lost_links
            .iter()
            .map(|(link, file)| Action::Run { words: words!["ln", "-sfn", file, link], root: !install.writable })
    }
}
