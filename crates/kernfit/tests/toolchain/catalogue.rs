//! Entries of the catalogue against a fresh reading of their wheels, which come from the configured index.

use kernfit_catalogue as catalogue;
use kernfit_check::Listing;
use kernfit_model::Inventory;
use kernfit_packaging::{Options, Resolver};
use kernfit_scan::Depth;
use serde_json::Value;

use crate::tools::root;

/// The sample is of small wheels, so that the test downloads little.
const MOST_BYTES: u64 = 60_000_000;
const SAMPLE_SIZE: usize = 8;

/// What a verdict rests on.
fn facts(inventory: &Inventory) -> Value {
    let mut inventory = inventory.clone();
    // The catalogue does not keep what a module of Python's gives.
    for binary in inventory
        .all_packages_mut()
        .flat_map(|one| &mut one.binaries)
    {
        binary
            .links
            .exports
            .take_if(|_| binary.links.is_python_module);
    }
    let listing = serde_json::to_value(Listing::new(&inventory, true)).unwrap();
    let fields = |objects: &Value, names: &str| {
        let of_one = |one: &Value| Value::from_iter(names.split(' ').map(|name| one[name].clone()));
        Value::from_iter(objects.as_array().into_iter().flatten().map(of_one))
    };
    let files = listing["files"].as_array().unwrap().iter();
    serde_json::json!([
        fields(&listing["packages"], "name version compilers compiles"),
        fields(
            &listing["packages"][0]["binaries"],
            "path soname needed rpath runpath opened calls imports exports"
        ),
        fields(&listing["files"], "name code"),
        Value::from_iter(files.map(|file| fields(&file["units"], "count toolkit batch images")))
    ])
}

#[test]
#[ignore = "needs uv and a package index"]
fn sampled_entries_are_what_their_wheels_hold() {
    let mut options = Options::new(Depth::Verdict).without_cache();
    options.uv = Some(root().join("uv/bin/uv"));
    options.scan.platform = Some("linux".to_owned());
    let is_small = |release: &&catalogue::Release| {
        release.inventory().inputs[0].bytes < MOST_BYTES
            && release.inventory().files().next().is_some()
    };
    let mut sample: Vec<_> = catalogue::all().filter(is_small).collect();
    // The hashes are the seed, so the sample changes with the catalogue and with nothing else.
    sample.sort_by_key(|release| release.sha256);
    assert!(sample.len() >= SAMPLE_SIZE);
    for release in &sample[..SAMPLE_SIZE] {
        options.python = Some(
            if release.file.contains("-cp312-") {
                "3.12"
            } else {
                "3.11"
            }
            .to_owned(),
        );
        let requirement = format!("{}=={}", release.name, release.version);
        let set = Resolver::new(&options)
            .unwrap()
            .resolve_wheels(&[requirement], &[], true)
            .unwrap();
        let wheel = set[0].wheel.as_ref().unwrap();
        assert!(release.is(wheel), "{}", release.file);
        let fresh = kernfit_packaging::read_wheel(wheel, &options);
        assert_eq!(
            facts(&fresh),
            facts(release.inventory()),
            "{}",
            release.file
        );
    }
}
