//! The rules, held against the vendors' own answers.
#![allow(clippy::unwrap_used)]

use kernfit_target::{
    Fit, Gpu, GpuError, Kind, Route, Target, Unit, Version, fit, products, route,
};

fn gpu(name: &str) -> Gpu {
    name.parse().unwrap()
}

fn unit(targets: &str, toolkit: Option<&str>) -> Unit {
    let targets: Vec<_> = targets.split(' ').map(Target::from_name).collect();
    Unit::planned(&targets, toolkit.map(|text| text.parse().unwrap()))
}

/// The table holds what ptxas and nvlink of CUDA 13.5 accept.
#[test]
fn nvidia_rules_agree_with_ptxas_and_nvlink() {
    let mut lines = include_str!("nvidia-compat.tsv")
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>());
    let gpus = lines.next().unwrap();
    let mut unsure = Vec::new();
    for row in lines {
        let target = Target::from_name(row[0]);
        for (name, accepted) in gpus.iter().zip(&row).skip(1) {
            match fit(
                Kind::of(&target),
                &target,
                &gpu(name).device,
                Some(Version::new(13, 5)),
            ) {
                Fit::Unsure => unsure.push(format!("{target} on {name}")),
                answer => assert_eq!(answer != Fit::No, *accepted == "y", "{target} on {name}"),
            }
        }
    }
    // The toolkit accepts these, but no driver rule is published for Jetson's code or for sm_88.
    assert_eq!(
        unsure,
        [
            "sm_80 on sm_88",
            "sm_86 on sm_88",
            "sm_87 on sm_88",
            "sm_87 on sm_89",
            "sm_88 on sm_89"
        ]
    );
}

#[test]
fn routes_follow_the_vendors_documents() {
    for (built, toolkit, device, expected) in [
        ("sm_80", None, "8.6", Route::Native),
        ("sm_86", None, "8.0", Route::None),
        ("sm_80 compute_80", None, "9.0", Route::Jit),
        ("sm_90 compute_90", None, "12.0", Route::Jit),
        ("compute_80", None, "8.6", Route::Jit),
        ("sm_80 sm_120", None, "12.1", Route::Native),
        ("sm_80 sm_90a sm_100a", None, "10.3", Route::None),
        ("sm_120a", None, "12.1", Route::None),
        ("sm_80 sm_100f", None, "10.3", Route::Native),
        ("sm_75 sm_90", None, "8.6", Route::None),
        ("sm_80 sm_90", Some("12.8"), "8.7", Route::None),
        ("sm_80 sm_90", None, "8.7", Route::Unknown),
        ("sm_101 compute_101", Some("12.9"), "Thor", Route::Native),
        ("sm_80 sm_90", Some("13.2"), "8.7", Route::Native),
        ("sm_100f", None, "10.1", Route::None),
        ("sm_101", None, "Thor", Route::Unknown),
        ("sm_120 compute_120", None, "sm_130", Route::Unknown),
        ("lto_80", None, "A100", Route::None),
        ("gfx942", None, "gfx90a", Route::None),
        ("gfx906", None, "gfx906", Route::Native),
        ("gfx1100", None, "gfx1101", Route::None),
        ("gfx11-generic", None, "gfx1151", Route::Native),
        ("gfx11-generic", None, "gfx1170", Route::None),
        ("gfx9-generic", None, "gfx90a", Route::None),
        ("gfx90a:xnack-", None, "MI250X", Route::Native),
        ("gfx90a:xnack+", None, "MI250X", Route::None),
        ("gfx90a:xnack+", None, "MI250X:xnack+", Route::Native),
        ("gfx906:sramecc+", None, "Radeon VII", Route::None),
        ("gfx942 amdgcnspirv", None, "gfx1100", Route::Jit),
        ("sm_90 compute_90", None, "gfx90a", Route::None),
        ("12.60.7 generic_ir", None, "Arc B580", Route::Jit),
        ("12.60.7", None, "Max 1550", Route::Native),
        ("12.60.7", None, "Arc A770", Route::None),
        // compute-runtime's `compatibilityMapping`, which holds one way and for one stepping.
        ("12.55.8", None, "Arc A380", Route::Native),
        ("12.56.5", None, "Arc A770", Route::None),
        ("12.55.8", None, "12.56.4", Route::Unknown),
        ("20.1.0", None, "Arc Pro B70", Route::Native),
        ("20.2.0", None, "Arc B580", Route::None),
        ("30.0.4", None, "wcl", Route::Native),
        ("30.0.4", None, "nvl-p", Route::None),
        ("12.0.0", None, "Iris Xe (Alder Lake)", Route::None),
    ] {
        assert_eq!(
            route(&unit(built, toolkit), &gpu(device).device).route,
            expected,
            "{built} on {device}"
        );
    }
}

#[test]
fn drivers_block_what_they_cannot_read() {
    let on = |unit: &Unit, name, driver: &str| {
        let choice = route(
            unit,
            &gpu(name)
                .with_versions(Some(&driver.parse().unwrap()), None, None)
                .device,
        );
        (choice.route, choice.floor.unwrap().number())
    };
    let built = unit("sm_80 compute_80", Some("12.9"));
    assert_eq!(
        on(&built, "A100", "535.54.03"),
        (Route::Native, "525".into())
    );
    assert_eq!(on(&built, "A100", "520"), (Route::Blocked, "525".into()));
    assert_eq!(
        on(&built, "H100", "570.133.20"),
        (Route::Blocked, "575".into())
    );
    assert_eq!(on(&built, "H100", "575"), (Route::Jit, "575".into()));
    assert_eq!(
        on(&unit("compute_80", Some("12.1")), "B200", "550"),
        (Route::Blocked, "570".into())
    );
    assert_eq!(
        on(&unit("compute_80", Some("13.5")), "H100", "700").0,
        Route::Unknown
    );
    let mut compressed = built;
    compressed
        .images
        .iter_mut()
        .for_each(|image| image.needs.zstd = true);
    assert_eq!(
        on(&compressed, "A100", "545"),
        (Route::Blocked, "550".into())
    );
}

