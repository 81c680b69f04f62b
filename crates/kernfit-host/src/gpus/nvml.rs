//! NVIDIA's GPUs and driver, from the driver's own management library.
#![allow(unsafe_code, reason = "NVML is a C library that is loaded at run time")]

use std::{
    env,
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    path::PathBuf,
};

use kernfit_target::{Device, nvidia::Capability};
use libloading::Library;

use super::naming::{Card, named};

/// NVML's longest string, a name or a UUID, takes 96 bytes.
const TEXT_SIZE: usize = 128;

type Handle = *mut c_void;
type Status = c_int;

// The values of `nvmlReturn_t`.
const SUCCESS: Status = 0;
const NO_PERMISSION: Status = 4;
const DRIVER_NOT_LOADED: Status = 9;
const GPU_IS_LOST: Status = 15;
const VERSION_MISMATCH: Status = 18;

pub(super) const DIFFERS_FROM_MODULE: &str =
    "the driver and its library differ in version, which a restart usually cures";

fn succeeded(status: Status) -> Result<(), String> {
    Err(match status {
        SUCCESS => return Ok(()),
        NO_PERMISSION => "this user may not open the GPU".to_owned(),
        DRIVER_NOT_LOADED => "the driver is not loaded".to_owned(),
        GPU_IS_LOST => "the GPU has stopped answering".to_owned(),
        VERSION_MISMATCH => DIFFERS_FROM_MODULE.to_owned(),
        status => format!("the driver reports NVML error {status}"),
    })
}

fn text(fill: impl FnOnce(*mut c_char, c_uint) -> Status) -> Result<String, String> {
    let mut buffer = [0u8; TEXT_SIZE];
    succeeded(fill(buffer.as_mut_ptr().cast(), TEXT_SIZE as c_uint - 1))?;
    let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    Ok(text.to_string_lossy().into_owned())
}

/// Where the driver puts the library. Windows would look for a bare name in the current folder too,
/// which may be an input.
fn places() -> Vec<PathBuf> {
    if !cfg!(windows) {
        return ["libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"]
            .map(PathBuf::from)
            .into();
    }
    let folders = [
        ("SystemRoot", "System32"),
        ("ProgramW6432", r"NVIDIA Corporation\NVSMI"),
    ];
    let place = |(variable, folder)| {
        let root = PathBuf::from(env::var_os(variable)?);
        Some(root.join(folder).join("nvml.dll"))
    };
    folders.into_iter().filter_map(place).collect()
}

/// In the order of their PCI addresses; one may fail alone. `None` where no driver is installed.
pub(super) fn cards() -> Option<Result<Vec<Result<Card, String>>, String>> {
    // SAFETY: this is the driver's library, which every CUDA program on the machine loads.
    let load = |place: PathBuf| unsafe { Library::new(place) }.ok();
    let library = places().into_iter().find_map(load)?;
    let cards = ask(&library);
    // NVML may have started threads, which unloading would pull the code from under.
    std::mem::forget(library);
    Some(cards)
}

fn ask(library: &Library) -> Result<Vec<Result<Card, String>>, String> {
    macro_rules! function {
        ($name:literal, $($argument:ty),*) => {
            *library
                .get::<unsafe extern "C" fn($($argument),*) -> Status>($name)
                .map_err(|error| error.to_string())?
        };
    }
    // SAFETY: the signatures are those of nvml.h, and every pointer is to a live value of its size.
    unsafe {
        let init = function!("nvmlInit_v2",);
        let shutdown = function!("nvmlShutdown",);
        let driver = function!("nvmlSystemGetDriverVersion", *mut c_char, c_uint);
        let count = function!("nvmlDeviceGetCount_v2", *mut c_uint);
        let handle = function!("nvmlDeviceGetHandleByIndex_v2", c_uint, *mut Handle);
        let name = function!("nvmlDeviceGetName", Handle, *mut c_char, c_uint);
        let uuid = function!("nvmlDeviceGetUUID", Handle, *mut c_char, c_uint);
        let capability = function!(
            "nvmlDeviceGetCudaComputeCapability",
            Handle,
            *mut c_int,
            *mut c_int
        );

        succeeded(init())?;
        // The first JetPack 6 releases do not tell theirs.
        let driver = text(|buffer, size| driver(buffer, size))
            .ok()
            .and_then(|text| text.parse().ok());
        let mut cards = 0;
        succeeded(count(&raw mut cards))?;
        let card = |index| {
            let (mut device, mut major, mut minor) = (std::ptr::null_mut(), 0, 0);
            succeeded(handle(index, &raw mut device))?;
            succeeded(capability(device, &raw mut major, &raw mut minor))?;
            let capability = Capability((10 * major + minor).unsigned_abs());
            let name = text(|buffer, size| name(device, buffer, size)).ok();
            let gpu = named(name.as_deref(), Device::nvidia(capability));
            let uuid = text(|buffer, size| uuid(device, buffer, size)).unwrap_or_default();
            Ok((gpu.with_versions(driver.as_ref(), None, None), uuid))
        };
        let cards = (0..cards).map(card).collect();
        shutdown();
        Ok(cards)
    }
}
