//! What a GPU needs and what it is, held against the vendors' and the clouds' own tables.
#![allow(clippy::unwrap_used)]

use kernfit_target::{Brand, Gpu, Reason, Route, Target, Unit, Vendor, jetson, products, route};

/// An empty text states nothing.
fn gpu(name: &str, driver: &str, runtime: &str) -> Gpu {
    let driver = (!driver.is_empty()).then(|| driver.parse().unwrap());
    let runtime = (!runtime.is_empty()).then(|| runtime.parse().unwrap());
    name.parse::<Gpu>()
        .unwrap()
        .with_versions(driver.as_ref(), runtime, runtime)
}

fn unit(target: &str, toolkit: &str) -> Unit {
    Unit::planned(&[Target::from_name(target)], toolkit.parse().ok())
}

#[test]
fn drivers_drop_old_architectures() {
    for (name, driver, last, is_dropped) in [
        ("V100", "580.95.05", Some(580), false),
        ("GTX 1080", "582.28", Some(580), false),
        ("V100", "590.44.01", Some(580), true),
        ("GTX 750", "CUDA 13.2", Some(580), true),
        ("V100", "", Some(580), false),
        ("K80", "475.14", Some(470), false),
        ("K80", "495", Some(470), true),
        ("T4", "615", None, false),
        ("Jetson Nano", "595", None, false),
    ] {
        let device = gpu(name, driver, "").device;
        assert_eq!(
            (
                device.last_driver_branch(),
                device.is_dropped_by_its_driver()
            ),
            (last, is_dropped),
            "{name} {driver}"
        );
    }
}

/// Each pair is the last release whose ROCr lacks the processor, and one that has it.
#[test]
fn rocm_has_to_know_the_processor() {
    for (processor, lacking, knowing) in [
        ("gfx90a", "4.2", "4.3"),
        ("gfx1101", "5.4.4", "5.5"),
        ("gfx942", "5.6.1", "5.7"),
        ("gfx1151", "6.0.2", "6.1"),
        ("gfx1201", "6.1.2", "6.2"),
        ("gfx950", "6.3.3", "7.0"),
    ] {
        let on = |rocm| route(&unit(processor, ""), &gpu(processor, "", rocm).device);
        let blocked = on(lacking);
        assert_eq!(
            (blocked.route, blocked.floor.unwrap().reason),
            (Route::Blocked, Reason::Hardware),
            "{processor}"
        );
        assert_eq!(on(knowing).route, Route::Native, "{processor}");
    }
}

#[test]
fn a_jetson_is_judged_by_its_cuda() {
    for (target, toolkit, driver, cuda, expected) in [
        ("compute_80", "12.6", "540.4.0", "", Route::Jit),
        ("compute_80", "12.6", "540", "", Route::Jit),
        ("compute_80", "12.6", "540.2.0", "", Route::Blocked),
        ("compute_80", "12.8", "36.4.3", "", Route::Blocked),
        ("sm_87", "12.6", "JetPack 5.1.4", "", Route::Blocked),
        ("sm_87", "13.0", "", "12.6", Route::Blocked),
        ("sm_80", "12.6", "540.4.0", "", Route::None),
        ("sm_86", "", "", "12.6", Route::None),
        ("sm_80", "13.0", "540.4.0", "", Route::None),
        ("sm_80", "13.0", "", "13.2", Route::Native),
        ("sm_80", "13.0", "JetPack 7.2", "13.0", Route::Native),
        ("sm_80", "13.0", "", "", Route::Native),
    ] {
        let device = gpu("Jetson AGX Orin", driver, cuda).device;
        assert_eq!(
            route(&unit(target, toolkit), &device).route,
            expected,
            "{target} of {toolkit} with {driver} {cuda}"
        );
    }
    let floor = route(
        &unit("sm_80", "13.0"),
        &gpu("Jetson AGX Orin", "", "").device,
    )
    .floor
    .unwrap();
    assert_eq!(jetson::first_jetpack_for(floor.version), "7.2".parse().ok());
    let thor = gpu("Jetson AGX Thor", "580", "").device;
    assert_eq!(route(&unit("sm_101", "12.9"), &thor).route, Route::Unknown);
}

#[test]
fn an_instance_type_names_its_gpu_and_its_cpu() {
    for (name, expected) in [
        ("g5.xlarge", "sm_86 x86_64"),
        ("ml.g5.2xlarge", "sm_86 x86_64"),
        ("g5g.metal", "sm_75 aarch64"),
        ("g4ad.4xlarge", "gfx1011 x86_64"),
        ("p6e-gb200.36xlarge", "sm_100 aarch64"),
        ("a2-highgpu-1g", "sm_80 x86_64"),
        ("g2-standard-48", "sm_89 x86_64"),
        ("a4x-maxgpu-4g-metal", "sm_103 aarch64"),
        ("Standard_NC24ads_A100_v4", "sm_80 x86_64"),
        ("standard_nc6_promo", "sm_37 x86_64"),
        ("Standard_NC6s_v3", "sm_70 x86_64"),
        ("Standard_NC4as_T4_v3", "sm_75 x86_64"),
        ("Standard_ND96asr_v4", "sm_80 x86_64"),
        ("Standard_ND96isr_MI300X_v5", "gfx942 x86_64"),
        ("Standard_ND128isr_NDR_GB200_v6", "sm_100 aarch64"),
        ("NVIDIA GH200 480GB", "sm_90 aarch64"),
        ("Orin (nvgpu)", "sm_87 aarch64"),
        ("H100", "sm_90 "),
    ] {
        let gpu = gpu(name, "", "");
        assert_eq!(
            format!(
                "{} {}",
                gpu.device.own_target(),
                gpu.processor.unwrap_or_default()
            ),
            expected,
            "{name}"
        );
    }
}

#[test]
fn nvidia_products_have_a_brand() {
    for (name, brand) in [
        ("NVIDIA A100-SXM4-40GB", Some(Brand::DataCentre)),
        ("g5.xlarge", Some(Brand::DataCentre)),
        (
            "NVIDIA RTX PRO 6000 Blackwell Server Edition",
            Some(Brand::DataCentre),
        ),
        (
            "NVIDIA RTX PRO 6000 Blackwell Workstation Edition",
            Some(Brand::Workstation),
        ),
        ("T400", Some(Brand::Workstation)),
        ("4090", Some(Brand::Consumer)),
        ("Orin (nvgpu)", Some(Brand::Embedded)),
        ("sm_87", None),
        ("g4ad.xlarge", None),
    ] {
        assert_eq!(gpu(name, "", "").brand(), brand, "{name}");
    }
    for product in products::all() {
        assert_eq!(
            product.brand.is_some(),
            product.device.vendor() == Vendor::Nvidia,
            "{}",
            product.name
        );
    }
}
