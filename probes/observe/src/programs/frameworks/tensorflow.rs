//! TensorFlow opens each CUDA library by name, through search folders that lead into NVIDIA's wheels.

use loader::CachingHost;
use model::gpu_code::{Architecture, GpuCode};
use model::target::{LibrarySource, Needs, OwnCode};
use model::{CudnnVersion, Version, cuda};

use super::{FrameworkFiles, LoadSequence};
use crate::programs::replay::Replay;

pub struct TensorFlow;

const HEADERS: &str = "include/third_party/gpus";
/// Without any of these it uses no GPU.
const REQUIRED: &[&str] = &["cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse"];

impl LoadSequence for TensorFlow {
    fn name(&self) -> &'static str {
        "tensorflow"
    }

    fn needs(&self, host: &CachingHost, installed: &FrameworkFiles) -> Option<Needs> {
        let info = installed.text(host, "python/platform/build_info.py");
        let flag =
            info.split_once("is_cuda_build").map(|(_, rest)| rest.trim_start_matches(['\'', '"', ',', ':', '=', ' ']));
        let has_gpu_wheel = installed.wheels.iter().any(|wheel| wheel.name == "tensorflow-gpu");
        // Before 2.1, only the separate package and 1.15 had CUDA.
        let usual = || {
            installed.release().is_some_and(|release| {
                (release >= Version::new(&[2, 1]) && (installed.os.is_linux() || release < Version::new(&[2, 11])))
                    || release.first(2) == Version::new(&[1, 15])
            })
        };
        if !flag.map_or_else(|| has_gpu_wheel || usual(), |value| value.starts_with("True")) {
            return None;
        }
        let config = installed.text(host, &format!("{HEADERS}/cuda/cuda_config.h"));
        let header = installed.text(host, &format!("{HEADERS}/cudnn/include/cudnn_version.h"));
        let compiled = || {
            let number = |key| super::version_after(&header, key).as_ref().map(CudnnVersion::major);
            Some(Version::new(&[number("CUDNN_MAJOR")?, number("CUDNN_MINOR")?]))
        };
        let (tested_cuda, tested_cudnn) =
            installed.release().and_then(|release| model::frameworks::tested_tensorflow_build(&release)).unzip();
        let stated: Option<CudnnVersion> =
            super::version_after(&info, "cudnn_version").filter(|version| version.major() < 64);
        let tested_cudnn =
            tested_cudnn.filter(|tested| stated.as_ref().is_none_or(|stated| stated.major() == tested.major()));
        // Windows's builds state the ends of DLL names instead, such as `64_112`.
        let stated_cuda =
            [super::version_after(&info, "cuda_version"), super::version_after(&config, "TF_CUDA_VERSION")];
        let cuda = stated_cuda.into_iter().flatten().find(|version| version.major() < 64);
        let wheels = installed.nvidia_wheels(host);
        Some(Needs {
            cuda: cuda.or(tested_cuda),
            code: Some(architectures(&info, &config))
                .filter(|code| !code.is_empty())
                .map_or(OwnCode::Unknown, OwnCode::Listed),
            source: if wheels.is_empty() { LibrarySource::Wheels } else { LibrarySource::OwnWheels },
            wheels,
            ..Needs::of_cudnn(installed.os, compiled().or(tested_cudnn).or(stated).unwrap_or(Version::new(&[9])))
        })
    }

    fn import(&self, installed: &FrameworkFiles, _: &Needs, replay: &mut Replay<'_>) {
        if let Some(core) = installed.library(replay.host(), "", "libtensorflow_framework.so") {
            replay.require(core, None);
        }
        let extension = installed.folder.join(r"python\_pywrap_tensorflow_internal.pyd");
        if installed.os.is_windows() && replay.host().exists(&extension) {
            replay.import(extension);
        }
    }

    fn first_use(&self, installed: &FrameworkFiles, needs: &Needs, replay: &mut Replay<'_>) {
        let caller =
            ["2", "1"].iter().find_map(|major| replay.process.loaded(&format!("libtensorflow_framework.so.{major}")));
        let named = |stem: &str| cuda::file_name(installed.os, stem, needs.cuda.as_ref()?);
        for name in REQUIRED.iter().filter_map(|stem| named(stem)).chain(needs.front_name.clone()) {
            replay.require(name, caller);
        }
        // The profiler's library is opened by another part, whose folders include its wheel.
        let in_wheel =
            replay.wheel_library(&["nvidia/cuda_cupti/lib".to_owned(), "nvidia/cu13/lib".to_owned()], "libcupti");
        if let Some(cupti) = named("cupti")
            && in_wheel.is_none()
        {
            replay.wish(&cupti, caller);
        }
        let tensorrt = installed.text(replay.host(), "include/third_party/tensorrt/tensorrt_config.h");
        let version: Option<Version> = super::version_after(&tensorrt, "TF_TENSORRT_VERSION");
        if let Some(version) = version {
            replay.wish(&format!("libnvinfer.so.{version}"), caller);
        }
    }

    fn first_use_code(&self) -> &'static str {
        "import tensorflow; tensorflow.config.list_physical_devices('GPU')"
    }
}

/// In TensorFlow's lists, `compute_90` stands for both machine code and PTX.
fn architectures(info: &str, config: &str) -> GpuCode {
    let mut names: Vec<String> =
        info.split('\'').filter(|word| Architecture::parse(word).is_some()).map(str::to_owned).collect();
    if names.is_empty()
        && let Some(list) = config.lines().find_map(|line| line.strip_prefix("#define TF_CUDA_COMPUTE_CAPABILITIES"))
    {
        let numbers: Vec<&str> = list.split(',').map(str::trim).collect();
        names.extend(
            numbers
                .iter()
                .map(|number| format!("sm_{number}"))
                .chain(numbers.last().map(|last| format!("compute_{last}"))),
        );
    }
    let listed = names.iter().filter_map(|name| Architecture::parse(name));
    listed.flat_map(|architecture| [architecture, Architecture { ptx: false, ..architecture }]).collect()
}
