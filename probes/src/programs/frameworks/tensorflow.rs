//! TensorFlow opens each CUDA library by name, through search folders that lead into NVIDIA's wheels.

use super::{Framework, Installed, version_after};
use crate::cudnn::Hardware;
use crate::loader::{Architecture, GpuCode};
use crate::programs::{Needs, OwnCode, Replay, Source};
use crate::toolkit::catalog;
use crate::{Host, Version};

pub struct TensorFlow;

const HEADERS: &str = "include/third_party/gpus";
/// Without any of these it uses no GPU.
const REQUIRED: &[&str] = &["cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse"];

impl Framework for TensorFlow {
    fn name(&self) -> &'static str {
        "tensorflow"
    }

    fn wheels(&self) -> &'static [&'static str] {
        &["tensorflow-gpu", "tensorflow", "tf-nightly", "tensorflow-cpu", "tensorflow-intel", "tensorflow-cpu-aws"]
    }

    fn needs(&self, host: &Host, installed: &Installed) -> Option<Needs> {
        let info = installed.text(host, "python/platform/build_info.py");
        let flag =
            info.split_once("is_cuda_build").map(|(_, rest)| rest.trim_start_matches(['\'', '"', ',', ':', '=', ' ']));
        let has_gpu_wheel = installed.wheels.iter().any(|wheel| wheel.name == "tensorflow-gpu");
        // Before 2.1, only the separate package and 1.15 had CUDA.
        let usual = || {
            installed.release().is_some_and(|release| {
                (release >= Version::new(&[2, 1]) && (cfg!(unix) || release < Version::new(&[2, 11])))
                    || release.first(2) == Version::new(&[1, 15])
            })
        };
        if !flag.map_or_else(|| has_gpu_wheel || usual(), |value| value.starts_with("True")) {
            return None;
        }
        let config = installed.text(host, &format!("{HEADERS}/cuda/cuda_config.h"));
        let header = installed.text(host, &format!("{HEADERS}/cudnn/include/cudnn_version.h"));
        let compiled = || {
            Some(Version::new(&[
                version_after(&header, "CUDNN_MAJOR")?.major(),
                version_after(&header, "CUDNN_MINOR")?.major(),
            ]))
        };
        let (tested_cuda, tested_cudnn) = installed.release().and_then(|release| tested_build(&release)).unzip();
        let stated = version_after(&info, "cudnn_version").filter(|version| version.major() < 64);
        let tested_cudnn =
            tested_cudnn.filter(|tested| stated.as_ref().is_none_or(|stated| stated.major() == tested.major()));
        // Windows's builds state the ends of DLL names instead, such as `64_112`.
        let stated_cuda = [version_after(&info, "cuda_version"), version_after(&config, "TF_CUDA_VERSION")];
        let cuda = stated_cuda.into_iter().flatten().find(|version| version.major() < 64);
        let wheels = installed.nvidia_wheels(host);
        Some(Needs {
            cuda: cuda.or(tested_cuda),
            code: Some(architectures(&info, &config))
                .filter(|code| !code.is_empty())
                .map_or(OwnCode::Unknown, OwnCode::Listed),
            source: if wheels.is_empty() { Source::Wheels } else { Source::OwnWheels },
            wheels,
            ..Needs::of_cudnn(compiled().or(tested_cudnn).or(stated).unwrap_or(Version::new(&[9])))
        })
    }

    fn import(&self, installed: &Installed, _: &Needs, replay: &mut Replay<'_>) {
        if let Some(core) = installed.library(replay.host(), "", "libtensorflow_framework.so") {
            replay.require(core, None);
        }
        let extension = installed.folder.join(r"python\_pywrap_tensorflow_internal.pyd");
        if cfg!(windows) && replay.host().exists(&extension) {
            replay.import(extension);
        }
    }

    fn first_use(&self, installed: &Installed, needs: &Needs, replay: &mut Replay<'_>) {
        let caller =
            ["2", "1"].iter().find_map(|major| replay.process.loaded(&format!("libtensorflow_framework.so.{major}")));
        let named = |stem: &str| catalog::file_name(stem, needs.cuda.as_ref()?);
        for name in REQUIRED.iter().filter_map(|stem| named(stem)).chain(needs.front_name.clone()) {
            replay.require(name, caller);
        }
        // The profiler's library is opened by another part, whose folders include its wheel.
        let in_wheel =
            replay.wheel_library(&["nvidia/cuda_cupti/lib".to_owned(), "nvidia/cu13/lib".to_owned()], "libcupti");
        if let Some(cupti) = named("cupti").filter(|_| in_wheel.is_none()) {
            replay.wish(&cupti, caller);
        }
        let tensorrt = installed.text(replay.host(), "include/third_party/tensorrt/tensorrt_config.h");
        if let Some(version) = version_after(&tensorrt, "TF_TENSORRT_VERSION") {
            replay.wish(&format!("libnvinfer.so.{version}"), caller);
        }
    }

    fn first_use_code(&self) -> &'static str {
        "import tensorflow; tensorflow.config.list_physical_devices('GPU')"
    }

    fn not_on_windows(&self) -> Option<&'static str> {
        Some("TensorFlow 2.10, for Python 3.10 or earlier, was the last release with GPU support on Windows itself.")
    }

    fn has_build_for_python(&self, python: &Version) -> bool {
        cfg!(unix) || *python < Version::new(&[3, 11])
    }

    /// Users report this for every release from 2.16 to 2.20.
    fn ptx_fails_on(&self, installed: &Installed, gpu: crate::driver::Capability) -> bool {
        gpu.major == 12 && installed.release().is_some_and(|release| release < Version::new(&[2, 21]))
    }

    fn build_for(&self, installed: &Installed, hardware: &Hardware) -> Option<Vec<String>> {
        if cfg!(windows) {
            return hardware.runs_cuda(11).then(|| vec!["tensorflow==2.10.1".to_owned(), "numpy<2".to_owned()]);
        }
        let kept = installed.release().filter(|release| *release >= Version::new(&[2, 15]));
        let requirement = match hardware.newest_cuda() {
            12.. => kept.map_or_else(
                || "tensorflow[and-cuda]".to_owned(),
                |release| format!("tensorflow[and-cuda]=={release}"),
            ),
            11 => "tensorflow[and-cuda]==2.14.1".to_owned(),
            _ => return None,
        };
        Some(vec![requirement])
    }
}

/// The CUDA and cuDNN that a release was built with.
fn tested_build(release: &Version) -> Option<(Version, Version)> {
    crate::table::rows(include_str!("../../../data/tensorflow.csv")).find_map(
        |[first, last, cuda, cudnn]: [Version; 4]| (first..=last).contains(&release.first(2)).then_some((cuda, cudnn)),
    )
}

/// In TensorFlow's lists, `compute_90` stands for both machine code and PTX.
fn architectures(info: &str, config: &str) -> GpuCode {
    let mut names: Vec<String> =
        info.split('\'').filter(|word| Architecture::parse(word).is_some()).map(str::to_owned).collect();
    if let Some(list) = config
        .lines()
        .find_map(|line| line.strip_prefix("#define TF_CUDA_COMPUTE_CAPABILITIES"))
        .filter(|_| names.is_empty())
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
