//! Version scripts, and damaged input.
#![allow(clippy::unwrap_used)]

use std::cell::Cell;

use kernfit_unused::functions::{Exports, FunctionsReport, Options, VersionScript};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{RngSeed, TestRunner},
};

const PROGRAM: &[u8] = include_bytes!("../../../tests/fixtures/unused/program/ways.o");

const SCRIPT: &str = r#"
# The rules are those of the GNU ld manual's VERSION command.
V1 { global: open_*; exact; v[0-9]; local: open_private; *; };
V2 { /* later */ global:
  extern "C++" { ops::Table::*; "ops::fill(float const*)" };
} V1;"#;

#[test]
fn a_name_beats_a_pattern_and_a_pattern_beats_the_star() {
    let script = VersionScript::parse(SCRIPT).unwrap();
    for name in [
        "open_file",
        "exact",
        "v7",
        "_ZN3ops5Table3getEv",
        "_ZN3ops4fillEPKf",
    ] {
        assert!(script.exports(name), "{name}");
    }
    for name in ["open_private", "exactly", "_ZN3ops4fillEPKi"] {
        assert!(!script.exports(name), "{name}");
    }
    let open = VersionScript::parse("{ local: secret; };").unwrap();
    assert!(open.exports("anything") && !open.exports("secret"));
}

#[test]
fn a_script_that_is_cut_short_is_refused() {
    let script = "V1 { global: a; extern \"C++\" { b::*; }; /* c */ local: *; };";
    for end in 0..script.len() {
        assert!(VersionScript::parse(&script[..end]).is_err(), "{end}");
    }
}

fn as_program() -> Options {
    Options {
        exports: Exports::None,
        ..Options::default()
    }
}

fn seeded() -> TestRunner {
    TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

#[test]
fn a_truncated_object_is_refused() {
    assert!(FunctionsReport::of_object(PROGRAM, &as_program()).is_ok());
    let result = seeded().run(&(20..PROGRAM.len()), |end| {
        prop_assert!(FunctionsReport::of_object(&PROGRAM[..end], &as_program()).is_err());
        Ok(())
    });
    result.unwrap();
}

#[test]
fn a_changed_object_never_has_an_unused_main() {
    let with_findings = Cell::new(0);
    let changes = prop::collection::vec(any::<(Index, u8)>(), 1..12);
    let result = seeded().run(&changes, |changes| {
        let mut bytes = PROGRAM.to_vec();
        changes
            .iter()
            .for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        if let Ok(report) = FunctionsReport::of_object(&bytes, &as_program()) {
            prop_assert!(report.unused.iter().all(|function| function.name != "main"));
            with_findings.update(|count| count + usize::from(!report.unused.is_empty()));
        }
        Ok(())
    });
    result.unwrap();
    assert!(with_findings.get() > 64, "{with_findings:?} of 256");
}

#[test]
fn a_script_without_locals_hides_nothing() {
    let accepted = Cell::new(0);
    let texts = r#"V? ?\{([{};:"*#\[\] é\n]|global|extern|"C\+\+"|a){0,12}\};"#;
    let result = seeded().run(&texts, |text| {
        if let Ok(script) = VersionScript::parse(&text) {
            prop_assert!(script.exports("a"));
            accepted.update(|count| count + 1);
        }
        Ok(())
    });
    result.unwrap();
    assert!((32..224).contains(&accepted.get()), "{accepted:?} of 256");
}
