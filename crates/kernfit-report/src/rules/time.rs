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
        meaning: "A what-if names a target that was not measured.",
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
        meaning: "Compiles took over 1.25 times their CPU time.",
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
        meaning: "There is only a Ninja log, so each step is cut into equal parts.",
        fix: "Wrap a clean build.",
    }

    REPLACEMENT_NEEDED {
        name: "replacement-needed",
        level: Warning,
        meaning: "A what-if drops the only target that some files have for a GPU that its list still serves. It is charged for compiling them for another.",
        fix: "Keep that target for those files, or see that the build compiles them for the other.",
    }

    UNEVEN_TARGETS {
        name: "uneven-targets",
        level: Note,
        meaning: "Some files were compiled for none of a what-if's targets, and count with their shared time only.",
        fix: "Add their time if the new list would compile them.",
    }
}
