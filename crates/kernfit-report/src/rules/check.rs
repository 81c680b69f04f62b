//! The rules of `check`.

rules! {
    command: "check",
    introduction: "A finding about a dependency that the program can work without, such as cuSPARSELt, is a note. `plan` and `slim` ask the same judge, so they give some of these rules too.",

    NO_CODE_FOR_GPU {
        name: "no-code-for-gpu",
        level: Error,
        meaning: "The main code has nothing that the GPU can load, or its publisher has dropped the GPU. Programs report this as \"no kernel image is available\".",
        fix: "Install or make a build with the target that is named.",
    }

    PARTIAL_COVERAGE {
        name: "partial-coverage",
        level: Warning,
        meaning: "A large part of the package's own code has nothing for the GPU, and fails when it is called.",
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
        meaning: "The NVIDIA driver or ROCm is too old for the build or for the GPU.",
        fix: "Upgrade it, or use a build that is made with an older toolkit.",
    }

    DRIVER_DROPPED_GPU {
        name: "driver-dropped-gpu",
        level: Error,
        meaning: "The NVIDIA driver is newer than the last branch that supports the GPU.",
        fix: "Install a driver of the branch that is named.",
    }

    PTX_TOO_NEW {
        name: "ptx-too-new",
        level: Error,
        meaning: "Some code can reach the GPU only as PTX, which is newer than the driver can compile.",
        fix: "Upgrade the driver, or use a build that has machine code for the GPU.",
    }

    JIT_ONLY {
        name: "jit-only",
        level: Warning,
        meaning: "Some code is compiled from PTX or SPIR-V at first use, which is slow and may not work.",
        fix: "Use a build that has machine code for the GPU.",
    }

    COMPILED_AT_RUN_TIME {
        name: "compiled-at-run-time",
        level: Note,
        meaning: "The package has no precompiled main code, and compiles its kernels while it runs. kernfit checks the compiler, and cannot see those kernels.",
        fix: "None is needed. The package's documentation says which GPUs its kernels support.",
    }

    NO_GPU_CODE {
        name: "no-gpu-code",
        level: Error,
        meaning: "Nothing in the input can use a GPU.",
        fix: "Install a GPU build.",
    }

    CPU_ONLY_BUILD {
        name: "cpu-only-build",
        level: Warning,
        meaning: "A CPU-only build is installed beside GPU packages. It is an error for a framework that those packages extend, a warning for PyTorch otherwise and for the namesake of a GPU wheel, and a note for any other package.",
        fix: "Install its GPU build.",
    }

    SPECIALISED_UNCOVERED {
        name: "specialised-uncovered",
        level: Note,
        meaning: "Most of a file is a back end for other GPUs, such as FlashAttention 3. A call that reaches it fails.",
        fix: "If an operation fails, ask about its kernel with `--kernel`.",
    }

    NOT_JUDGED {
        name: "not-judged",
        level: Note,
        meaning: "A package has GPU code only in files or data that it picks from by its own rules.",
        fix: "See its documentation for the GPUs that it supports.",
    }

    SIDE_FILES_MISSING {
        name: "side-files-missing",
        level: Error,
        meaning: "rocBLAS lacks its Tensile files for the GPU, or a library lacks its kpack archive. It is a warning for hipBLASLt, AOTriton and MIOpen, which programs work without.",
        fix: "Install the piece that is named.",
    }

    LIBRARY_MISSING {
        name: "library-missing",
        level: Error,
        meaning: "A library that the package links or must open cannot be reached: it is not there, is there only in another major version, or is installed where its user does not look. It is a warning if the machine that has the GPU may supply it, or if the program can load it first.",
        fix: "Install the package that is named, or a build for the libraries that you have.",
    }

    LIBRARY_NEEDED {
        name: "library-needed",
        level: Note,
        meaning: "A wheel or file will need these GPU libraries once it is installed, or a plug-in of an installed package lacks them.",
        fix: "Check the environment that it is installed in. A plug-in needs its libraries only if you use it.",
    }

    SYMBOL_MISSING {
        name: "symbol-missing",
        level: Error,
        meaning: "A library is there, and lacks a symbol or a symbol version that the main code needs. Programs report this as \"undefined symbol\".",
        fix: "Install releases of the two packages that were built for each other.",
    }

    LIBRARY_TOO_OLD {
        name: "library-too-old",
        level: Error,
        meaning: "glibc, libstdc++, cuDNN or the like is older than the one that the package was built against.",
        fix: "Install a later release of that library, or an earlier build of the package.",
    }

    LOAD_FAILED {
        name: "load-failed",
        level: Error,
        meaning: "With `--try`, a package failed to load, and no other rule explains why. The finding has the real message.",
        fix: "Mend what the message names.",
    }

    NOT_TRIED {
        name: "not-tried",
        level: Note,
        meaning: "With `--try`, a package needs a GPU or a driver that this machine lacks, so only the prediction is known.",
        fix: "Try it on a machine that has the GPU.",
    }

    THROUGH_LIBRARIES {
        name: "through-libraries",
        level: Note,
        meaning: "The package has no kernels of its own, and uses the GPU through libraries that it links.",
        fix: "None is needed. Check the environment that has those libraries.",
    }

    REQUIREMENT_CONFLICT {
        name: "requirement-conflict",
        level: Error,
        meaning: "A GPU package's own metadata rules out the installed framework or runtime. It is a warning if only the patch level differs, if a toolkit's library is newer within its major version, or if the other package is neither.",
        fix: "Install the version that is required, or a release that is made for the installed one.",
    }

    FILES_OVERWRITTEN {
        name: "files-overwritten",
        level: Error,
        meaning: "Two packages own the same libraries, and that has broken one. It is a warning if nothing is seen to be broken, or if they are not installed yet.",
        fix: "Uninstall both, and install only the one that you want.",
    }

    COMPILER_TOO_OLD {
        name: "compiler-too-old",
        level: Error,
        meaning: "NVRTC, nvJitLink or ptxas does not know the GPU yet. It is a warning unless a package cannot work without that compiler.",
        fix: "Install a newer one.",
    }

    COMPILER_DROPPED_GPU {
        name: "compiler-dropped-gpu",
        level: Error,
        meaning: "NVRTC, nvJitLink or ptxas does not know the GPU any more. It is a warning unless a package cannot work without that compiler.",
        fix: "Install an older one.",
    }

    COMPILER_MISSING {
        name: "compiler-missing",
        level: Error,
        meaning: "A package builds code while it runs, and lacks nvcc, a C compiler or `Python.h`. It is a warning or a note where only some operations need that, or where the machine with the GPU may have it.",
        fix: "Install the tool that is named.",
    }

    COMPILER_TOO_NEW {
        name: "compiler-too-new",
        level: Error,
        meaning: "A package cannot work without a run-time compiler whose output the driver cannot load. Programs report this as error 222.",
        fix: "Upgrade the driver, or install the compiler's release that is named.",
    }

    RUNTIME_UNUSED {
        name: "runtime-unused",
        level: Warning,
        meaning: "`--cuda`, `--rocm` or `--driver` had no effect on the answer. It is a warning where the packages are built for a later CUDA than the stated one, and else a note.",
        fix: "If the number is the \"CUDA Version\" that nvidia-smi shows, give it as `--driver-cuda`.",
    }

    IMAGE_REQUIREMENT_UNMET {
        name: "image-requirement-unmet",
        level: Undecided,
        meaning: "The machine does not meet the image's `NVIDIA_REQUIRE_CUDA`. NVIDIA's container runtime then refuses to start it, except in CDI mode. With `--container-mode legacy` it is an error.",
        fix: "Upgrade the driver, or build on a base image for an older CUDA.",
    }

    DRIVER_UNUSABLE {
        name: "driver-unusable",
        level: Error,
        meaning: "The machine has GPUs of a vendor, and the process can use none of them, whatever its packages are.",
        fix: "Take the step that the finding names. kernfit changes nothing on the machine.",
    }

    DRIVER_SHADOWED {
        name: "driver-shadowed",
        level: Error,
        meaning: "The `libcuda` that would be loaded is a stub, or does not suit the kernel's driver or the GPU.",
        fix: "Take that file's folder off the loader's path.",
    }

    FORWARD_COMPATIBILITY {
        name: "forward-compatibility",
        level: Note,
        meaning: "The image's `cuda-compat` package lifts the older driver of a data-centre GPU, so the code is judged against the image's own driver.",
        fix: "None is needed.",
    }

    WRONG_HOST {
        name: "wrong-host",
        level: Error,
        meaning: "The image or package is built for another processor than the GPU's machine has.",
        fix: "Use the build for that processor.",
    }

    TARGET_MISSING {
        name: "target-missing",
        level: Error,
        meaning: "An expected target was not shipped. It is a warning if only some files, or an unrelated package, lack it.",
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
        meaning: "The artifact or its GPU code is larger than `[budget]` allows.",
        fix: "Drop targets, or compress the code.",
    }

    NEAR_RELOCATION_LIMIT {
        name: "near-relocation-limit",
        level: Warning,
        meaning: "A library loads over 80% of the 2 GiB that 32-bit relocations reach.",
        fix: "Drop targets, compress the code, or split the library.",
    }

    UNUSED_ALLOWANCE {
        name: "unused-allowance",
        level: Note,
        meaning: "An `[[allow]]` entry for one of these rules matches no finding, or an entry names no rule that can be allowed.",
        fix: "Remove or correct it.",
    }

    PASTED_TEXT {
        name: "pasted-text",
        level: Note,
        meaning: "This is what `--pasted` took from the text: the GPUs, the driver and the versions.",
        fix: "Correct it with `--gpu` and `--driver` if it is wrong.",
    }

    PASTED_TWO_WAYS {
        name: "pasted-two-ways",
        level: Undecided,
        meaning: "The pasted text gives two drivers, two versions of one package, or GPUs that may not all be the reporter's.",
        fix: "Say which is meant, with `--gpu` or `--driver`, or by taking the other out of the text.",
    }

    PASTED_ERROR_UNEXPLAINED {
        name: "pasted-error-unexplained",
        level: Undecided,
        meaning: "The pasted text tells of a failure, and does not show enough to settle its cause.",
        fix: "Ask the reporter to run `kernfit check` in that environment.",
    }
}
