//! The rules of `ci`.

rules! {
    command: "ci",
    introduction: "Target lists in workflows also get the rules of `plan`.",

    COVERED_JOB {
        name: "covered-job",
        level: Warning,
        meaning: "Another job makes every build of this one, on at least the same triggers.",
        fix: "Read the differences and what would be lost, then remove the job or allow the finding.",
    }

    OVERLAPPING_JOB {
        name: "overlapping-job",
        level: Note,
        meaning: "Another job makes some of its builds, or it has steps that could not be followed.",
        fix: "Keep the job; consider leaving the shared builds out.",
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
}
