//! The rules of `unused`.

rules! {
    command: "unused",
    introduction: "`check --trace` also gives the three `trace-` rules.",

    UNUSED_FUNCTION {
        name: "unused-function",
        level: Warning,
        meaning: "No configuration that defines these functions calls them.",
        fix: "Look for callers in other repositories and through `dlsym`; then delete them, or `--keep` them.",
    }

    MAYBE_INLINED {
        name: "maybe-inlined",
        level: Note,
        meaning: "No call to some functions was found, but their objects may be optimised, which hides calls.",
        fix: "Build with `-O0 -g`.",
    }

    CALLERS_UNREADABLE {
        name: "callers-unreadable",
        level: Undecided,
        meaning: "Objects hold only LTO code, or are 32-bit or big-endian, so no function is listed as unused.",
        fix: "Build without `-flto`.",
    }

    EXPORTS_ASSUMED {
        name: "exports-assumed",
        level: Note,
        meaning: "No linked file or version script shows the exports, so all visible functions count as used.",
        fix: "Link the build, or give `--version-script` or `--exports none`.",
    }

    KEEP_UNMATCHED {
        name: "keep-unmatched",
        level: Warning,
        meaning: "A `--keep` pattern matches no function.",
        fix: "Write the whole name, with its namespaces, or add `*`.",
    }

    TRACE_UNMATCHED {
        name: "trace-unmatched",
        level: Warning,
        meaning: "A trace has kernels that were not found in the input, so the answer does not cover them. For `check`, only the kernels that decide a verdict are looked at.",
        fix: "Give the whole environment that was traced.",
    }

    TRACE_FAMILY_MATCH {
        name: "trace-family-match",
        level: Note,
        meaning: "Only the template's name matches, so all its instances count as launched.",
        fix: "Trace this very build, with full kernel names.",
    }

    TRACE_OTHER_GPU {
        name: "trace-other-gpu",
        level: Note,
        meaning: "The trace is from another GPU than the one checked (a note), or from a vendor for which the input has no code.",
        fix: "Check without `--trace` too, or trace this build.",
    }
}
