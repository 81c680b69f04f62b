//! The rules of `fix`.

rules! {
    command: "fix",
    introduction: "",

    NO_FIX {
        name: "no-fix",
        level: Refusal,
        meaning: "No change of packages ends an error. The finding names what stands in the way.",
        fix: "Make the change that the finding names: another driver or Python, a build from source, or one package less.",
    }

    FIX_NOT_MADE {
        name: "fix-not-made",
        level: Refusal,
        meaning: "There is a fix, and it was not made: you declined it, or it is one that kernfit leaves to you.",
        fix: "Make the changes that the report shows.",
    }

    FIX_PUT_BACK {
        name: "fix-put-back",
        level: Refusal,
        meaning: "A step failed or was interrupted, or the stack was no better afterwards. Everything is as it was before.",
        fix: "See to the cause that the finding gives, and run `kernfit fix` again.",
    }

    PIN_MOVED {
        name: "pin-moved",
        level: Warning,
        meaning: "Nothing works with a version that you require, so the fix takes another.",
        fix: "See that your program works with that release.",
    }

    OTHER_INDEX {
        name: "other-index",
        level: Warning,
        meaning: "The fix takes packages from a vendor's own index, which you have not configured.",
        fix: "Go on only if you trust that index.",
    }

    GPU_BUILD_KEPT {
        name: "gpu-build-kept",
        level: Note,
        meaning: "A plain install of the package that `--add` names would have replaced a GPU build, and the fix does not.",
        fix: "Add later packages with `kernfit fix --add` too.",
    }
}
