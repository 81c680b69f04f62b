//! The rules of `slim`.

rules! {
    command: "slim",
    introduction: "With an error or `unknown-compatibility`, nothing is written.",

    INPUT_FAILS {
        name: "input-fails",
        level: Error,
        meaning: "A fleet GPU cannot run the input as it is, or the input has no GPU code.",
        fix: "Slim a build that runs there, or leave the GPU out with `--gpu` or `--vendor`.",
    }

    COMPRESSION_UNSUPPORTED {
        name: "compression-unsupported",
        level: Refusal,
        meaning: "`--compress` would put the code beyond the stated driver, the stated or installed ROCm, or the ROCm that the file is linked to.",
        fix: "Leave out `--compress`.",
    }

    VERIFICATION_FAILED {
        name: "verification-failed",
        level: Refusal,
        meaning: "The output, read again, is not what was planned.",
        fix: "Use the input, and report it as a fault of kernfit.",
    }

    PROPRIETARY_SKIPPED {
        name: "proprietary-skipped",
        level: Warning,
        meaning: "Files under NVIDIA's proprietary licence were copied unchanged. The message has the possible saving.",
        fix: "`--include-proprietary`, if your agreement allows it.",
    }

    PROPRIETARY_MODIFIED {
        name: "proprietary-modified",
        level: Warning,
        meaning: "Such files were slimmed.",
        fix: "Read the licence before you use or share the output.",
    }

    REWRITTEN_IN_PLACE {
        name: "rewritten-in-place",
        level: Warning,
        meaning: "A container could not be moved or cut out, so freed bytes stay in the file as zeros.",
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

    LEFT_WHOLE {
        name: "left-whole",
        level: Note,
        meaning: "Device code that slim does not touch, with the reason and the files.",
        fix: "Build for fewer targets.",
    }

    HOST_LIST_UNCHANGED {
        name: "host-list-unchanged",
        level: Note,
        meaning: "Host code still reports the old list of targets.",
        fix: "Ask `kernfit check` where the output runs.",
    }
}
