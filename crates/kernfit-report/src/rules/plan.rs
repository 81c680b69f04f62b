//! The rules of `plan`.

rules! {
    command: "plan",
    introduction: "",

    EMPTY_TARGET_LIST {
        name: "empty-target-list",
        level: Error,
        meaning: "The list is empty.",
        fix: "Name a target; see that its variable is set.",
    }

    TARGET_NOT_IN_TOOLKIT {
        name: "target-not-in-toolkit",
        level: Error,
        meaning: "The toolkit is too old for a target, or none has it.",
        fix: "Use a later toolkit.",
    }

    TARGET_DROPPED {
        name: "target-dropped",
        level: Error,
        meaning: "The toolkit no longer builds a target, as CUDA 13 no longer builds sm_70.",
        fix: "Use an earlier toolkit.",
    }

    TARGET_RENAMED {
        name: "target-renamed",
        level: Error,
        meaning: "Thor is sm_101 through CUDA 12.9, and sm_110 after.",
        fix: "Write the other name.",
    }

    TARGETS_CONFLICT {
        name: "targets-conflict",
        level: Error,
        meaning: "The compiler refuses a target or a pair: sm_100 with sm_100f, gfx90a with gfx90a:xnack+.",
        fix: "Keep one.",
    }

    TARGET_REFUSED {
        name: "target-refused",
        level: Error,
        meaning: "PyTorch's extension builder does not accept a target: `10.0f` in any release, `10.1` after 2.8. A warning for an AMD generic target, which some projects refuse.",
        fix: "Write the target that it accepts, or name the release with `--torch`.",
    }

    REDUNDANT_TARGET {
        name: "redundant-target",
        level: Warning,
        meaning: "A target is repeated, or its `a` form serves every GPU that it does: 9.0 beside 9.0a.",
        fix: "Leave it out.",
    }

    UNKNOWN_TARGET {
        name: "unknown-target",
        level: Warning,
        meaning: "A target is misspelt, or newer than the tables.",
        fix: "Look it up with `kernfit gpus`.",
    }

    ASSUMED_SPELLING {
        name: "assumed-spelling",
        level: Note,
        meaning: "Build tools read this spelling of a list in different ways, and one of them was assumed.",
        fix: "Add `--dialect`.",
    }

    OLDER_TARGET {
        name: "older-target",
        level: Note,
        meaning: "A GPU is served by an older or a generic target, whose code cannot use some of what the GPU has.",
        fix: "Add the GPU's own target if the kernels would use that.",
    }

    GENERIC_TARGET {
        name: "generic-target",
        level: Note,
        meaning: "A planned AMD generic target needs ROCm 6.4, and lacks some instructions.",
        fix: "Add `--prefer speed`.",
    }

    COMPONENT_OFF {
        name: "component-off",
        level: Note,
        meaning: "No target is left for a component.",
        fix: "Do not compile its sources, or the code that calls it.",
    }

    COMPONENT_SKIPS_GPU {
        name: "component-skips-gpu",
        level: Note,
        meaning: "A component is not built for a GPU of the fleet.",
        fix: "Make sure that the program does not need it on that GPU.",
    }
}
