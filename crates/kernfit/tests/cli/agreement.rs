//! `support`, `check`, `diff` and `find` give one answer.

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use serde_json::Value;

use crate::{
    making::{SAMPLE, check},
    support::{each, json},
};

const INPUTS: [&str; 7] = [
    SAMPLE,
    "examples/image.tar",
    "tests/fixtures/cuda/libptx.so",
    "tests/fixtures/hip/libops.so",
    "tests/inventories/bitsandbytes-0.46.0.json",
    "tests/inventories/torch-2.5.1.json",
    "tests/inventories/xformers-0.0.32.post2.json",
];

/// One cell of a row of `support`: the flags that name its GPU at its floor, and its verdict.
fn cell(row: &Value, index: Index) -> (String, &str) {
    let gpu = index.get(row["gpus"].as_array().unwrap());
    let architecture = gpu["architecture"].as_str().unwrap();
    let floor = match gpu["min_driver"].as_str() {
        Some(floor) if architecture.starts_with("gfx") => {
            format!("--rocm {}", floor.trim_start_matches("ROCm "))
        }
        Some(floor) => format!("--driver {floor}"),
        None => String::new(),
    };
    (
        format!("--gpu {architecture} {floor}").trim().to_owned(),
        gpu["verdict"].as_str().unwrap(),
    )
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(31), failure_persistence: None, ..Config::default() })]

    #[test]
    fn check_and_diff_agree_with_support_at_the_floor_that_it_states(input: Index, gpu: Index) {
        let input = *input.get(&INPUTS);
        let support = json(["support", input]).1;
        let (flags, verdict) = cell(&support["rows"][0], gpu);
        prop_assert_eq!(&check(input, &flags).1["verdict"], verdict, "{} {}", input, flags);
        let diff = json(["diff", SAMPLE, input].into_iter().chain(flags.split(' '))).1;
        prop_assert_eq!(each(&diff["gpus"], "after"), [verdict], "{} {}", input, flags);
    }

    #[test]
    fn find_takes_a_release_just_where_support_says_that_it_runs(release: Index, gpu: Index) {
        let support = json(["support", "torch"]).1;
        let row = release.get(support["rows"].as_array().unwrap());
        let (flags, verdict) = cell(row, gpu);
        let line = format!("find torch=={} --offline --python 3.11 --platform linux {flags}", row["version"].as_str().unwrap());
        let found = json(line.split(' ')).1;
        let pins = found["pins"].as_array().unwrap();
        let taken = pins.iter().find(|pin| pin["basis"] == "catalogue").map(|pin| pin["verdict"].as_str().unwrap());
        prop_assert_eq!(taken, Some(verdict).filter(|verdict| ["native", "jit", "partial"].contains(verdict)), "{}", line);
    }
}
