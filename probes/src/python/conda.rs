//! A conda environment's packages, from the records in `conda-meta`.

use std::path::{Path, PathBuf};

use super::Requirement;
use crate::host::file_name;
use crate::{Host, Version};

/// A conda environment.
#[derive(Clone, Debug, PartialEq)]
pub struct Conda {
    /// Its top folder.
    pub prefix: PathBuf,
    /// The user's conda, mamba or micromamba.
    pub program: PathBuf,
    /// Its cuDNN and CUDA packages.
    pub packages: Vec<CondaPackage>,
}

/// An installed conda package.
#[derive(Clone, Debug, PartialEq)]
pub struct CondaPackage {
    /// Such as `libcudnn`.
    pub name: String,
    /// Such as `9.20.0.48`.
    pub version: String,
    /// The build string.
    pub build: String,
}

impl CondaPackage {
    fn of_record(file_name: &str) -> Option<Self> {
        let mut fields = file_name.strip_suffix(".json")?.rsplitn(3, '-').map(str::to_owned);
        Some(Self { build: fields.next()?, version: fields.next()?, name: fields.next()? })
    }
}

impl Conda {
    /// The conda environment at `prefix`, if that is one.
    pub fn read(host: &Host, prefix: &Path) -> Option<Self> {
        let records = Some(prefix.join("conda-meta")).filter(|folder| host.is_folder(folder))?;
        let packages = host
            .list(records, |name| name.starts_with("cu") || name.starts_with("libcu"))
            .iter()
            .filter_map(|record| CondaPackage::of_record(&file_name(record)))
            .collect();
        let announced = ["CONDA_EXE", "MAMBA_EXE"].iter().find_map(|name| host.path_variable(name));
        let on_path = || ["conda", "mamba", "micromamba"].into_iter().find(|name| host.find_program(name).is_some());
        let program = announced.unwrap_or_else(|| on_path().unwrap_or("conda").into());
        Some(Self { prefix: prefix.to_owned(), program, packages })
    }

    /// The first of these packages that is installed.
    pub fn package(&self, names: &[&str]) -> Option<&CondaPackage> {
        names.iter().find_map(|name| self.packages.iter().find(|package| package.name == *name))
    }

    /// The file that records a package, if that is installed.
    pub fn record(&self, host: &Host, package: &str) -> Option<PathBuf> {
        let is_its = |name: &str| CondaPackage::of_record(name).is_some_and(|found| found.name == package);
        host.list(self.prefix.join("conda-meta"), is_its).pop()
    }

    /// The least cuDNN that a package depends on. conda sets it to the release that the package was built with.
    pub fn least_cudnn_for(&self, host: &Host, package: &str) -> Option<Version> {
        const KEY: &[u8] = b"\"depends\":";
        // The rest of a record lists the package's files, which take megabytes, so it is not parsed.
        let record = host.read(self.record(host, package)?)?;
        let list = &record[memchr::memmem::find(&record, KEY)? + KEY.len()..];
        let depends: Vec<String> = serde_json::Deserializer::from_slice(list).into_iter().next()?.ok()?;
        let floor = |line: &String| {
            let mut words = line.split_whitespace();
            let name = words.next().filter(|name| ["cudnn", "libcudnn"].contains(name))?;
            let versions = words.next()?;
            // conda also writes a pin with no operator, such as `8.9.*`.
            Version::leading(versions)
                .or_else(|| Requirement { name: name.to_owned(), versions: versions.to_owned() }.floor())
        };
        depends.iter().filter_map(floor).max()
    }

    /// The package that holds cuDNN's libraries.
    pub fn cudnn(&self) -> Option<&CondaPackage> {
        self.package(&["libcudnn", "cudnn"])
    }

    /// The CUDA release that its packages are built for.
    pub fn cuda(&self) -> Option<Version> {
        self.package(&["cuda-version", "cudatoolkit", "cuda-cudart"])?.version.parse().ok()
    }

    /// The folder of its shared libraries.
    pub fn library_folder(&self) -> PathBuf {
        self.prefix.join(if cfg!(windows) { "Library\\bin" } else { "lib" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_have_any_number_of_hyphens() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let mut word =
                |last: char| (0..4).map(|_| random.choice(['a', '1', '.', last]).unwrap()).collect::<String>();
            let package = CondaPackage { name: format!("cu{}", word('-')), version: word('!'), build: word('_') };
            let (prefix, CondaPackage { name, version, build }) = (tempfile::tempdir().unwrap(), &package);
            std::fs::create_dir_all(prefix.path().join(format!("conda-meta/{name}-{version}-{build}.json"))).unwrap();
            assert_eq!(Conda::read(&Host::current(), prefix.path()).unwrap().packages, [package]);
        }
    }
}
