//! The rules of `slim`.

rules! {
    command: "slim",
    introduction: "With an error or `unknown-compatibility`, nothing is written.",

    INPUT_FAILS {
        name: "input-fails",
        level: Error,
        meaning: "One of the GPUs cannot run the input even before it is slimmed, or the input has no GPU code.",
        fix: "Slim a build that runs there, or leave the GPU out with `--gpu` or `--vendor`.",
    }

    FAILING_PACKAGE_KEPT {
        name: "failing-package-kept",
        level: Warning,
        meaning: "A package does not run on one of the GPUs. slim would not change it anyway, so it is copied and the rest is slimmed.",
        fix: "If your program uses that package, run `kernfit check` for a build that works.",
    }

    COMPRESSION_UNSUPPORTED {
        name: "compression-unsupported",
        level: Refusal,
        meaning: "The driver or ROCm is too old to load the code that `--compress` would write.",
        fix: "Leave out `--compress`.",
    }

    VERIFICATION_FAILED {
        name: "verification-failed",
        level: Refusal,
        meaning: "kernfit read its own output again, and it is not what was planned.",
        fix: "Use the input, and report it as a fault of kernfit.",
    }

    PROPRIETARY_SKIPPED {
        name: "proprietary-skipped",
        level: Warning,
        meaning: "NVIDIA's closed code was left as it is, in its own files or linked into another library. The message has the possible saving.",
        fix: "`--include-proprietary`, if your agreement allows it.",
    }

    PROPRIETARY_MODIFIED {
        name: "proprietary-modified",
        level: Warning,
        meaning: "NVIDIA's closed code was slimmed, although its licence forbids that.",
        fix: "Read the licence before you use or share the output.",
    }

    REWRITTEN_IN_PLACE {
        name: "rewritten-in-place",
        level: Warning,
        meaning: "Removed code stays in a file as zeros, because what follows it could not be moved.",
        fix: "A download needs no fix, since zeros compress. To save disk too, slim the objects before the link.",
    }

    WHEEL_MISNAMED {
        name: "wheel-misnamed",
        level: Warning,
        meaning: "The name given to `-o` is not the slimmed wheel's proper name, so an installer may refuse it.",
        fix: "Give `-o` a folder.",
    }

    FEATURE_VARIANT_REMOVED {
        name: "feature-variant-removed",
        level: Warning,
        meaning: "Code for a fleet GPU under another xnack or sramecc setting was removed.",
        fix: "Name that setting too: `--gpu gfx90a:xnack+`.",
    }

    PLATFORMS_LEFT_OUT {
        name: "platforms-left-out",
        level: Warning,
        meaning: "The input has images for several platforms, and the output has only the one that was slimmed.",
        fix: "Slim each platform that you need with `--platform`.",
    }

    LEFT_WHOLE {
        name: "left-whole",
        level: Note,
        meaning: "Some GPU code was not slimmed. The message has the reason and the files.",
        fix: "Build for fewer GPUs.",
    }

    HOST_LIST_UNCHANGED {
        name: "host-list-unchanged",
        level: Note,
        meaning: "The slimmed software still lists every GPU that it was built for.",
        fix: "Run `kernfit check` on the output to see where it works.",
    }
}
