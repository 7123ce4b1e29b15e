//! The job that runs one tiny convolution on a GPU.
//!
//! The signatures and constants are those of cuda.h and cuDNN's headers. A test compiles a stand-in
//! against the real headers, so a mistake here gives a wrong result there.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use machine::children::WirePath;
use model::child::LOADING;
use model::convolution::Refusal;
use serde::{Deserialize, Serialize};

use super::{Job, Reporter, Vendor};
use crate::worker::load::Opening;

const TENSOR_NCHW: c_int = 0;
const DATA_FLOAT: c_int = 0;
const CROSS_CORRELATION: c_int = 1;
/// `CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM`, which needs no workspace.
const IMPLICIT_GEMM: c_int = 0;

type Handle = *mut c_void;
type DeviceMemory = u64;

/// A tensor with its dimensions: count, channels, height, width.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    /// The dimensions.
    pub shape: [c_int; 4],
    /// In that order, the last dimension varying fastest.
    pub values: Vec<f32>,
}

/// Convolves `image` with `filters`, with no padding and a stride of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConvolutionJob {
    /// The driver's library.
    pub libcuda: WirePath,
    /// How to get at cuDNN.
    pub opening: Opening,
    /// The GPU's number in CUDA.
    pub ordinal: c_int,
    /// The input.
    pub image: Tensor,
    /// The weights.
    pub filters: Tensor,
    /// What the output holds beforehand.
    pub output: Tensor,
}

/// Calls a function that returns a status, and returns a [`Refusal`] unless that is 0.
macro_rules! call {
    ($reporter:ident, $library:ident . $name:ident ( $($argument:expr => $type:ty),* )) => {{
        let name = stringify!($name);
        $reporter.step(name, &$library.path);
        // SAFETY: the types are the header's, and every pointer outlives the call.
        let status = unsafe { $library.function::<unsafe extern "system" fn($($type),*) -> u32>(name).map(|function| function($($argument),*)) };
        if status != Some(0) {
            return Err(Refusal { call: name.to_owned(), status, message: last_error(&$library) });
        }
    }};
}

fn last_error(library: &Vendor) -> String {
    let mut message = [0u8; 512];
    // SAFETY: the type is cudnn_graph.h's, and the buffer is as long as stated.
    unsafe {
        if let Some(read) = library.function::<unsafe extern "system" fn(*mut c_char, usize)>("cudnnGetLastErrorString")
        {
            read(message.as_mut_ptr().cast(), message.len() - 1);
        }
    }
    std::ffi::CStr::from_bytes_until_nul(&message).map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

impl Job for ConvolutionJob {
    const NAME: &'static str = "convolution";
    /// The output's values as bits, since JSON has no NaN.
    type Event = Result<Vec<u32>, Refusal>;

    fn perform(self, reporter: &mut Reporter<Self::Event>) {
        let result = self.convolve(reporter);
        reporter.send(result);
    }
}

type ConvolutionReporter = Reporter<Result<Vec<u32>, Refusal>>;

impl ConvolutionJob {
    fn convolve(&self, reporter: &mut ConvolutionReporter) -> Result<Vec<u32>, Refusal> {
        let not_loaded = |message| Refusal { call: LOADING.to_owned(), status: None, message };
        let cuda = reporter.load(&self.libcuda.path()).map_err(not_loaded)?;
        let (mut device, mut context): (c_int, Handle) = (0, null_mut());
        call!(reporter, cuda.cuInit(0 => u32));
        call!(reporter, cuda.cuDeviceGet(&raw mut device => *mut c_int, self.ordinal => c_int));
        call!(reporter, cuda.cuDevicePrimaryCtxRetain(&raw mut context => *mut Handle, device => c_int));
        call!(reporter, cuda.cuCtxSetCurrent(context => Handle));

        let cudnn = self.opening.perform(reporter).map_err(|(_, message)| not_loaded(message))?;
        let (mut handle, mut filters, mut convolution): (Handle, Handle, Handle) = (null_mut(), null_mut(), null_mut());
        call!(reporter, cudnn.cudnnCreate(&raw mut handle => *mut Handle));
        let (image, output) = (describe(reporter, &cudnn, &self.image)?, describe(reporter, &cudnn, &self.output)?);
        let [k, c, h, w] = self.filters.shape;
        call!(reporter, cudnn.cudnnCreateFilterDescriptor(&raw mut filters => *mut Handle));
        call!(reporter, cudnn.cudnnSetFilter4dDescriptor(
            filters => Handle, DATA_FLOAT => c_int, TENSOR_NCHW => c_int, k => c_int, c => c_int, h => c_int, w => c_int
        ));
        call!(reporter, cudnn.cudnnCreateConvolutionDescriptor(&raw mut convolution => *mut Handle));
        call!(reporter, cudnn.cudnnSetConvolution2dDescriptor(
            convolution => Handle, 0 => c_int, 0 => c_int, 1 => c_int, 1 => c_int, 1 => c_int, 1 => c_int,
            CROSS_CORRELATION => c_int, DATA_FLOAT => c_int
        ));

        let x = upload(reporter, &cuda, &self.image)?;
        let weights = upload(reporter, &cuda, &self.filters)?;
        let y = upload(reporter, &cuda, &self.output)?;
        let (alpha, beta) = (1.0f32, 0.0f32);
        call!(reporter, cudnn.cudnnConvolutionForward(
            handle => Handle, &raw const alpha => *const f32, image => Handle, x => DeviceMemory,
            filters => Handle, weights => DeviceMemory, convolution => Handle, IMPLICIT_GEMM => c_int,
            0 => DeviceMemory, 0 => usize, &raw const beta => *const f32, output => Handle, y => DeviceMemory
        ));
        let mut result = vec![0u32; self.output.values.len()];
        call!(reporter, cuda.cuCtxSynchronize());
        call!(reporter, cuda.cuMemcpyDtoH_v2(result.as_mut_ptr() => *mut u32, y => DeviceMemory, result.len() * 4 => usize));
        Ok(result)
    }
}

fn describe(reporter: &mut ConvolutionReporter, cudnn: &Vendor, tensor: &Tensor) -> Result<Handle, Refusal> {
    let (mut descriptor, [n, c, h, w]): (Handle, _) = (null_mut(), tensor.shape);
    call!(reporter, cudnn.cudnnCreateTensorDescriptor(&raw mut descriptor => *mut Handle));
    call!(reporter, cudnn.cudnnSetTensor4dDescriptor(
        descriptor => Handle, TENSOR_NCHW => c_int, DATA_FLOAT => c_int, n => c_int, c => c_int, h => c_int, w => c_int
    ));
    Ok(descriptor)
}

fn upload(reporter: &mut ConvolutionReporter, cuda: &Vendor, tensor: &Tensor) -> Result<DeviceMemory, Refusal> {
    let (mut memory, size): (DeviceMemory, _) = (0, size_of_val(tensor.values.as_slice()));
    call!(reporter, cuda.cuMemAlloc_v2(&raw mut memory => *mut DeviceMemory, size => usize));
    call!(reporter, cuda.cuMemcpyHtoD_v2(memory => DeviceMemory, tensor.values.as_ptr() => *const f32, size => usize));
    Ok(memory)
}
