//! The rules of `find`.

rules! {
    command: "find",
    introduction: "",

    NO_WORKING_SET {
        name: "no-working-set",
        level: Refusal,
        meaning: "No releases of the packages fit together and pass `check` on every GPU.",
        fix: "Make the change that the finding names: another driver, Python or release, or a build from source.",
    }

    DECLARED_BUILD {
        name: "declared-build",
        level: Note,
        meaning: "The answer is a build in a vendor's own index that was not read. It rests on the GPUs that the vendor's release scripts declare.",
        fix: "Run `kernfit check` after you have installed it.",
    }

    MACHINE_CODE_PREFERRED {
        name: "machine-code-preferred",
        level: Note,
        meaning: "A newer release works only by compiling its kernels at first use, so a recent one with machine code for the GPU was chosen.",
        fix: "Ask for the newer release by its version if you need it.",
    }
}
