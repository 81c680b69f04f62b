//! Target lists. The expected targets are what PyTorch 2.16, CMake and nvcc 12.9 build for each.
#![allow(clippy::unwrap_used)]

use kernfit_target::{
    Target, Vendor, amd, intel,
    list::{self, Dialect, ListError, TargetList, spell},
    nvidia::{self, Arch, Suffix},
};
use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

fn parse(text: &str, dialect: Option<Dialect>) -> Result<TargetList, ListError> {
    list::parse(text, dialect, "12.9".parse().ok())
}

fn assert_all(dialect: Option<Dialect>, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let list = parse(text, dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
        let names: Vec<_> = list.targets.iter().map(Target::to_string).collect();
        assert_eq!(names.join(" "), *expected, "{text}");
        assert_eq!(list.refused, [""; 0], "{text}");
    }
}

#[test]
fn torch_numbers_are_read_however_they_are_typed() {
    let meant = "sm_80 sm_86 compute_86";
    assert_all(
        None,
        &[
            ("8.0;9.0a", "sm_80 sm_90a"),
            ("9.0a+PTX", "sm_90a compute_90a"),
            ("8.6(8.0)", "sm_86"),
            ("8.0 8.6+PTX", meant),
            ("\u{feff} 8.0,  8.6 + ptx;\r\n", meant),
            (
                "export TORCH_CUDA_ARCH_LIST=\"8.0;8.6+PTX\" # Ampere",
                meant,
            ),
            ("['8.0', '8.6+PTX']", meant),
            ("SM_80 sm86 Compute_86", meant),
            ("9.0;7.5", "sm_90 sm_75"),
        ],
    );
}

#[test]
fn names_differ_between_torchs_two_parsers() {
    assert_all(
        Some(Dialect::Torch),
        &[
            ("Pascal", "sm_60 sm_61 compute_61"),
            ("Ampere", "sm_80 sm_86 compute_86"),
            ("Blackwell", "sm_100 sm_103 sm_120 sm_121 compute_121"),
            ("Blackwell+Tegra", "sm_110"),
        ],
    );
    assert_all(
        Some(Dialect::TorchCmake),
        &[
            ("Ampere", "sm_80 sm_86"),
            ("Ampere+PTX", "sm_80 sm_86 compute_80 compute_86"),
            ("Hopper Blackwell", "sm_90 sm_100 sm_120"),
            ("Blackwell+Tegra", "sm_101"),
        ],
    );
}

#[test]
fn an_assumption_is_stated_until_a_dialect_settles_it() {
    for (text, dialect) in [("Ampere", Dialect::Torch), ("80;90", Dialect::Cmake)] {
        assert_eq!(parse(text, None).unwrap().assumptions.len(), 1);
        assert!(parse(text, Some(dialect)).unwrap().assumptions.is_empty());
    }
    assert!(parse("CUDAARCHS=80", None).unwrap().assumptions.is_empty());
}

#[test]
fn cmake_numbers_are_code_and_ptx() {
    assert_all(
        None,
        &[
            ("80", "sm_80 compute_80"),
            ("75-real;120a-real;90-virtual", "sm_75 sm_120a compute_90"),
            (
                "-DCMAKE_CUDA_ARCHITECTURES:STRING=80-real\\;90",
                "sm_80 sm_90 compute_90",
            ),
            (
                "set(CMAKE_CUDA_ARCHITECTURES 80-real 90-real)",
                "sm_80 sm_90",
            ),
            (
                "all-major",
                "sm_50 sm_60 sm_70 sm_80 sm_90 sm_100 sm_120 compute_120",
            ),
            ("OFF", ""),
        ],
    );
    assert_eq!(parse("all", None).unwrap().targets.len(), 19 + 1);
}

#[test]
fn nvcc_flags_give_what_cuobjdump_finds() {
    assert_all(
        None,
        &[
            ("-arch=sm_80", "sm_80 compute_80"),
            ("-arch=compute_80", "compute_80"),
            ("-arch sm_90a", "sm_90a compute_90 compute_90a"),
            ("-arch=sm_100f", "sm_100f compute_100 compute_100f"),
            ("-arch=compute_80 -code=sm_80,sm_86", "sm_80 sm_86"),
            (
                "-gencode arch=compute_80,code=[compute_80,sm_86]",
                "compute_80 sm_86",
            ),
            (
                "--generate-code=arch=compute_80,code=\\\"sm_90\\\"",
                "sm_90",
            ),
            ("-gencode=arch=compute_90,code=sm_90a", "sm_90a"),
            ("-gencode=arch=compute_100f,code=sm_103", "sm_103f"),
            ("-arch=sm_70 -arch=sm_80", "sm_80 compute_80"),
            (
                "nvcc -O3 -gencode arch=compute_90,code=sm_90 a.cu -arch=sm_80 -maxrregcount 64",
                "sm_90 sm_80 compute_80",
            ),
        ],
    );
    for pair in ["90,code=sm_80", "90a,code=sm_90", "100a,code=sm_103a"] {
        let list = parse(&format!("-gencode arch=compute_{pair}"), None).unwrap();
        assert_eq!(list.refused.len(), 1, "{pair}");
    }
}

