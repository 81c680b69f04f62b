#![allow(clippy::unwrap_used)]

use std::path::Path;

use kernfit_config::{Config, Prefer};
use kernfit_plan::{
    Plan,
    emit::{Form, Part, emit},
    lint, plan,
};
use kernfit_target::{
    Gpu, Route, Target, Unit,
    list::{self, TargetList, spell},
    products, route,
};
use proptest::{
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};

fn config(text: &str) -> Config {
    Config::parse(text, Path::new("kernfit.toml")).unwrap()
}

fn list(text: &str) -> TargetList {
    list::parse(text, None, None).unwrap()
}

fn fleet(names: &str) -> Vec<Gpu> {
    names.split(',').map(|name| name.parse().unwrap()).collect()
}

fn sorted(mut targets: Vec<Target>) -> Vec<Target> {
    targets.sort();
    targets
}

fn rules(plan: &Plan) -> Vec<&str> {
    plan.findings.iter().map(|finding| finding.rule).collect()
}

/// PyTorch's rules for CK SDPA and MSLK, and for CK GEMM.
#[test]
fn pytorchs_rocm_components_get_their_own_lists() {
    let config = config(
        "component.ck_sdpa.supports = ['gfx942', 'gfx950']\ncomponent.ck_gemm.excludes = ['gfx1250']",
    );
    for (requested, sdpa, gemm) in [
        ("gfx942;gfx950", "gfx942;gfx950", "gfx942;gfx950"),
        ("gfx942;gfx1010", "gfx942", "gfx942;gfx1010"),
        ("gfx942;gfx1250", "gfx942", "gfx942"),
        ("gfx1250", "", ""),
        ("gfx90a;gfx1100", "", "gfx90a;gfx1100"),
        ("gfx942:xnack+", "gfx942:xnack+", "gfx942:xnack+"),
        ("gfx9-4-generic", "gfx942;gfx950", "gfx9-4-generic"),
        ("gfx12-5-generic", "", "gfx1251"),
    ] {
        let plan = plan(&[], Some(&list(requested)), &config);
        for (component, expected) in plan.components.iter().zip([sdpa, gemm]) {
            assert_eq!(component.targets, list(expected).targets, "{requested}");
            assert_eq!(component.enabled, !expected.is_empty());
            assert!(component.enabled || component.reason.is_some());
        }
    }
    let empty = plan(&[], Some(&list("")), &config);
    assert_eq!(rules(&empty), ["empty-target-list"]);
}

/// The results are those of vLLM 0.33's `cuda_archs_loose_intersection`, run under CMake.
#[test]
fn cuda_components_agree_with_vllms_filter() {
    for (supported, requested, expected) in [
        ("7.5;8.0;8.6;9.0;9.0a", "8.0;8.9;9.0", "9.0a;8.0;8.6"),
        ("8.0", "8.6;8.9", "8.0"),
        ("8.0", "8.7", "8.0"),
        ("8.0", "9.0", ""),
        ("8.6", "8.0", ""),
        ("8.0+PTX", "9.0", "8.0+PTX"),
        ("8.0+PTX", "7.5", ""),
        ("7.5;8.0+PTX", "7.5;8.6;12.0", "7.5;8.0+PTX"),
        ("8.0+PTX;9.0+PTX", "8.9;10.0", "8.0+PTX;9.0+PTX"),
        ("9.0a", "9.0", "9.0a"),
        ("9.0a", "9.0a", "9.0a"),
        ("9.0a", "8.0;10.0", ""),
        ("9.0", "9.0a", "9.0a"),
        ("10.0a", "10.3", ""),
        ("10.0f", "10.0", "10.0f"),
        ("10.0f", "10.0a", "10.0a"),
        ("10.0f", "11.0", ""),
        ("12.0f", "12.1a", "12.1a"),
        ("12.0f", "12.0;12.1", "12.0f"),
        ("10.0f;10.7f", "10.7", "10.7f"),
        // Where vLLM has quirks, these follow NVIDIA's rules for families.
        ("10.0f", "10.3;10.7", "10.0f"),
        ("10.0a;10.3a", "10.0f", "10.0a;10.3a"),
        ("10.7f", "10.0", ""),
    ] {
        let config = config(&format!("component.c.supports = '{supported}'"));
        let plan = plan(&[], Some(&list(requested)), &config);
        assert_eq!(
            sorted(plan.components[0].targets.clone()),
            sorted(list(expected).targets),
            "{supported} of {requested}"
        );
    }
}

