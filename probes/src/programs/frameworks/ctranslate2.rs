//! CTranslate2, the engine of faster-whisper. Older wheels carry cuDNN's front library and none of
//! its parts; newer ones use no cuDNN. All open cuBLAS by name and know nothing of NVIDIA's wheels.

use std::path::PathBuf;

use super::{Framework, Installed};
use crate::cudnn::{Hardware, names};
use crate::loader::Contents;
use crate::programs::{Needs, OwnCode, Replay, Source};
use crate::toolkit::catalog;
use crate::{Host, Version};

pub struct CTranslate2;

fn engine(host: &Host, installed: &Installed) -> Option<PathBuf> {
    installed.library(host, if cfg!(windows) { "" } else { "../ctranslate2.libs" }, "libctranslate2")
}

impl Framework for CTranslate2 {
    fn name(&self) -> &'static str {
        "ctranslate2"
    }

    fn wheels(&self) -> &'static [&'static str] {
        &["ctranslate2"]
    }

    fn needs(&self, host: &Host, installed: &Installed) -> Option<Needs> {
        let engine = engine(host, installed)?;
        let cuda = catalog::cuda_of(&Contents::open(host, &engine)?.texts(catalog::CUBLAS_PREFIX, 8 << 20))?;
        let front_name = host.library(&engine).ok()?.needed.iter().find(|name| names::is_front(name)).cloned();
        Some(Needs {
            cudnn: front_name.as_deref().and_then(names::major_of).map(|major| Version::new(&[major])),
            front_name,
            cuda: Some(cuda),
            code: OwnCode::InFile(engine),
            wheels: Vec::new(),
            source: Source::Wheels,
        })
    }

    fn import(&self, installed: &Installed, _: &Needs, replay: &mut Replay<'_>) {
        if cfg!(windows) {
            replay.process.add_dll_directory(&installed.folder);
            for dll in replay.host().list(&installed.folder, |name| name.ends_with(".dll")) {
                replay.import(dll);
            }
        }
        if let Some(extension) = installed.library(replay.host(), "", "_ext.") {
            replay.import(extension);
        }
    }

    fn first_use(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) {
        let caller = engine(replay.host(), installed).and_then(|engine| replay.require(engine, None));
        if let Some(cublas) = needs.cuda.as_ref().and_then(|cuda| catalog::file_name("cublas", cuda)) {
            let toolkit = replay.host().path_variable("CUDA_PATH").filter(|_| cfg!(windows));
            if !toolkit.is_some_and(|toolkit| replay.attempt(toolkit.join("bin").join(&cublas))) {
                replay.require(cublas, caller);
            }
        }
    }

    fn ships_as_ptx(&self) -> bool {
        true
    }

    fn build_for(&self, _: &Installed, hardware: &Hardware) -> Option<Vec<String>> {
        let requirement = match hardware.newest_cuda() {
            11 => "ctranslate2==3.24.0",
            12.. => "ctranslate2>=4.6.3",
            _ => return None,
        };
        Some(vec![requirement.to_owned()])
    }

    fn past_cudnn_8(&self) -> Option<&'static str> {
        Some("ctranslate2>=4.6.3")
    }

    fn comes_along(&self) -> bool {
        true
    }
}