#[test]
fn amd_and_intel_lists_keep_features_and_expand_groups() {
    assert_all(
        None,
        &[
            (
                "GFX90A:XNACK+,gfx942 gfx11-generic",
                "gfx90a:xnack+ gfx942 gfx11-generic",
            ),
            ("gfx90a : xnack- : sramecc+", "gfx90a:sramecc+:xnack-"),
            (
                "--offload-arch=gfx906,gfx908 --offload-arch=amdgcnspirv",
                "gfx906 gfx908 amdgcnspirv",
            ),
            ("xe2", "20.1.0 20.2.0 20.4.4"),
            ("pvc,xe-lpg,ats-m150", "12.60.7 12.70.4 12.71.4 12.55.8"),
            ("TORCH_XPU_ARCH_LIST=bmg", "20.1.0 spir64"),
            (
                "-fsycl-targets=spir64_gen,spir64 -Xs \"-device pvc\"",
                "12.60.7 spir64",
            ),
            (
                "-fsycl-targets=intel_gpu_pvc,nvidia_gpu_sm_80,amd_gpu_gfx90a",
                "12.60.7 sm_80 gfx90a",
            ),
        ],
    );
}

#[test]
fn a_word_that_is_no_target_is_named() {
    for (text, cause) in [
        ("8.0;8", "quote it"),
        ("12", "quote it"),
        ("native", "machine"),
        ("-arch=native", "machine"),
        ("H100", "sm_90"),
        ("gfx942+PTX", "not a target"),
        ("gfx110x", "not a target"),
        ("8.0;$(reboot)", "not a target"),
        ("--offload-arch=gfx942,gfx9", "gfx9"),
        ("-gencode", "no value"),
    ] {
        let error = parse(text, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

fn all_targets() -> Vec<Target> {
    let arches = nvidia::architectures().iter().flat_map(|row| {
        [Suffix::Plain, Suffix::Family, Suffix::Exact].map(|suffix| Arch {
            capability: row.capability,
            suffix,
        })
    });
    let cuda = arches
        .filter(|arch| arch.has_valid_suffix())
        .flat_map(|arch| [Target::Sm(arch), Target::Compute(arch)]);
    let amd = amd::processors().iter().map(|row| row.name);
    let named = amd.chain([
        "gfx942:xnack+",
        "gfx90a:sramecc-:xnack-",
        "amdgcnspirv",
        "spir64",
    ]);
    let intel = intel::architectures()
        .iter()
        .map(|row| Target::Intel(row.ip));
    cuda.chain(named.map(Target::from_name))
        .chain(intel)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_spelling_reads_back_the_same(targets in subsequence(all_targets(), 1..12)) {
        for vendor in spell::vendors(&targets) {
            let own: Vec<_> = targets.iter().filter(|target| target.vendor() == Some(vendor)).cloned().collect();
            let mut spellings = vec![spell::flags(&targets, vendor)];
            if vendor != Vendor::Intel || !own.contains(&Target::Spir64) {
                spellings.push(spell::cmake(&targets, vendor).unwrap());
                spellings.extend(spell::torch(&targets, vendor));
            }
            for spelling in spellings {
                let mut read = parse(&spelling, None).unwrap().targets;
                read.sort_by_key(|target| own.iter().position(|own| own == target));
                prop_assert_eq!(&read, &own, "{}", spelling);
            }
        }
    }

    #[test]
    fn no_text_makes_the_reader_panic(text in "(-gencode|-arch|-code|arch|code|sm_|compute_|gfx|[0-9]{1,3}|[-+.:;=( af]|ptx|é){0,12}") {
        if let Ok(list) = parse(&text, None) {
            prop_assert!(list.targets.iter().all(|target| target.vendor().is_some()));
        }
    }
}
