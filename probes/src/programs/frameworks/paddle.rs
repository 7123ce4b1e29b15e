//! PaddlePaddle opens NVIDIA's wheels by path when it was built for them. Otherwise it asks for
//! the unversioned names, which only a development install has. For cuDNN it also tries the toolkit's folder.

use super::{Framework, Installed, version_after};
use crate::cudnn::{Hardware, names};
use crate::loader::ObjectId;
use crate::programs::{Needs, OwnCode, Replay, Source};
use crate::toolkit::catalog;
use crate::{Host, Version};

pub struct Paddle;

const TOOLKIT_FOLDER: &str = "/usr/local/cuda/lib64";
/// What a build without wheels opens by a name with no version, besides cuDNN.
const UNVERSIONED: &[&str] = &["libcublas.so", "libcublasLt.so", "libcurand.so", "libcusolver.so"];
/// The wheels of which it loads every DLL, as it does of cuDNN's.
const LOADED_ON_WINDOWS: &[&str] =
    &["cublas", "nvrtc", "cudart", "cufft", "curand", "cusolver", "cusparse", "nvJitLink"];

fn core(host: &Host, installed: &Installed) -> Option<std::path::PathBuf> {
    ["base", "fluid"].iter().find_map(|folder| installed.library(host, folder, "libpaddle."))
}

fn open_unversioned(front: &str, caller: Option<ObjectId>, replay: &mut Replay<'_>) {
    for name in UNVERSIONED {
        replay.require(name, caller);
    }
    let fallback = replay.host().system_path(TOOLKIT_FOLDER).join(front);
    if replay.process.open(front, caller).is_err() && !replay.attempt(fallback) {
        replay.require(front, caller);
    }
}

impl Framework for Paddle {
    fn name(&self) -> &'static str {
        "paddle"
    }

    fn wheels(&self) -> &'static [&'static str] {
        &["paddlepaddle-gpu", "paddlepaddle"]
    }

    fn needs(&self, host: &Host, installed: &Installed) -> Option<Needs> {
        let info = installed.text(host, "version/__init__.py");
        // An older minor only earns a warning from Paddle.
        let major = version_after(&info, "cudnn_version")?.major();
        let wheels = installed.nvidia_wheels(host);
        let kernels = ["libphi_gpu.", "libphi_kernel_gpu.", "libphi."]
            .iter()
            .find_map(|name| installed.library(host, "libs", name));
        Some(Needs {
            front_name: Some(if wheels.is_empty() && cfg!(unix) {
                "libcudnn.so".to_owned()
            } else {
                names::front(major)
            }),
            cudnn: Some(Version::new(&[major])),
            cuda: Some(version_after(&info, "cuda_version")?),
            code: kernels.or_else(|| core(host, installed)).map_or(OwnCode::Unknown, OwnCode::InFile),
            source: if wheels.is_empty() { Source::Wheels } else { Source::OwnWheels },
            wheels,
        })
    }

    fn import(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) {
        if cfg!(windows) {
            replay.process.show(&installed.folder.join("libs"));
        }
        if let Some(core) = core(replay.host(), installed) {
            replay.import(core);
        }
        if let Some(cuda) = needs.cuda.as_ref().filter(|_| cfg!(windows) && needs.source == Source::OwnWheels) {
            let libraries =
                LOADED_ON_WINDOWS.iter().filter_map(|stem| Some(catalog::named(stem)?.wheel_folder(cuda.major())));
            let folders = libraries.chain([names::wheel_folder()]).map(|folder| installed.site().join(folder));
            replay.load_all_dlls(&crate::wording::distinct(folders));
        }
    }

    fn first_use(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) {
        let (Some(front), Some(cuda)) = (&needs.front_name, &needs.cuda) else { return };
        let caller = core(replay.host(), installed).and_then(|core| replay.process.open(core, None).ok());
        if cfg!(unix) && needs.wheels.is_empty() {
            return open_unversioned(front, replay.process.loaded("libphi.so").or(caller), replay);
        }
        let cublas = catalog::named("cublas").zip(catalog::file_name("cublas", cuda));
        let wanted = cublas
            .map(|(library, name)| (library.wheel_folder(cuda.major()), name))
            .into_iter()
            .chain([(names::wheel_folder(), front.clone())]);
        for (wheel_folder, name) in wanted {
            let in_wheel =
                needs.source == Source::OwnWheels && replay.attempt(installed.site().join(wheel_folder).join(&name));
            let fallback = replay.host().system_path(TOOLKIT_FOLDER).join(&name);
            if !in_wheel && replay.process.open(&name, caller).is_err() && !replay.attempt(fallback) {
                replay.require(name, caller);
            }
        }
    }

    fn build_for(&self, _: &Installed, hardware: &Hardware) -> Option<Vec<String>> {
        let index = match hardware.newest_cuda() {
            11 => "cu118",
            12.. if hardware.has_gpu_from(crate::driver::Capability::new(10, 0)) => "cu129",
            12.. => "cu126",
            _ => return None,
        };
        Some(vec![
            "paddlepaddle-gpu".to_owned(),
            "--index-url".to_owned(),
            format!("https://www.paddlepaddle.org.cn/packages/stable/{index}/"),
        ])
    }
}
