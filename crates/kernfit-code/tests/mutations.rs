//! Every fixture, cut short and with bytes changed, by both ways of reading.
#![allow(clippy::unwrap_used)]

use std::{fs, path::Path};

use kernfit_archive::Stream;
use kernfit_code::{Depth, read};
use kernfit_model::FileCode;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

fn fixtures() -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    let folders =
        ["cuda", "hip", "sycl", "links"].map(|name| fs::read_dir(root.join(name)).unwrap());
    let mut paths: Vec<_> = folders
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path())
        .collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// What each way and depth finds, where it reports no damage.
fn readings(bytes: &[u8]) -> Vec<FileCode> {
    let ways = [Depth::Verdict, Depth::Kernels]
        .into_iter()
        .flat_map(|depth| {
            [
                read(&mut Stream::memory(bytes), depth),
                read(&mut Stream::sequential(bytes), depth),
            ]
        });
    ways.filter_map(|code| code.ok()?)
        .filter(|code| code.damage.is_none())
        .collect()
}

#[test]
fn a_host_file_that_is_cut_short_never_passes_with_fewer_units() {
    for bytes in fixtures() {
        let Some(whole) = readings(&bytes)
            .into_iter()
            .find(|code| code.host.is_some())
        else {
            continue;
        };
        for length in (64..bytes.len()).step_by(bytes.len() / 23) {
            for code in readings(&bytes[..length]) {
                assert_eq!(
                    code.units.len(),
                    whole.units.len(),
                    "{length} of {}",
                    bytes.len()
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn changed_bytes_never_make_more_device_code_than_file(
        changes in prop::collection::vec((any::<Index>(), prop_oneof![Just(0xff), Just(0x80), any::<u8>()]), 1..30),
    ) {
        for mut bytes in fixtures() {
            // Most of a fixture is padding, where a change would test nothing.
            let busy: Vec<_> = (0..bytes.len()).filter(|at| bytes[at.saturating_sub(3)..=*at] != [0; 4]).collect();
            for (place, value) in &changes {
                bytes[*place.get(&busy)] = *value;
            }
            for code in readings(&bytes) {
                prop_assert!(code.device_bytes <= bytes.len() as u64);
            }
        }
    }
}
