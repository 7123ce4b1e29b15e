//! ONNX Runtime's CUDA provider has no search folders, so it finds NVIDIA's wheels only with help.

use std::path::PathBuf;

use super::{Framework, Installed, version_after};
use crate::cudnn::{Hardware, names};
use crate::loader::DllSearch;
use crate::programs::{Needs, OwnCode, Replay, Source};
use crate::toolkit::catalog;
use crate::{Host, Version};

pub struct OnnxRuntime;

/// What `preload_dlls()` loads before cuDNN, in order.
const PRELOADED: &[&str] = &["cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart"];

fn provider(installed: &Installed) -> PathBuf {
    installed.native("capi", "onnxruntime_providers_cuda")
}

impl Framework for OnnxRuntime {
    fn name(&self) -> &'static str {
        "onnxruntime"
    }

    fn wheels(&self) -> &'static [&'static str] {
        &["onnxruntime-gpu", "onnxruntime-training", "onnxruntime", "onnxruntime-openvino", "onnxruntime-directml"]
    }

    fn needs(&self, host: &Host, installed: &Installed) -> Option<Needs> {
        let listed = installed.wheels.iter().any(|wheel| wheel.name == "onnxruntime-gpu");
        if !listed && !host.exists(provider(installed)) {
            return None;
        }
        let links = host.library(&provider(installed)).map(|library| library.needed.clone()).unwrap_or_default();
        let stated = || version_after(&installed.text(host, "capi/build_and_package_info.py"), "cuda_version");
        // Newer releases open cuDNN at the first convolution instead of linking to it.
        let major = links.iter().find(|name| names::is_front(name)).and_then(|name| names::major_of(name)).unwrap_or(9);
        Some(Needs {
            cuda: catalog::cuda_of(&links).or_else(stated),
            code: OwnCode::InFile(provider(installed)),
            wheels: installed.nvidia_wheels(host),
            source: Source::Wheels,
            ..Needs::of_cudnn(Version::new(&[major]))
        })
    }

    fn import(&self, installed: &Installed, _: &Needs, replay: &mut Replay<'_>) {
        // On Linux it links to nothing that could be missing.
        let extension = cfg!(windows).then(|| installed.library(replay.host(), "capi", "onnxruntime_pybind11_state."));
        if let Some(extension) = extension.flatten() {
            replay.import(extension);
        }
    }

    fn first_use(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) {
        let caller = replay.require_as(DllSearch::BesideFirst, provider(installed), None);
        if let Some(front) = &needs.front_name {
            replay.require(front, caller);
        }
    }

    fn preload(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) -> Option<&'static str> {
        let source =
            Some(installed.text(replay.host(), "__init__.py")).filter(|source| source.contains("def preload_dlls"))?;
        let cuda = needs.cuda.as_ref()?;
        // On Windows that call prefers torch's libraries, and importing torch loads more of them.
        let torch = replay.environment.distribution("torch").filter(|_| cfg!(windows));
        if torch.is_some_and(|torch| torch.version.contains(&format!("+cu{}", cuda.major()))) {
            return None;
        }
        // A release that does not know the newer wheels' shared folder looks in the older ones.
        let layout = if source.contains("f\"cu{") { cuda.major() } else { 12 };
        let in_wheel =
            |stem: &&str| Some(catalog::named(stem)?.wheel_folder(layout).join(catalog::file_name(stem, cuda)?));
        let cudnn = needs.front_name.iter().map(|front| names::wheel_folder().join(front));
        // There it also leaves out NVRTC and some of cuDNN's parts, which cuDNN then seeks in PATH.
        if cfg!(windows) {
            let nvrtc = catalog::named("nvrtc").map(|library| library.wheel_folder(cuda.major()));
            for folder in nvrtc.into_iter().chain([names::wheel_folder()]).map(|folder| installed.site().join(folder)) {
                if replay.host().is_folder(&folder) {
                    replay.process.show(&folder);
                }
            }
        }
        for library in PRELOADED.iter().filter_map(in_wheel).chain(cudnn) {
            replay.attempt(installed.site().join(library));
        }
        Some("import onnxruntime; onnxruntime.preload_dlls()")
    }

    fn cuda_for(&self, hardware: &Hardware) -> u32 {
        hardware.usual_cuda()
    }

    fn ships_as_ptx(&self) -> bool {
        true
    }

    fn build_for(&self, _: &Installed, hardware: &Hardware) -> Option<Vec<String>> {
        let requirement = match hardware.usual_cuda() {
            11 => "onnxruntime-gpu<1.19",
            12 => "onnxruntime-gpu>=1.19,<1.27",
            13.. => "onnxruntime-gpu>=1.27",
            _ => return None,
        };
        Some(vec![requirement.to_owned()])
    }

    fn comes_along(&self) -> bool {
        true
    }
}
