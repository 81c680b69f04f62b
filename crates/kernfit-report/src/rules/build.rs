//! The rules of `build`.

rules! {
    command: "build",
    introduction: "`build` also gives the findings of `check` on what it made.",

    TOOLCHAIN_UNFIT {
        name: "toolchain-unfit",
        level: Refusal,
        meaning: "nvcc does not suit a GPU, its driver, the framework's CUDA, the host compiler or the C library's headers.",
        fix: "Install the toolkit that the finding names, or add `--ignore-toolchain`.",
    }

    LIST_LACKS_GPU {
        name: "list-lacks-gpu",
        level: Warning,
        meaning: "The project's own list of targets leaves a GPU without code.",
        fix: "Set the variable that the finding names, or add `--add-targets`.",
    }

    NOTHING_COMPILED {
        name: "nothing-compiled",
        level: Warning,
        meaning: "The command called no GPU compiler that kernfit could see.",
        fix: "Clean the build, and make it build from source.",
    }

    COMPILE_KILLED {
        name: "compile-killed",
        level: Note,
        meaning: "The system killed a compile for want of memory, and it was run again alone.",
        fix: "If it was killed again, that one file needs more memory than is free.",
    }
}