#[test]
fn the_loader_takes_the_closest_code_and_all_its_variants() {
    assert_eq!(
        route(
            &unit("sm_80 sm_86 compute_80", None),
            &gpu("RTX 4090").device
        )
        .images,
        [1]
    );
    assert_eq!(
        route(&unit("sm_90 sm_90a sm_100", None), &gpu("H100").device).images,
        [0, 1]
    );
    assert_eq!(
        route(&unit("gfx11-generic gfx1100", None), &gpu("gfx1100").device).images,
        [1]
    );
}

#[test]
fn names_are_understood_as_tools_and_people_write_them() {
    for (name, architecture) in [
        ("NVIDIA H100 80GB HBM3", "sm_90"),
        ("NVIDIA A100-SXM4-40GB", "sm_80"),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "sm_80"),
        ("Tesla V100-PCIE-16GB", "sm_70"),
        ("NVIDIA GH200 144G HBM3e", "sm_90"),
        ("NVIDIA A10-24Q", "sm_86"),
        ("NVIDIA A10G", "sm_86"),
        ("NVIDIA H20-3e", "sm_90"),
        ("NVIDIA GeForce RTX 2080 with Max-Q Design", "sm_75"),
        ("NVIDIA GeForce RTX 4070 Laptop GPU", "sm_89"),
        ("NVIDIA RTX 6000 Ada Generation", "sm_89"),
        (
            "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
            "sm_120",
        ),
        ("Quadro RTX 6000", "sm_75"),
        ("rtx4090", "sm_89"),
        ("1080ti", "sm_61"),
        ("A40", "sm_86"),
        ("Intel A40", "12.56.5"),
        ("Orin (nvgpu)", "sm_87"),
        ("SM_89", "sm_89"),
        ("12.0", "sm_120"),
        ("mi300x", "gfx942"),
        ("AMD Instinct MI250X/MI250", "gfx90a"),
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        ("gfx90a:xnack+:sramecc-", "gfx90a:sramecc-:xnack+"),
        ("Intel(R) Arc(TM) A770 Graphics", "12.55.8"),
        ("Intel(R) Data Center GPU Max 1550", "12.60.7"),
        ("bmg-g21", "20.1.0"),
        ("wcl", "30.3.1"),
        ("nvl-hx", "30.4.4"),
        ("cri", "35.11.0"),
        ("mtl-m", "12.70.4"),
        ("nvidia-h100-mega-80gb", "sm_90"),
        ("nvidia-tesla-t4-vws", "sm_75"),
        ("K80", "sm_37"),
        ("Tesla K40m", "sm_35"),
        ("GT 710", "sm_35"),
        ("GTX 780", "sm_35"),
        ("NVIDIA RTX 2000E Ada Generation", "sm_89"),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", "sm_89"),
        ("NVIDIA GeForce RTX 3050 Laptop GPU", "sm_86"),
        ("RTX 6000 Pro", "sm_120"),
        ("Quadro P500", "sm_61"),
        ("Quadro M2200", "sm_52"),
        ("RX 9060", "gfx1200"),
        ("RX 7700", "gfx1101"),
        ("RX 7650 GRE", "gfx1102"),
        ("RX 6800S", "gfx1032"),
        ("R9600D", "gfx1201"),
        ("MI455X", "gfx1250"),
        ("Arc Pro B65", "20.2.0"),
        ("Intel(R) UHD Graphics 770", "12.2.0"),
        ("Intel(R) Arc(TM) A310 LP Graphics", "12.56.5"),
        ("NVIDIA A100-SXM...", "sm_80"),
        ("NVIDIA GeForce RTX 4070 ...", "sm_89"),
        ("NVIDIA RTX PRO 6000 Blac...", "sm_120"),
    ] {
        assert_eq!(
            gpu(name).device.own_target().to_string(),
            architecture,
            "{name}"
        );
    }
}

#[test]
fn doubtful_names_are_errors() {
    assert!(
        matches!("RTX 6000".parse::<Gpu>(), Err(GpuError::Ambiguous { candidates, .. }) if candidates.len() == 3)
    );
    assert!(
        matches!("MI300".parse::<Gpu>(), Err(GpuError::Unknown { near, .. }) if near[0].contains("MI300A"))
    );
    for name in [
        "",
        "NVIDIA",
        "AMD Radeon Graphics",
        "AMD H100",
        "sm_85",
        "gfx1100:xnack+",
        "gfx11-generic",
        "H100:xnack+",
        "Iris Xe",
        "NVIDIA GeForce ...",
        "NVIDIA GeForce RTX 3050 ...",
        "570",
        "570.133.20",
        "36.4.3",
        "12.4",
        "6.4.1",
        "n1-standard-8",
        "m5.xlarge",
        "g5.huge",
    ] {
        assert!(name.parse::<Gpu>().is_err(), "{name}");
    }
}

#[test]
fn every_product_is_found_by_its_own_name() {
    assert!(products::all().len() >= 200);
    for product in products::all() {
        assert!(
            product.device.is_known() && !product.source.is_empty(),
            "{}",
            product.name
        );
        for name in [product.name].iter().chain(&product.aliases) {
            assert_eq!(gpu(name).device, product.device, "{name}");
        }
    }
}
