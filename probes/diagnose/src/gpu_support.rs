//! How well each GPU runs the code that a target and its cuDNN hold.

use model::fault::GpuFault;
use model::gpu::{Capability, Gpu};
use model::gpu_code::{GpuCode, JitSettings, Support};
use model::target::Installed;
use model::wording::{distinct, listed};
use model::{Case, CudaVersion, Subject};

/// cuDNN or a program, as something that holds GPU code.
pub struct CodeHolder {
    pub name: String,
    pub code: Vec<GpuCode>,
    pub cuda: Option<CudaVersion>,
    pub is_cudnn: bool,
}

/// One GPU, with the holder that it runs worst.
pub struct Pairing<'a> {
    pub case: &'a Case<'a>,
    pub gpu: &'a Gpu,
    pub holder: &'a CodeHolder,
}

/// The program comes first, since its other build brings a cuDNN to match.
pub fn holders(case: &Case<'_>) -> Vec<CodeHolder> {
    let (target, Some(code)) = (case.target, case.target.code.seen()) else { return Vec::new() };
    let name = target
        .framework
        .as_ref()
        .map_or_else(|| target.name.clone(), |installed| format!("{} {}", installed.name, installed.version));
    let own = CodeHolder {
        name,
        code: code.program.iter().cloned().collect(),
        cuda: target.needs.cuda.clone(),
        is_cudnn: false,
    };
    let cudnn = case.cudnn.version().map(|version| CodeHolder {
        name: format!("cuDNN {version}"),
        code: code.cudnn.clone(),
        cuda: case.cudnn.cuda(),
        is_cudnn: true,
    });
    [own].into_iter().chain(cudnn).filter(|holder| !holder.code.is_empty()).collect()
}

impl CodeHolder {
    /// How a GPU runs it, given the variables that make the driver ignore one kind of code.
    pub fn support(&self, settings: JitSettings, gpu: &Gpu) -> Support {
        settings.support(&self.code, gpu.capability).unwrap_or(Support::Native)
    }

    /// The capabilities for which all of its files have machine code.
    pub fn covered(&self) -> String {
        let mut capabilities = distinct(self.capabilities());
        capabilities.retain(|capability| JitSettings::UNSET.support(&self.code, *capability) == Some(Support::Native));
        capabilities.sort();
        if capabilities.is_empty() { "no capability in particular".to_owned() } else { listed(capabilities) }
    }

    fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.code.iter().flat_map(GpuCode::architectures).map(|architecture| architecture.capability)
    }
}

impl Pairing<'_> {
    pub fn subject(&self) -> Subject {
        Subject::GpuCode(Box::new(Subject::Named(self.holder.name.clone())), self.gpu.capability)
    }

    /// How the GPU would run the holder with no variable set.
    pub fn natural_support(&self) -> Support {
        self.holder.support(JitSettings::UNSET, self.gpu)
    }

    /// The framework whose own code the holder is.
    pub fn framework(&self) -> Option<&Installed> {
        if self.holder.is_cudnn { None } else { self.case.target.framework.as_ref() }
    }

    /// The fault that the holder has no machine code for the GPU.
    pub fn lack_of_code(&self) -> GpuFault {
        let (snapshot, holder) = (self.case.snapshot, self.holder);
        let working_gpus = snapshot
            .driver
            .seen()
            .filter(|driver| driver.working_libcuda.is_some())
            .into_iter()
            .flat_map(|driver| &driver.gpus);
        let runs_it = |gpu: &&Gpu| {
            *gpu != self.gpu && holder.support(JitSettings::read(&snapshot.variables), gpu) != Support::None
        };
        GpuFault::NoCode {
            gpu: self.gpu.clone(),
            is_cudnn: holder.is_cudnn,
            is_gpu_newer: holder.capabilities().any(|capability| capability < self.gpu.capability),
            has_ptx: self.natural_support() == Support::Ptx,
            usable_gpus: working_gpus.filter(runs_it).map(|gpu| gpu.ordinal).collect(),
        }
    }
}
