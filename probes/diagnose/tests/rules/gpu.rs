//! The rules about GPU code and the convolution.

use std::time::Duration;

use model::child::Ending;
use model::convolution::{Convolution, ConvolutionResult, Refusal};
use model::gpu_code::Architecture;
use model::target::TargetCode;
use model::{Observation, Os, Snapshot};

use crate::Example;
use crate::snapshots::{run, target};

/// cuDNN holds code for this one architecture.
pub fn has_code(snapshot: &mut Snapshot, architecture: &str) {
    let cudnn = vec![Architecture::parse(architecture).into_iter().collect()];
    target(snapshot).code = Observation::Seen(TargetCode { program: None, cudnn });
}

pub fn convolves(snapshot: &mut Snapshot, result: ConvolutionResult) {
    let gpu = snapshot.driver.seen().unwrap().gpus[0].clone();
    snapshot.convolutions =
        Observation::Seen(Ok(vec![Convolution { targets: vec!["app".into()], gpu, is_jit_only: false, result }]));
}

fn refused(status: u32) -> ConvolutionResult {
    ConvolutionResult::Refused(Refusal { call: "cuMemAlloc".into(), status: Some(status), message: String::new() })
}

fn hangs_in(call: &str) -> ConvolutionResult {
    ConvolutionResult::Interrupted(run(Ending::TimedOut(Duration::from_secs(9)), call, "a library"))
}

pub const EXAMPLES: &[Example] = &[
    Example {
        code: "gpu-unsupported",
        os: Os::Linux,
        when: |snapshot| has_code(snapshot, "sm_90"),
        says: "cuDNN 9.10.2 has no code for the RTX 4090 (capability 8.9)",
        unless: |snapshot| has_code(snapshot, "sm_80"),
    },
    Example {
        code: "gpu-slow-start",
        os: Os::Linux,
        when: |snapshot| has_code(snapshot, "compute_75"),
        says: "the driver must first compile cuDNN 9.10.2 for the RTX 4090, which can take many minutes",
        unless: |snapshot| has_code(snapshot, "compute_90"),
    },
    Example {
        code: "gpu-run-failed",
        os: Os::Linux,
        when: |snapshot| convolves(snapshot, hangs_in("cudnnCreate")),
        says: "cudnnCreate in a library did not return in 9 s on the RTX 4090",
        unless: |snapshot| convolves(snapshot, hangs_in("cuInit")),
    },
    Example {
        code: "gpu-busy",
        os: Os::Linux,
        when: |snapshot| convolves(snapshot, refused(2)),
        says: "no convolution was run on GPU 0 (RTX 4090): cuMemAlloc returned error 2 (memory could not be allocated)",
        unless: |snapshot| convolves(snapshot, refused(999)),
    },
];
