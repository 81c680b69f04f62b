//! The rules of `check`.

rules! {
    command: "check",
    introduction: "",

    NO_CODE_FOR_GPU {
        name: "no-code-for-gpu",
        level: Error,
        meaning: "No core unit has code that the GPU can load: \"no kernel image is available\".",
        fix: "Install or make a build with the target that is named.",
    }

    PARTIAL_COVERAGE {
        name: "partial-coverage",
        level: Warning,
        meaning: "Some core units have none, and fail when they are called.",
        fix: "Install or make a build with the target that is named.",
    }

    WRONG_VENDOR {
        name: "wrong-vendor",
        level: Error,
        meaning: "The code is for another vendor's GPUs. Beside code for this GPU's vendor it is a note.",
        fix: "Install the build for this vendor.",
    }

    DRIVER_TOO_OLD {
        name: "driver-too-old",
        level: Error,
        meaning: "The NVIDIA driver or ROCm is too old for the build or the GPU.",
        fix: "Upgrade it, or use an older toolkit's build.",
    }

    PTX_TOO_NEW {
        name: "ptx-too-new",
        level: Error,
        meaning: "The only route is PTX that is newer than the driver.",
        fix: "Upgrade the driver, or build machine code.",
    }

    JIT_ONLY {
        name: "jit-only",
        level: Warning,
        meaning: "Some code is compiled at first use, which is slow and may not work.",
        fix: "Build machine code for the GPU.",
    }

    NO_GPU_CODE {
        name: "no-gpu-code",
        level: Error,
        meaning: "The input has no GPU code at all.",
        fix: "Install a GPU build.",
    }

    CPU_ONLY_BUILD {
        name: "cpu-only-build",
        level: Warning,
        meaning: "A CPU-only build is installed beside GPU packages.",
        fix: "Install its GPU build.",
    }

    SPECIALISED_UNCOVERED {
        name: "specialised-uncovered",
        level: Note,
        meaning: "Most of a file's units are for other GPUs.",
        fix: "Ask about a kernel with `--kernel`.",
    }

    NOT_JUDGED {
        name: "not-judged",
        level: Note,
        meaning: "A package loads its GPU code by its own means.",
        fix: "See its documentation.",
    }

    SIDE_FILES_MISSING {
        name: "side-files-missing",
        level: Error,
        meaning: "Tensile or AOTriton files, or a kpack archive, are missing for the GPU.",
        fix: "Install the piece that is named.",
    }

    COMPILER_TOO_OLD {
        name: "compiler-too-old",
        level: Warning,
        meaning: "NVRTC, nvJitLink or ptxas does not know the GPU yet.",
        fix: "Install a newer one.",
    }

    COMPILER_DROPPED_GPU {
        name: "compiler-dropped-gpu",
        level: Warning,
        meaning: "It does not know the GPU any more.",
        fix: "Install an older one.",
    }

    TARGET_MISSING {
        name: "target-missing",
        level: Error,
        meaning: "An expected target was not shipped.",
        fix: "See that the list reaches the compiler, or declare a component.",
    }

    TARGET_UNEXPECTED {
        name: "target-unexpected",
        level: Warning,
        meaning: "A target was shipped that nobody asked for.",
        fix: "Find where the build adds it.",
    }

    OVER_BUDGET {
        name: "over-budget",
        level: Error,
        meaning: "The artifact or its GPU code is larger than `[budget]`.",
        fix: "Drop targets, or compress.",
    }

    NEAR_RELOCATION_LIMIT {
        name: "near-relocation-limit",
        level: Warning,
        meaning: "A library loads over 80% of the 2 GiB that 32-bit relocations reach.",
        fix: "Drop targets, compress, or split it.",
    }

    UNUSED_ALLOWANCE {
        name: "unused-allowance",
        level: Note,
        meaning: "An `[[allow]]` entry matches no finding.",
        fix: "Remove or correct it.",
    }
}
