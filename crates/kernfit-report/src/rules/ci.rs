//! The rules of `ci`.

rules! {
    command: "ci",
    introduction: "Target lists in workflows also get the rules of `plan`.",

    COVERED_JOB {
        name: "covered-job",
        level: Warning,
        meaning: "Another job makes every build and check of this one, with the same compiler and options, on at least the same triggers.",
        fix: "Read the differences and what would be lost, then remove the job or allow the finding.",
    }

    OVERLAPPING_JOB {
        name: "overlapping-job",
        level: Note,
        meaning: "Another job makes some of its builds, or all of them but for a few named differences.",
        fix: "Keep the job if the differences are its purpose; otherwise merge the two.",
    }

    DUPLICATE_MATRIX_CELL {
        name: "duplicate-matrix-cell",
        level: Warning,
        meaning: "Cells of a matrix have the same runner and the same steps once expressions are filled in.",
        fix: "Remove the cells, or use the value that was meant to set them apart.",
    }

    MERGEABLE_BUILDS {
        name: "mergeable-builds",
        level: Note,
        meaning: "Builds differ only in their GPU targets.",
        fix: "Build once for all the targets.",
    }

    TARGETS_BUILT_TWICE {
        name: "targets-built-twice",
        level: Note,
        meaning: "Several jobs compile the same folder for the same GPU targets, with the same toolkit and on the same event.",
        fix: "Build once and pass the result on, or share a compiler cache.",
    }

    INVALID_TARGET_LIST {
        name: "invalid-target-list",
        level: Error,
        meaning: "A target list cannot be read, as when YAML turns a bare `8.0` into `8`.",
        fix: "Correct the list, and quote it.",
    }

    GPU_NOT_BUILT {
        name: "gpu-not-built",
        level: Warning,
        meaning: "No job builds code that a GPU of the fleet can load. A note if some job's targets are not known.",
        fix: "Add the GPU's target to a job's list.",
    }

    GPU_NOT_TESTED {
        name: "gpu-not-tested",
        level: Note,
        meaning: "A job builds for a GPU of the fleet, and no job runs a check on a runner whose labels name that GPU's architecture.",
        fix: "Test on such a runner, or run `kernfit check` on the built package.",
    }
}
