//! What each framework needs and how it loads it, read from its installed files. One file each.

mod ctranslate2;
mod files;
mod jax;
mod onnxruntime;
mod paddle;
mod tensorflow;
mod torch;

use loader::CachingHost;
use model::Version;
use model::target::Needs;

use crate::programs::replay::Replay;

pub use files::FrameworkFiles;

/// Every framework that the doctor knows.
pub const ALL: &[&dyn LoadSequence] = &[
    &torch::Torch,
    &tensorflow::TensorFlow,
    &jax::Jax,
    &onnxruntime::OnnxRuntime,
    &ctranslate2::CTranslate2,
    &paddle::Paddle,
];

/// How a framework loads its libraries. Its packages are rows of [`model::frameworks::ALL`].
pub trait LoadSequence: Sync {
    /// The module that programs import.
    fn name(&self) -> &'static str;

    /// What this build needs. `None` for a build without CUDA.
    fn needs(&self, host: &CachingHost, installed: &FrameworkFiles) -> Option<Needs>;

    /// The loads that its import makes.
    fn import(&self, installed: &FrameworkFiles, needs: &Needs, replay: &mut Replay<'_>);

    /// The further loads that its first work on a GPU makes.
    fn first_use(&self, _installed: &FrameworkFiles, _needs: &Needs, _replay: &mut Replay<'_>) {}

    /// Python that brings about that first use, for `--import`.
    fn first_use_code(&self) -> &'static str {
        ""
    }

    /// Replays its own call for loading NVIDIA's wheels, if it has one, and returns that line.
    fn preload(&self, _installed: &FrameworkFiles, _needs: &Needs, _replay: &mut Replay<'_>) -> Option<&'static str> {
        None
    }

    /// The folder of packages whose libraries show that a running process uses it.
    fn native_folder(&self) -> &'static str {
        self.name()
    }
}

/// The version that follows `key` in a line of Python or C, such as `cuda: Optional[str] = '12.8'`.
fn version_after<Product>(text: &str, key: &str) -> Option<Version<Product>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(key).find_map(|(at, _)| {
        let rest = text[at + key.len()..].lines().next()?;
        let whole_word = !text[..at].ends_with(is_word) && !rest.starts_with(is_word);
        let value =
            rest.trim_start_matches(": Optional[str]").trim_start_matches([' ', '\t', '=', ':', ',', '\'', '"']);
        if whole_word { Version::leading(value) } else { None }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_version_however_the_build_file_writes_it() {
        for (text, key, expected) in [
            ("__all__ = ['cuda', 'hip']\ncuda: Optional[str] = '12.8'", "cuda", Some("12.8")),
            ("cuda = None\ngit_version = '1a'", "cuda", None),
            ("  {\"CUDNN_VERSION\", \"9.8.0\"}, \\", "CUDNN_VERSION", Some("9.8.0")),
            ("[('cuda_version', '12.5.1'), ('cudnn_version', '9')]", "cudnn_version", Some("9")),
            ("#define TF_CUDA_VERSION_X 1\r\n#define TF_CUDA_VERSION \"12.5\"\r\n", "TF_CUDA_VERSION", Some("12.5")),
        ] {
            assert_eq!(
                version_after::<()>(text, key).map(|version| version.to_string()).as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
