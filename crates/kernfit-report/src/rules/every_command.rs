//! The rules of every command.

rules! {
    command: "every command",
    introduction: "",

    UNREADABLE_INPUT {
        name: "unreadable-input",
        level: Unreadable,
        meaning: "A file or member is missing, damaged, past a limit, or of no known kind. The rest is still read.",
        fix: "Check the path, or fetch or build the file again.",
    }

    BAD_USAGE {
        name: "bad-usage",
        level: Unreadable,
        meaning: "The command could not begin or end its work, because of a flag, a GPU's name, the configuration or a file. Only JSON reports have this finding; the message also goes to standard error.",
        fix: "Correct what the message names.",
    }

    CATALOGUE_STAND_IN {
        name: "catalogue-stand-in",
        level: Note,
        meaning: "A wheel was not downloaded, because the catalogue has the same release's wheel for another Python, and knows this one by its digest as the publisher's own.",
        fix: "Add `--no-cache` to read the very file.",
    }

    INSTALLER_CHOICE {
        name: "installer-choice",
        level: Note,
        meaning: "pip and uv may choose different files here, or a setting has no effect. The finding says whose choice was judged.",
        fix: "Add `--installer pip` or `--installer uv` for the other one's choice.",
    }

    PACKAGE_NOT_READ {
        name: "package-not-read",
        level: Undecided,
        meaning: "A required package has no wheel, so an installer would build it from source, which kernfit never does. The other packages are still judged. It is a note for the project itself.",
        fix: "Build or install it and check the result, or leave it out with `--skip`.",
    }

    UNKNOWN_COMPATIBILITY {
        name: "unknown-compatibility",
        level: Undecided,
        meaning: "The vendor's rules do not say, no kernel has the name asked for, or a fleet's GPU could not be identified.",
        fix: "Try it on the GPU, or build for the GPU's own target.",
    }

    HIDDEN_BYTES {
        name: "hidden-bytes",
        level: Note,
        meaning: "Later layers of an image delete or replace files, which every pull still downloads.",
        fix: "Remove them in the step that adds them.",
    }

    OTHER_PLATFORMS {
        name: "other-platforms",
        level: Note,
        meaning: "The image holds other platforms, which were not looked at.",
        fix: "Add `--platform`.",
    }

    GPU_SKIPPED {
        name: "gpu-skipped",
        level: Warning,
        meaning: "One of this machine's GPUs is left out: its driver does not answer, a variable hides it, or nothing has code for its vendor. It is a note where that is on purpose.",
        fix: "Mend the driver, or name it with `--gpu`.",
    }
}
