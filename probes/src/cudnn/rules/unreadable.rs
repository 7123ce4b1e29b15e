//! Files and folders that this user may not read.

use std::path::Path;

use crate::cudnn::Install;
use crate::fix::{Action, Remedy};
use crate::host::file_name;
use crate::loader::Defect;
use crate::wording::listed;
use crate::{Code, Finding, Signature, words};

pub static CUDNN_UNREADABLE: Code = Code {
    id: "cudnn-unreadable",
    title: "This user may not read cuDNN's files",
    explanation: "Files that root copied under a tight umask can be closed to everyone else. The loader passes \
        over them and says that there is no such file, while the same program works under sudo.",
    cure: "Make cuDNN's files readable, and nothing else. Never open a whole folder with chmod -R: it may be private.",
    signatures: &[Signature::new(10, &["libcudnn", "Permission denied"])],
};

/// For icacls. The number stands for the group Users, whose name differs by language.
const USERS_MAY_READ: &str = "*S-1-5-32-545:RX";

pub(super) fn files_of(install: &Install, summary: String) -> Finding {
    let closed = install.defects.iter().filter(|(_, defect)| *defect == Defect::Unreadable);
    let mut remedy = making_readable(&closed.map(|(file, _)| file.as_path()).collect::<Vec<_>>());
    if install.folder_is_closed && cfg!(unix) {
        remedy.actions.insert(0, Action::Run { words: words!["chmod", "a+x", install.folder], root: true });
    }
    let hint = cfg!(unix).then(|| "Programs report this as a missing file.".to_owned());
    CUDNN_UNREADABLE.fail(summary).with_evidence(hint).remedy(remedy)
}

/// A folder that is meant to hold cuDNN, and that this user cannot enter.
pub(super) fn locked(folder: &Path) -> Finding {
    CUDNN_UNREADABLE
        .fail(format!("{} is closed to this user", folder.display()))
        .because("The loader is told to look there, and finds no cuDNN anywhere else.")
        .remedy(asking_for_access(folder))
}

/// Has no command, since nobody has seen what else the folder holds.
pub fn asking_for_access(folder: &Path) -> Remedy {
    let (folder, tool) = (folder.display(), if cfg!(windows) { "icacls" } else { "chmod" });
    Remedy::new(format!(
        "If {folder} holds libraries that are meant for you, ask its owner to let you in, with {tool}."
    ))
}

/// Lets all users read these libraries, and nothing else.
pub fn making_readable(files: &[&Path]) -> Remedy {
    let remedy = Remedy::new(format!("Let all users read {}.", listed(files.iter().map(|file| file_name(file)))));
    if cfg!(windows) {
        return files
            .iter()
            .fold(remedy, |remedy, file| remedy.run_as_root(words!["icacls", file, "/grant", USERS_MAY_READ]));
    }
    remedy.run_as_root(words!["chmod", "a+r"].into_iter().chain(files.iter().map(Into::into)).collect())
}
