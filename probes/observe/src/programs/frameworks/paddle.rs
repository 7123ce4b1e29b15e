//! PaddlePaddle opens NVIDIA's wheels by path when it was built for them. Otherwise it asks for
//! the unversioned names, which only a development install has. For cuDNN it also tries the toolkit's folder.

use loader::{CachingHost, ObjectId};
use model::cudnn::names;
use model::target::{LibrarySource, Needs, OwnCode};
use model::wording::distinct;
use model::{CudnnVersion, Version, cuda};

use super::{FrameworkFiles, LoadSequence};
use crate::programs::replay::Replay;
use crate::system;

pub struct Paddle;

const TOOLKIT_FOLDER: &str = "/usr/local/cuda/lib64";
/// What a build without wheels opens by a name with no version, besides cuDNN.
const UNVERSIONED: &[&str] = &["libcublas.so", "libcublasLt.so", "libcurand.so", "libcusolver.so"];
/// The wheels of which it loads every DLL, as it does of cuDNN's.
const LOADED_ON_WINDOWS: &[&str] =
    &["cublas", "nvrtc", "cudart", "cufft", "curand", "cusolver", "cusparse", "nvJitLink"];

fn core(host: &CachingHost, installed: &FrameworkFiles) -> Option<std::path::PathBuf> {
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

impl LoadSequence for Paddle {
    fn name(&self) -> &'static str {
        "paddle"
    }

    fn needs(&self, host: &CachingHost, installed: &FrameworkFiles) -> Option<Needs> {
        let info = installed.text(host, "version/__init__.py");
        // An older minor only earns a warning from Paddle.
        let built_with: CudnnVersion = super::version_after(&info, "cudnn_version")?;
        let major = built_with.major();
        let wheels = installed.nvidia_wheels(host);
        let kernels = ["libphi_gpu.", "libphi_kernel_gpu.", "libphi."]
            .iter()
            .find_map(|name| installed.library(host, "libs", name));
        Some(Needs {
            front_name: Some(if wheels.is_empty() && installed.os.is_linux() {
                "libcudnn.so".to_owned()
            } else {
                names::front(installed.os, major)
            }),
            cudnn: Some(Version::new(&[major])),
            cuda: Some(super::version_after(&info, "cuda_version")?),
            code: kernels.or_else(|| core(host, installed)).map_or(OwnCode::Unknown, OwnCode::InFile),
            source: if wheels.is_empty() { LibrarySource::Wheels } else { LibrarySource::OwnWheels },
            wheels,
        })
    }

    fn import(&self, installed: &FrameworkFiles, needs: &Needs, replay: &mut Replay<'_>) {
        if installed.os.is_windows() {
            replay.process.show(&installed.folder.join("libs"));
        }
        if let Some(core) = core(replay.host(), installed) {
            replay.import(core);
        }
        if let Some(cuda) = &needs.cuda
            && installed.os.is_windows()
            && needs.source == LibrarySource::OwnWheels
        {
            let libraries = LOADED_ON_WINDOWS
                .iter()
                .filter_map(|stem| Some(cuda::named(stem)?.wheel_folder(&system::basics(replay.host()), cuda.major())));
            let folders =
                libraries.chain([names::wheel_folder(installed.os)]).map(|folder| installed.site().join(folder));
            replay.load_all_dlls(&distinct(folders));
        }
    }

    fn first_use(&self, installed: &FrameworkFiles, needs: &Needs, replay: &mut Replay<'_>) {
        let (Some(front), Some(cuda)) = (&needs.front_name, &needs.cuda) else { return };
        let caller = core(replay.host(), installed).and_then(|core| replay.process.open(core, None).ok());
        if installed.os.is_linux() && needs.wheels.is_empty() {
            return open_unversioned(front, replay.process.loaded("libphi.so").or(caller), replay);
        }
        let cublas = cuda::named("cublas").zip(cuda::file_name(installed.os, "cublas", cuda));
        let wanted = cublas
            .map(|(library, name)| (library.wheel_folder(&system::basics(replay.host()), cuda.major()), name))
            .into_iter()
            .chain([(names::wheel_folder(installed.os), front.clone())]);
        for (wheel_folder, name) in wanted {
            let in_wheel = needs.source == LibrarySource::OwnWheels
                && replay.attempt(installed.site().join(wheel_folder).join(&name));
            let fallback = replay.host().system_path(TOOLKIT_FOLDER).join(&name);
            if !in_wheel && replay.process.open(&name, caller).is_err() && !replay.attempt(fallback) {
                replay.require(name, caller);
            }
        }
    }
}
