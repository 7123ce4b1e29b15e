//! The `compute` probe: each visible GPU against the code that cuDNN and the program really hold.

mod rules;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::cudnn::{Check, Cudnn, names, parts};
use crate::driver::Capability;
use crate::loader::{Contents, GpuCode, Support};
use crate::programs::{OwnCode, Programs, Target};
use crate::{Code, Context, Facts, Host, Outcome, Probe};

/// The GPU code in the files that the targets get.
#[derive(Debug, Default)]
pub struct Compute {
    code: HashMap<PathBuf, GpuCode>,
    /// `CUDA_FORCE_PTX_JIT`: the driver ignores machine code.
    forces_ptx: bool,
    /// `CUDA_DISABLE_PTX_JIT`: the driver ignores PTX.
    forbids_ptx: bool,
    /// `CUDA_CACHE_MAXSIZE`, in bytes.
    cache_size: Option<u64>,
    /// `CUDA_VISIBLE_DEVICES`.
    visible_devices: Option<String>,
}

/// Optional parts and run-time compiled engines serve only some GPUs, by design.
fn decides_support(path: &Path) -> bool {
    let part = names::part_of(path);
    let known = part.as_deref().and_then(parts::named);
    known.is_none_or(|part| {
        part.optional_from.is_none() && !["graph", "engines_runtime_compiled", "heuristic"].contains(&part.name)
    })
}

impl Compute {
    /// The code of those of cuDNN's files that every GPU needs.
    fn of_cudnn(&self, check: &Check) -> Vec<GpuCode> {
        let code = check.files.iter().filter_map(|file| self.code.get(&file.path)).filter(|code| !code.is_empty());
        code.map(|code| code.built_with(check.cuda())).collect()
    }

    fn of_program(&self, target: &Target) -> Option<GpuCode> {
        let code = match &target.needs.code {
            OwnCode::Unknown => return None,
            OwnCode::Listed(code) => code,
            OwnCode::InFile(path) => self.code.get(path).filter(|code| !code.is_empty())?,
        };
        Some(code.built_with(target.needs.cuda.clone()))
    }

    fn support(&self, code: &GpuCode, gpu: Capability) -> Support {
        Some(code.support(gpu, self.forces_ptx))
            .filter(|support| *support != Support::Ptx || !self.forbids_ptx)
            .unwrap_or(Support::None)
    }

    /// How a GPU runs a target's cuDNN: as well as it runs its worst part. `None` when no file says.
    pub fn cudnn_support(&self, check: &Check, gpu: Capability) -> Option<Support> {
        self.of_cudnn(check).iter().map(|code| self.support(code, gpu)).min()
    }

    fn read<'a>(&mut self, host: &Host, files: impl Iterator<Item = &'a Path>) {
        for file in files {
            self.code
                .entry(file.to_owned())
                .or_insert_with(|| Contents::open(host, file).map(Contents::gpu_code).unwrap_or_default());
        }
    }
}

impl Probe for Compute {
    const NAME: &'static str = "compute";
    const ABOUT: &'static str = "each visible GPU against the code that cuDNN and the program hold";
    const CODES: &'static [&'static Code] = rules::CODES;

    fn observe(context: &Context) -> Self {
        let (host, options) = (&context.host, &context.options);
        let is_on = |name| host.text_variable(name).is_some_and(|value| value.trim() == "1");
        let mut compute = Self {
            code: HashMap::new(),
            forces_ptx: is_on("CUDA_FORCE_PTX_JIT"),
            forbids_ptx: is_on("CUDA_DISABLE_PTX_JIT"),
            cache_size: host.text_variable("CUDA_CACHE_MAXSIZE").and_then(|size| size.trim().parse().ok()),
            visible_devices: host.text_variable("CUDA_VISIBLE_DEVICES"),
        };
        let has_gpus = !options.no_gpu || !options.assume_gpus.is_empty();
        // The predicted files are read during the load, and any others that it mapped afterwards.
        for target in context.need::<Programs>().filter(|_| has_gpus).iter().flat_map(|programs| &programs.targets) {
            let own = if let OwnCode::InFile(path) = &target.needs.code { Some(path.as_path()) } else { None };
            compute.read(host, target.cudnn.files(&target.process).filter(|file| decides_support(file)).chain(own));
        }
        context.need::<crate::driver::Driver>();
        let checks = context.need::<Cudnn>().filter(|_| has_gpus).into_iter().flat_map(|cudnn| &cudnn.checks);
        compute.read(
            host,
            checks.flat_map(|check| &check.files).map(|file| file.path.as_path()).filter(|file| decides_support(file)),
        );
        compute
    }

    fn judge(&self, facts: &Facts<'_>) -> Outcome {
        rules::judge(self, facts)
    }
}
