//! Starts CUDA through libcuda and lists its GPUs. It makes no context, so it takes no GPU memory.

use std::ffi::{CStr, c_char, c_int, c_uint};

use machine::children::WirePath;
use machine::platform;
use model::CudaVersion;
use model::child::CUDA_START;
use model::driver::{CudaStatus, Device, DriverReply};
use model::gpu::Capability;
use serde::{Deserialize, Serialize};

use super::{Job, Reporter, Vendor};

const COMPUTE_MODE: c_int = 20;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

/// What a worker reports of libcuda or NVML.
#[derive(Serialize, Deserialize)]
pub enum DriverEvent {
    /// The file that was loaded.
    File(WirePath),
    /// All answers so far.
    Reply(DriverReply),
}

/// Questions the libcuda at this path, or of this name.
#[derive(Serialize, Deserialize)]
pub struct AskCuda(pub WirePath);

impl Job for AskCuda {
    const NAME: &'static str = "cuda";
    type Event = DriverEvent;

    fn perform(self, reporter: &mut Reporter<DriverEvent>) {
        let Some((library, mut reply)) = load(&self.0, reporter) else { return };
        let cuda = LoadedCuda(library);
        let Some(init) = cuda.init() else {
            reply.load_error = Some(format!("{} has no cuInit", cuda.0.path.display()));
            return reporter.send(DriverEvent::Reply(reply));
        };
        reporter.step("cuDriverGetVersion", &cuda.0.path);
        reply.cuda = cuda.number("cuDriverGetVersion").ok().filter(|number| *number > 0).map(CudaVersion::decode);
        reporter.send(DriverEvent::Reply(reply.clone()));

        reporter.step(CUDA_START, &cuda.0.path);
        // SAFETY: the flags must be 0.
        let count = checked(unsafe { init(0) }).and_then(|()| {
            reporter.step("cuDeviceGetCount", &cuda.0.path);
            cuda.number("cuDeviceGetCount")
        });
        reply.status = Some(count.err().unwrap_or(0));
        for ordinal in 0..count.unwrap_or(0) {
            reporter.step(&format!("asking about GPU {ordinal}"), &cuda.0.path);
            reply.devices.push(cuda.device(ordinal).unwrap_or_else(failed_device));
        }
        reporter.send(DriverEvent::Reply(reply));
    }
}

/// Starts CUDA, whatever comes of it.
pub fn start_driver<Event: Serialize>(libcuda: &WirePath, reporter: &mut Reporter<Event>) {
    let Ok(cuda) = reporter.load(&libcuda.path()).map(LoadedCuda) else { return };
    reporter.step("cuDriverGetVersion", &cuda.0.path);
    let _ = cuda.number("cuDriverGetVersion");
    if let Some(init) = cuda.init() {
        reporter.step(CUDA_START, &cuda.0.path);
        // SAFETY: the flags must be 0.
        unsafe { init(0) };
    }
}

/// Loads a driver library, and reports which file that was or why there was none.
pub fn load(library: &WirePath, reporter: &mut Reporter<DriverEvent>) -> Option<(Vendor, DriverReply)> {
    let asked = library.path();
    let loaded = reporter.load(&asked);
    if let Some(file) = platform::loaded_libraries().iter().find(|file| loaded.is_ok() && file.ends_with(&asked)) {
        reporter.send(DriverEvent::File(file.into()));
    }
    let reply = DriverReply { load_error: loaded.as_ref().err().cloned(), ..DriverReply::default() };
    reporter.send(DriverEvent::Reply(reply.clone()));
    Some((loaded.ok()?, reply))
}

pub fn failed_device(status: u32) -> Device {
    Device { error: Some(status), ..Device::default() }
}

fn checked(status: c_uint) -> Result<(), u32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

struct LoadedCuda(Vendor);

impl LoadedCuda {
    /// What the driver itself gives for a name that it does not know.
    const NO_SUCH_FUNCTION: u32 = CudaStatus::NOT_FOUND.0;

    fn init(&self) -> Option<unsafe extern "system" fn(c_uint) -> c_uint> {
        // SAFETY: the signature is cuda.h's.
        unsafe { self.0.function("cuInit") }
    }

    /// Calls a function whose only parameter receives an `int`.
    fn number(&self, name: &str) -> Result<u32, u32> {
        let mut number: c_int = 0;
        // SAFETY: every caller names a function of this signature.
        checked(unsafe {
            self.0.function::<unsafe extern "system" fn(*mut c_int) -> c_uint>(name).ok_or(Self::NO_SUCH_FUNCTION)?(
                &raw mut number,
            )
        })?;
        Ok(number.try_into().unwrap_or(0))
    }

    /// Calls `name(&result, subject)`.
    ///
    /// # Safety
    /// The function must write no more than one `T`.
    unsafe fn ask<T: Default>(&self, name: &str, subject: c_int) -> Result<T, u32> {
        type Ask<T> = unsafe extern "system" fn(*mut T, c_int) -> c_uint;
        let mut result = T::default();
        // SAFETY: the caller vouches for the signature.
        checked(unsafe { self.0.function::<Ask<T>>(name).ok_or(Self::NO_SUCH_FUNCTION)?(&raw mut result, subject) })?;
        Ok(result)
    }

    fn attribute(&self, attribute: c_int, device: c_int) -> Result<u32, u32> {
        type Get = unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_uint;
        let mut value: c_int = 0;
        // SAFETY: the signature is cuda.h's.
        checked(unsafe {
            self.0.function::<Get>("cuDeviceGetAttribute").ok_or(Self::NO_SUCH_FUNCTION)?(
                &raw mut value,
                attribute,
                device,
            )
        })?;
        Ok(value.try_into().unwrap_or(0))
    }

    fn name(&self, device: c_int) -> Option<String> {
        type Get = unsafe extern "system" fn(*mut c_char, c_int, c_int) -> c_uint;
        let mut name = [0_u8; 256];
        // SAFETY: the signature is cuda.h's, and the length given leaves the last zero in place.
        checked(unsafe { self.0.function::<Get>("cuDeviceGetName")?(name.as_mut_ptr().cast(), 255, device) }).ok()?;
        Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
    }

    fn device(&self, ordinal: u32) -> Result<Device, u32> {
        // SAFETY: a CUdevice is an int.
        let device: c_int = unsafe { self.ask("cuDeviceGet", ordinal.cast_signed()) }?;
        // SAFETY: a CUuuid is 16 bytes. Only the newer call tells MIG instances apart.
        let uuid = unsafe { self.ask("cuDeviceGetUuid_v2", device).or_else(|_| self.ask("cuDeviceGetUuid", device)) };
        let capability =
            Capability::new(self.attribute(CAPABILITY_MAJOR, device)?, self.attribute(CAPABILITY_MINOR, device)?);
        Ok(Device {
            name: self.name(device),
            uuid: uuid.ok().map(uuid_text),
            capability: Some(capability),
            // SAFETY: the result is a size_t.
            memory: unsafe { self.ask::<usize>("cuDeviceTotalMem_v2", device) }.ok().map(|bytes| bytes as u64),
            compute_mode: self.attribute(COMPUTE_MODE, device).ok(),
            ..Device::default()
        })
    }
}

fn uuid_text(bytes: [u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes));
    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}
