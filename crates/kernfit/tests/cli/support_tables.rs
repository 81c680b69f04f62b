//! `support`, and the same facts for installers and schedulers.

use serde_json::Value;

use crate::{
    making::{SAMPLE, fixture},
    support::{each, json, kernfit},
};

fn on(row: &Value, architecture: &str) -> String {
    let gpus = row["gpus"].as_array().unwrap();
    let gpu = gpus
        .iter()
        .find(|gpu| gpu["architecture"] == architecture)
        .unwrap();
    format!(
        "{} {}",
        gpu["verdict"].as_str().unwrap(),
        gpu["min_driver"].as_str().unwrap_or("-")
    )
}

fn emitted(input: &str, form: &str) -> String {
    let run = kernfit(["support", input, "--emit", form]);
    assert_eq!(run.status, 0, "{}", run.stderr);
    run.stdout
}

/// CUDA 12 needs driver 525, and the PTX of CUDA 12.9 needs 575, by NVIDIA's release notes.
#[test]
fn a_file_is_judged_for_every_architecture_of_its_vendors() {
    let (status, report) = json(["support", &fixture("cuda/libptx.so"), SAMPLE]);
    let [ptx, sample] = [&report["rows"][0], &report["rows"][1]];
    assert_eq!(
        (status, each(&report["rows"], "name")),
        (0, vec!["libptx.so", "sample-ops"])
    );
    assert_eq!(
        ["sm_70", "sm_75", "sm_89", "sm_120"].map(|gpu| on(ptx, gpu)),
        ["fails -", "native 525", "native 525", "jit 575"]
    );
    assert!(
        on(sample, "gfx942").starts_with("native")
            && !each(&ptx["gpus"], "architecture").contains(&"gfx942")
    );
    assert_eq!(json(["support", "missing.whl"]).0, 2);
    assert_eq!(json(["support", &fixture("links/c10.so")]).0, 1);
}

#[test]
fn a_name_gives_its_releases_without_a_network() {
    let (status, report) = json(["support", "torch>=2.7.1,<=2.8.0", "--offline"]);
    assert_eq!(
        (status, each(&report["rows"], "version")),
        (0, vec!["2.8.0", "2.7.1"])
    );
    assert_eq!(
        ["sm_61", "sm_120"].map(|gpu| on(&report["rows"][0], gpu)),
        ["fails -", "native 570"]
    );
    assert_eq!(
        ["sm_61", "sm_120"].map(|gpu| on(&report["rows"][1], gpu)),
        ["native 525", "fails -"]
    );
    assert_eq!(kernfit(["support", "torch", "--emit", "conda"]).status, 2);
}

/// NVIDIA's provider matches `75_real` on 7.5 and later 7.x, and `90_virtual` on any 9.x.
#[test]
fn the_facts_are_emitted_in_each_readers_terms() {
    let (ops, ptx) = (fixture("cuda/libops.so"), fixture("cuda/libptx.so"));
    let property = |values: &str| {
        String::from_iter(
            values
                .split(' ')
                .map(|value| format!("nvidia :: sm_arch :: {value}\n")),
        )
    };
    let bound = "nvidia :: cuda_version_lower_bound :: ";
    assert_eq!(
        emitted(&ops, "wheel-variant"),
        format!("{bound}12.0\n{}", property("75_real 80_real 90_real"))
    );
    assert_eq!(
        emitted(&ptx, "wheel-variant"),
        format!(
            "{bound}12.9\n{}",
            property("75_real 80_real 90_virtual 100_virtual 120_virtual")
        )
    );
    assert_eq!(
        emitted(&ops, "conda"),
        "requirements:\n  run:\n    - __cuda >=12.0\n    - __cuda_arch >=7.5,<10.0\n"
    );
    // The image requires CUDA 12.2, which came with driver 535.
    assert!(emitted("examples/image.tar", "kubernetes").contains("Gt, values: [\"534\"]"));
    let affinity = emitted(SAMPLE, "kubernetes");
    let hopper = "[\"9\"]}\n            - {key: nvidia.com/gpu.compute.minor, operator: In, values: [\"0\"]}\n            - {key: nvidia.com/cuda.driver-version.major, operator: Gt, values: [\"524\"]}";
    // 74a1 is the MI300X.
    assert!(
        affinity.contains(hopper)
            && affinity.contains("\"74a1\"")
            && !affinity.contains("[\"10\"]"),
        "{affinity}"
    );
}
