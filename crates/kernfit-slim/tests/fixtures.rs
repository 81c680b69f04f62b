//! Properties of `slim_bytes` on what real compilers made, whole and damaged.
#![allow(clippy::unwrap_used)]

use std::{cell::Cell, fs, path::Path};

use kernfit_slim::{Policy, slim_bytes};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{RngSeed, TestRunner},
};

/// Each with a GPU for which it has code to spare.
const FIXTURES: [(&str, &str); 12] = [
    ("cuda/libops.so", "A10"),
    ("cuda/libuneven.so", "H100"),
    ("cuda/libconcat.so", "H100"),
    ("cuda/librdc.so", "A100"),
    ("cuda/libaarch64.so", "A10"),
    ("cuda/libstatic.a", "T4"),
    ("cuda/lto.o", "H100"),
    ("cuda/program", "T4"),
    ("hip/libops.so", "gfx1030"),
    ("hip/libspirv.so", "gfx942"),
    ("hip/libcompressed2.so", "gfx1100"),
    ("hip/libcompressed3.so", "gfx942"),
];

fn fixture(position: usize, compress: bool) -> (Vec<u8>, Policy) {
    let (name, gpu) = FIXTURES[position];
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/fixtures")
        .join(name);
    let policy = Policy {
        fleet: vec![gpu.parse().unwrap()],
        compress,
        ..Policy::default()
    };
    (fs::read(path).unwrap(), policy)
}

#[test]
fn slimming_twice_changes_nothing() {
    for (position, (name, _)) in FIXTURES.iter().enumerate() {
        for (compress, empty_containers) in [(false, false), (true, false), (false, true)] {
            let (bytes, policy) = fixture(position, compress);
            let policy = Policy {
                empty_containers,
                ..policy
            };
            let once = slim_bytes(&bytes, &policy).unwrap().bytes.expect(name);
            assert_eq!(slim_bytes(&once, &policy).unwrap().bytes, None, "{name}");
        }
    }
}

#[test]
fn data_appended_to_a_file_keeps_it_whole() {
    let (mut bytes, policy) = fixture(0, false);
    bytes.extend(b"a payload that the program finds from its own end");
    let slimmed = slim_bytes(&bytes, &policy).unwrap();
    assert_eq!(slimmed.bytes, None);
    assert!(
        slimmed
            .outcome
            .untouched
            .contains_key(&kernfit_slim::Untouched::AppendedData)
    );
}

/// Where the tables of an ELF file and the headers of its containers are.
fn sensitive_offsets(bytes: &[u8]) -> Vec<usize> {
    let magics: [&[u8]; 4] = [b"\x7fELF", b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD", b"CCOB"];
    let starts =
        (0..bytes.len()).filter(|at| magics.iter().any(|magic| bytes[*at..].starts_with(magic)));
    let headers = starts.flat_map(|start| start..start + 160);
    headers
        .chain(0..2048)
        .chain(bytes.len() - 2048..bytes.len())
        .filter(|at| *at < bytes.len())
        .collect()
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_truncated_file_is_never_rewritten(position in 0..FIXTURES.len(), end: Index) {
        let (bytes, policy) = fixture(position, false);
        prop_assert!(slim_bytes(&bytes, &policy).is_ok_and(|slimmed| slimmed.bytes.is_some()));
        let slimmed = slim_bytes(&bytes[..end.index(bytes.len() - 1)], &policy);
        prop_assert!(!slimmed.is_ok_and(|slimmed| slimmed.bytes.is_some()));
    }
}

#[test]
fn a_damaged_file_is_refused_or_gives_one_that_reads() {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    let changes = prop::collection::vec((any::<Index>(), byte), 1..6);
    let (refused, slimmed) = (Cell::new(0), Cell::new(0));
    let inputs = (0..FIXTURES.len(), any::<bool>(), changes);
    let result = TestRunner::new(seeded()).run(&inputs, |(position, compress, changes)| {
        let (mut bytes, policy) = fixture(position, compress);
        let offsets = sensitive_offsets(&bytes);
        for (offset, byte) in changes {
            bytes[*offset.get(&offsets)] = byte;
        }
        match slim_bytes(&bytes, &policy).map(|slimmed| slimmed.bytes) {
            Ok(Some(output)) => {
                slimmed.update(|count| count + 1);
                prop_assert!(slim_bytes(&output, &policy).is_ok());
            }
            Ok(None) => {}
            Err(_) => refused.update(|count| count + 1),
        }
        Ok(())
    });
    result.unwrap();
    // Many of these bytes matter to nobody, and many others to every reader.
    assert!(
        slimmed.get() > 50 && refused.get() > 10,
        "{slimmed:?} {refused:?}"
    );
}