#[test]
fn components_take_wildcards_vendors_and_lower_bounds() {
    let requested = list("7.5 9.0a+PTX 12.0 gfx90a gfx942:xnack+ gfx1100 pvc");
    for (rule, expected) in [
        ("supports = ['gfx94*', 'gfx110x']", "gfx942:xnack+ gfx1100"),
        ("supports = ['12.*', 'intel']", "12.0 pvc"),
        ("excludes = ['amd', 'sm_90']", "7.5 12.0 pvc"),
        ("supports = 'gfx11-generic'", "gfx1100"),
        ("excludes = 'gfx9-4-generic nvidia'", "gfx90a gfx1100 pvc"),
        ("min_target = '10.0 gfx1030'", "12.0 gfx1100 pvc"),
        ("min_toolkit = '13.0'\nexcludes = 'gfx*'", "pvc"),
    ] {
        let config = config(&format!("build.toolkit = '12.8'\n[component.c]\n{rule}"));
        let plan = plan(&[], Some(&requested), &config);
        assert_eq!(plan.components[0].targets, list(expected).targets, "{rule}");
    }
}

#[test]
fn a_component_gets_its_own_target_for_a_gpu_that_the_list_serves_with_another() {
    let config = config("component.fp8.min_target = '8.9'");
    let plan = plan(&fleet("A100,L4"), None, &config);
    assert_eq!(plan.targets, list("8.0").targets);
    assert_eq!(plan.components[0].targets, list("8.9").targets);
    assert_eq!(plan.components[0].skipped_gpus, ["A100"]);
    assert_eq!(rules(&plan), ["older-target", "component-skips-gpu"]);
}

#[test]
fn a_fleet_gets_the_fewest_targets_that_its_toolkit_builds() {
    for (gpus, build, expected) in [
        ("A100,A10,RTX 4090,H100", "", "8.0 9.0"),
        ("A10,RTX 4090", "ptx = true", "8.6+PTX"),
        ("A100,A10", "prefer = 'speed'", "8.0 8.6"),
        ("B200,B300", "", "10.0"),
        ("A100,sm_87", "", "8.0 8.7"),
        ("A100,sm_87", "toolkit = '13.2'", "8.0"),
        ("RTX 4090", "toolkit = '11.4'", "8.6"),
        ("H100,B200", "toolkit = '12.4'", "9.0+PTX"),
        ("sm_110", "toolkit = '12.9'", "10.1"),
        ("gfx1100,gfx1151,MI300X", "", "gfx942 gfx11-generic"),
        ("gfx1100,gfx1101", "toolkit = 'rocm6.2'", "gfx1100 gfx1101"),
        ("gfx90a:xnack+", "prefer = 'speed'", "gfx90a:xnack+"),
        ("gfx90a:xnack+,gfx90a", "prefer = 'speed'", "gfx90a"),
    ] {
        let plan = plan(&fleet(gpus), None, &config(&format!("[build]\n{build}")));
        assert_eq!(plan.targets, list(expected).targets, "{gpus} {build}");
    }
    let plan = plan(&fleet("V100"), None, &config("build.toolkit = '13.0'"));
    assert_eq!(rules(&plan), ["target-dropped"]);
}

#[test]
fn a_mistyped_architecture_is_noticed_in_a_fleet_and_in_a_component() {
    let plan = plan(
        &fleet("gfx9999"),
        None,
        &config("component.c.excludes = 'gfx1205'"),
    );
    assert_eq!(rules(&plan), ["unknown-target"; 2]);
}

