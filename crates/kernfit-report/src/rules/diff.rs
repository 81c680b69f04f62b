//! The rules of `diff`.

rules! {
    command: "diff",
    introduction: "",

    GPU_LOST {
        name: "gpu-lost",
        level: Error,
        meaning: "The new release runs less of itself, or nothing, on a GPU.",
        fix: "Restore the target, or allow the loss.",
    }

    NATIVE_TO_JIT {
        name: "native-to-jit",
        level: Warning,
        meaning: "A GPU's machine code has given way to PTX or SPIR-V.",
        fix: "Restore the target, or allow the loss.",
    }

    FLOOR_RAISED {
        name: "floor-raised",
        level: Warning,
        meaning: "The lowest driver or ROCm has risen; in `slim`, by `--compress`.",
        fix: "Say so in the release notes; in `slim`, state `--driver` or `--rocm`.",
    }

    FILE_LOST_GPU {
        name: "file-lost-gpu",
        level: Warning,
        meaning: "A file has nothing left for a GPU that the package keeps.",
        fix: "Restore its targets.",
    }

    KERNEL_LOST_GPU {
        name: "kernel-lost-gpu",
        level: Warning,
        meaning: "Kernels have lost a GPU that the package keeps.",
        fix: "Restore their targets.",
    }
}
