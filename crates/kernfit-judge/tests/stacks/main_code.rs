//! The rule for a package's main code.

use kernfit_judge::{Scope, judge_units};
use kernfit_target::{Batch, Gpu, Target, Unit, Verdict};

fn unit(targets: &str, toolkit: Option<&str>) -> Unit {
    let targets: Vec<_> = targets.split(' ').map(Target::from_name).collect();
    Unit::planned(&targets, toolkit.map(|text| text.parse().unwrap()))
}

/// A unit of a batch with this many kernel families.
fn kernels(targets: &str, variety: u32, maker: Option<&str>) -> Unit {
    let batch = Batch {
        variety,
        maker: maker.map(str::to_owned),
        built_for: Vec::new(),
    };
    Unit {
        batch: Some(batch.into()),
        ..unit(targets, None)
    }
}

#[test]
fn the_packages_own_general_code_decides() {
    let general = kernels("sm_75 sm_80 sm_90", 40, None);
    let attention = kernels("sm_80 sm_90", 3, None);
    let large_part = kernels("sm_80 sm_90", 30, None);
    let stray = kernels("sm_60 sm_75 sm_80 sm_90 compute_90", 2, None);
    let linked_in = kernels("sm_60 sm_75 sm_80 sm_90 compute_90", 300, Some("cuBLAS"));
    let hopper = kernels("sm_90a", 100, None);
    let ampere = kernels("sm_80", 80, None);
    for (units, name, scope, expected) in [
        (
            vec![&general, &attention],
            "T4",
            Scope::Package,
            Verdict::Native,
        ),
        (
            vec![&general, &attention],
            "T4",
            Scope::Exact,
            Verdict::Partial,
        ),
        (
            vec![&general, &large_part],
            "T4",
            Scope::Package,
            Verdict::Partial,
        ),
        (
            vec![&general, &stray],
            "P100",
            Scope::Package,
            Verdict::Fails,
        ),
        (
            vec![&general, &stray],
            "B200",
            Scope::Package,
            Verdict::Fails,
        ),
        (
            vec![&general, &linked_in],
            "P100",
            Scope::Package,
            Verdict::Fails,
        ),
        (
            vec![&hopper, &ampere],
            "A100",
            Scope::Package,
            Verdict::Native,
        ),
        (
            vec![&hopper, &ampere],
            "H100",
            Scope::Package,
            Verdict::Native,
        ),
        (vec![&hopper, &ampere], "T4", Scope::Package, Verdict::Fails),
        (vec![&linked_in], "P100", Scope::Package, Verdict::Native),
        (
            vec![&general, &hopper],
            "A100",
            Scope::Package,
            Verdict::Native,
        ),
        (
            vec![&hopper, &stray],
            "A100",
            Scope::Package,
            Verdict::Fails,
        ),
    ] {
        assert_eq!(
            judge_units(units.clone(), &name.parse::<Gpu>().unwrap().device, scope).verdict,
            expected,
            "{name} {units:?}"
        );
    }
}
