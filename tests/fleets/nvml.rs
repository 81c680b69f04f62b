//! A stand-in for NVML with two GPUs. It fails to start with the status in `NVML_STATUS`, and its
//! first GPU fails with that in `NVML_FIRST_GPU`.

const GPUS: [(&str, &str, i32, i32); 2] = [
    ("Tesla T4", "GPU-aaaa1111", 7, 5),
    ("NVIDIA B200", "GPU-bbbb2222", 10, 0),
];

unsafe fn write(text: &str, buffer: *mut u8) -> i32 {
    buffer.copy_from(format!("{text}\0").as_ptr(), text.len() + 1);
    0
}

#[no_mangle]
extern "C" fn nvmlInit_v2() -> i32 {
    std::env::var("NVML_STATUS").map_or(0, |status| status.parse().unwrap())
}

#[no_mangle]
extern "C" fn nvmlShutdown() -> i32 {
    0
}

#[no_mangle]
unsafe extern "C" fn nvmlSystemGetDriverVersion(buffer: *mut u8, _: u32) -> i32 {
    write("570.86.15", buffer)
}

#[no_mangle]
extern "C" fn nvmlDeviceGetCount_v2(count: &mut u32) -> i32 {
    *count = GPUS.len() as u32;
    0
}

#[no_mangle]
extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, handle: &mut usize) -> i32 {
    *handle = index as usize;
    let status = std::env::var("NVML_FIRST_GPU").ok().filter(|_| index == 0);
    status.map_or(0, |status| status.parse().unwrap())
}

#[no_mangle]
unsafe extern "C" fn nvmlDeviceGetName(handle: usize, buffer: *mut u8, _: u32) -> i32 {
    write(GPUS[handle].0, buffer)
}

#[no_mangle]
unsafe extern "C" fn nvmlDeviceGetUUID(handle: usize, buffer: *mut u8, _: u32) -> i32 {
    write(GPUS[handle].1, buffer)
}

#[no_mangle]
extern "C" fn nvmlDeviceGetCudaComputeCapability(handle: usize, major: &mut i32, minor: &mut i32) -> i32 {
    (_, _, *major, *minor) = GPUS[handle];
    0
}
