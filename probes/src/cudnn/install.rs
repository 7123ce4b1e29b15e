//! One copy of cuDNN: the files of one major in one folder.

use std::path::{Path, PathBuf};

use super::identity::File;
use super::owner::Owner;
use super::{names, parts};
use crate::fix::Action;
use crate::host::file_name;
use crate::loader::Defect;
use crate::python::Environment;
use crate::{Host, Version, platform};

/// One copy of cuDNN.
#[derive(Clone, Debug)]
pub struct Install {
    /// Its folder, as it was first met.
    pub folder: PathBuf,
    /// The same with links resolved, for comparing.
    pub place: PathBuf,
    /// The major in its files' names.
    pub major: u32,
    /// Its release.
    pub version: Option<Version>,
    /// The CUDA major that it is built for.
    pub cuda: Option<u32>,
    /// What put it there.
    pub owner: Owner,
    /// Its sound files, under the names that are asked for.
    pub files: Vec<File>,
    /// The files that a whole copy has and this one lacks, or has broken.
    pub defects: Vec<(PathBuf, Defect)>,
    /// For those of them that are only links: the sound file that each should lead to.
    pub lost_links: Vec<(PathBuf, String)>,
    /// Whether it has the name without a major, which linkers and a few programs ask for.
    pub has_unversioned_name: bool,
    /// Whether this user may change the folder.
    pub writable: bool,
    /// Whether this user may list the folder, and open nothing in it.
    pub folder_is_closed: bool,
    /// Whether it is the edition that has only the graph API.
    pub is_jit_edition: bool,
    /// Whether the folder holds other libraries too.
    pub shares_folder: bool,
}

impl Install {
    /// The copies in a folder, one for each major.
    pub fn read_all(host: &Host, folder: &Path, environment: Option<&Environment>) -> Vec<Self> {
        let present = host.list(folder, |name| names::parse(name).is_some());
        let majors = crate::wording::distinct(present.iter().filter_map(|path| names::major_of(&file_name(path))));
        majors.into_iter().map(|major| Self::read(host, folder, major, &present, environment)).collect()
    }

    /// The copy of one major, of whose folder `present` are cuDNN's files.
    pub fn read(
        host: &Host,
        folder: &Path,
        major: u32,
        present: &[PathBuf],
        environment: Option<&Environment>,
    ) -> Self {
        let of_major: Vec<&PathBuf> =
            present.iter().filter(|path| names::major_of(&file_name(path)) == Some(major)).collect();
        let is_jit_edition = parts::is_jit_edition(host, folder);
        let is_required = |part: &&parts::Part| {
            part.optional_from.is_none() && (!is_jit_edition || parts::OF_JIT_EDITION.contains(&part.name))
        };
        let required = parts::of(major).iter().filter(is_required).map(|part| Some(part.name.to_owned()));
        let wanted = [None].into_iter().chain(required).chain(of_major.iter().map(|path| names::part_of(path)));
        let (mut files, mut defects, mut lost_links) = (Vec::new(), Vec::new(), Vec::new());
        for part in crate::wording::distinct(wanted) {
            let path = folder.join(names::file(part.as_deref(), major));
            let Err(defect) = host.library(&path) else {
                files.push(File::read(host, &path));
                continue;
            };
            let same_part = of_major.iter().filter(|other| names::part_of(other) == part);
            let other_system = || {
                same_part.clone().find_map(|other| {
                    host.library(other)
                        .err()
                        .filter(|found| matches!(found, Defect::OtherSystem(_)))
                        .map(|found| ((*other).clone(), found))
                })
            };
            let sound = same_part
                .clone()
                .filter(|other| host.library(other).is_ok())
                .max_by_key(|other| names::parse(&file_name(other)).and_then(|name| name.version));
            files.extend(sound.map(|other| File::read(host, other)));
            lost_links.extend(sound.map(|other| (path.clone(), file_name(other))));
            defects.push(other_system().unwrap_or((path, defect)));
        }
        let stated = |file: &File| file.version.clone().filter(|_| file.major.is_none_or(|own| own == major));
        let cuda = files.iter().find_map(|file| file.cuda);
        let mut owner = Owner::find(host, folder, major, cuda, environment);
        // Parts beside CTranslate2's front library were copied there by hand.
        if files.len() > 1 && cfg!(windows) && matches!(&owner, Owner::Wheel(wheel, _) if wheel.name == "ctranslate2") {
            owner = Owner::Nobody;
        }
        let in_names = || {
            of_major
                .iter()
                .filter_map(|path| {
                    names::parse(&file_name(&host.link_target(path).unwrap_or((*path).clone())))?.version
                })
                .max()
        };
        let version = decisive(&files)
            .iter()
            .chain(&files)
            .find_map(stated)
            .or_else(|| owner.release().filter(|release| release.major() == major))
            .or_else(in_names);
        Self {
            folder: folder.to_owned(),
            place: host.resolve(folder),
            major,
            version: version.filter(|version| version.numbers().len() > 1).map(|version| version.first(3)),
            cuda: cuda.or_else(|| owner.cuda()),
            has_unversioned_name: present.iter().any(|path| file_name(path) == "libcudnn.so"),
            writable: platform::can_write(folder),
            folder_is_closed: !present.is_empty() && !host.exists(folder.join(".")),
            shares_folder: host.entries(folder).any(|entry| {
                let name = entry.file_name().to_string_lossy().into_owned();
                name.contains(".so") && names::parse(&name).is_none()
            }),
            is_jit_edition,
            owner,
            files,
            defects,
            lost_links,
        }
    }