/// The errors are what nvcc 12.9 and 13.2 and clang 22 refuse.
#[test]
fn the_lint_finds_what_compilers_refuse_and_what_is_wasted() {
    for (targets, toolkit, expected) in [
        ("9.0;9.0a", "12.9", "redundant-target"),
        ("8.0;8.0", "12.9", "redundant-target"),
        ("10.0;10.0a", "12.9", ""),
        ("9.0a;compute_90;compute_90a", "12.9", ""),
        ("7.0;8.0", "13.0", "target-dropped"),
        ("12.0", "12.6", "target-not-in-toolkit"),
        ("10.0f", "12.8", "target-not-in-toolkit"),
        ("9.9", "12.9", "target-not-in-toolkit"),
        ("10.1", "13.0", "target-renamed"),
        ("11.0", "12.9", "target-renamed"),
        ("10.0;10.0f", "12.9", "targets-conflict"),
        ("9.0f", "12.9", "targets-conflict"),
        ("gfx90a;gfx90a:xnack+", "12.9", "targets-conflict"),
        ("gfx90a:xnack-;gfx90a:xnack+", "12.9", ""),
        ("gfx1100:xnack+", "12.9", "targets-conflict"),
        ("gfx1999", "12.9", "unknown-target"),
        ("80", "12.9", "assumed-spelling"),
    ] {
        let found = lint(&list(targets), toolkit.parse().unwrap());
        let found: Vec<_> = found.iter().map(|finding| finding.rule).collect();
        assert_eq!(found.join(" "), expected, "{targets}");
    }
}

fn covers(targets: &[Target], fleet: &[Gpu]) -> bool {
    let unit = Unit::planned(targets, None);
    let is_native = |gpu: &Gpu| route(&unit, &gpu.device).route == Route::Native;
    fleet.iter().all(is_native)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_planned_list_covers_its_fleet_and_needs_every_target(
        fleet in subsequence(products::one_per_architecture(), 1..14),
    ) {
        let plan = plan(&fleet, None, &Config::default());
        prop_assert!(covers(&plan.targets, &fleet));
        for dropped in 0..plan.targets.len() {
            let mut fewer = plan.targets.clone();
            fewer.remove(dropped);
            // Each Intel GPU gets its own target, although the driver takes a sibling's.
            let is_intel = matches!(plan.targets[dropped], Target::Intel(_));
            prop_assert!(is_intel || !covers(&fewer, &fleet));
        }
    }

    #[test]
    fn every_emitted_form_reads_back_the_same(
        fleet in subsequence(products::one_per_architecture(), 1..10),
        prefer in select(vec![Prefer::Size, Prefer::Speed]),
        ptx: bool,
    ) {
        let mut config = Config::default();
        (config.build.prefer, config.build.ptx) = (prefer, ptx);
        // The extension builder refuses some targets, and PyTorch's CMake files take any.
        config.build.dialect = Some(kernfit_target::list::Dialect::TorchCmake);
        let plan = plan(&fleet, None, &config);
        for vendor in spell::vendors(&plan.targets) {
            let part = Part { vendor: Some(vendor), component: None };
            for form in [Form::Torch, Form::Cmake, Form::Flags(vendor), Form::Env, Form::GithubMatrix] {
                // A list of Intel devices has no word for SPIR-V.
                let spells_spirv = matches!(form, Form::Flags(_) | Form::GithubMatrix);
                let compared = |targets: &[Target]| {
                    let own = targets.iter().filter(|target| target.vendor() == Some(vendor));
                    sorted(own.filter(|target| spells_spirv || **target != Target::Spir64).cloned().collect())
                };
                let text = emit(&plan, form, part).unwrap();
                prop_assert_eq!(compared(&list(&text).targets), compared(&plan.targets), "{}", text);
            }
        }
    }
}
