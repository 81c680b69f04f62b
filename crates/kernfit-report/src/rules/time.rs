//! The rules of `time`.

rules! {
    command: "time",
    introduction: "`time` also reports `redundant-target`, with what the target costs.",

    NO_GPU_COMPILES {
        name: "no-gpu-compiles",
        level: Error,
        meaning: "No compile by nvcc, or by clang for HIP, was recorded.",
        fix: "Clean the build first.",
    }

    TARGET_NOT_BUILT {
        name: "target-not-built",
        level: Undecided,
        meaning: "A `--what-if` names a target that was not measured.",
        fix: "Measure one build that has every target in question.",
    }

    TARGET_NOT_ASKED_FOR {
        name: "target-not-asked-for",
        level: Warning,
        meaning: "Time went to a target that is not in the build's list.",
        fix: "Find the flag that adds it, or the compile that lacks the list.",
    }

    COMPILE_FAILED {
        name: "compile-failed",
        level: Warning,
        meaning: "The build or a compile failed, so files are missing.",
        fix: "Measure a build that succeeds.",
    }

    MACHINE_OVERLOADED {
        name: "machine-overloaded",
        level: Warning,
        meaning: "Compiles waited for a CPU, and took over 1.25 times as long as they worked.",
        fix: "Use fewer jobs or `--threads`, and a quiet machine.",
    }

    CACHE_HID_WORK {
        name: "cache-hid-work",
        level: Warning,
        meaning: "No compiler ran for a GPU file that was built.",
        fix: "Turn the compiler cache off.",
    }

    UNATTRIBUTED_TIME {
        name: "unattributed-time",
        level: Warning,
        meaning: "clang's log does not say which target some time went to.",
        fix: "Add `--targets` or `compile_commands.json`; avoid the new offload driver.",
    }

    ROUGH_GUESS {
        name: "rough-guess",
        level: Warning,
        meaning: "There is only a Ninja log, so each file's time is divided equally among its targets.",
        fix: "Run a clean build as `kernfit time -- COMMAND`.",
    }

    REPLACEMENT_NEEDED {
        name: "replacement-needed",
        level: Warning,
        meaning: "With a `--what-if` list, some files would lose their only code for a GPU that the list is meant to serve. The prediction includes compiling them for another target.",
        fix: "Keep that target for those files, or see that the build compiles them for the other.",
    }

    UNEVEN_TARGETS {
        name: "uneven-targets",
        level: Note,
        meaning: "Some files were compiled for none of the targets of a `--what-if`, so the prediction counts only their host code.",
        fix: "Add their time if the new list would compile them.",
    }
}