    /// Whether it is only a private front library that a wheel carries.
    pub fn is_lone_front(&self) -> bool {
        let is_renamed = |file: &File| names::parse(&file_name(&file.path)).is_some_and(|name| name.renamed);
        let is_carried = cfg!(windows) && matches!(&self.owner, Owner::Wheel(wheel, _) if wheel.name == "ctranslate2");
        matches!(self.files.as_slice(), [only] if is_renamed(only) || is_carried)
    }

    /// Whether it is cuDNN of another major under this major's name.
    pub fn is_impostor(&self) -> bool {
        self.files.iter().any(|file| file.part.is_none() && file.major != Some(self.major))
    }

    /// Whether its files show no fault.
    pub fn is_sound(&self) -> bool {
        self.defects.is_empty() && !self.is_impostor() && odd_one_out(&decisive(&self.files)).is_none()
    }

    /// The step that renames one of its files, which is not what its name says.
    pub fn set_aside(&self, file: &File) -> Action {
        Action::SetAside { file: file.path.clone(), size: file.size, root: !self.writable }
    }

    /// Such as `9.10.2`, or only `9`.
    pub fn release(&self) -> Version {
        self.version.clone().unwrap_or(Version::new(&[self.major]))
    }

    /// Such as `cuDNN 9.10.2 for CUDA 12 in /opt/cudnn/lib`.
    pub fn description(&self) -> String {
        let cuda = self.cuda.map(|cuda| format!(" for CUDA {cuda}")).unwrap_or_default();
        format!("cuDNN {}{cuda} in {}", self.release(), self.folder.display())
    }
}

/// The files that must be of one release. An optional part may be left over from another, and on
/// Windows a front library often serves another's parts.
fn decisive(files: &[File]) -> Vec<File> {
    let decides = |file: &&File| match &file.part {
        Some(part) => parts::named(part).is_none_or(|known| known.optional_from.is_none()),
        None => cfg!(unix),
    };
    files.iter().filter(decides).cloned().collect()
}

/// A file whose release or CUDA build differs from that of most, and one of those that it differs from.
pub fn odd_one_out(files: &[File]) -> Option<(&File, &File)> {
    fn by<'a, T: PartialEq>(files: &'a [File], key: impl Fn(&'a File) -> Option<T>) -> Option<(&'a File, &'a File)> {
        let stated = || files.iter().filter(|file| key(file).is_some());
        let usual = stated().rev().max_by_key(|file| stated().filter(|other| key(other) == key(file)).count())?;
        Some((stated().find(|file| key(file) != key(usual))?, usual))
    }
    by(files, |file| file.version.as_ref()).or_else(|| by(files, |file| file.cuda))
}
