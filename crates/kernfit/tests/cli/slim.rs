use std::{fs, path::Path};

use serde_json::Value;
use tempfile::tempdir;

use crate::support::{each, json, kernfit, repository};

pub const CUDA: &str = "tests/fixtures/cuda/libops.so";
const HIP: &str = "tests/fixtures/hip/libops.so";

pub fn slim(input: impl AsRef<Path>, output: &Path, flags: &str) -> (i32, Value) {
    let paths = [input.as_ref(), Path::new("-o"), output].map(|path| path.to_str().unwrap());
    json(["slim"].into_iter().chain(paths).chain(flags.split(' ')))
}

/// The targets that `inspect` finds, each once.
pub fn targets(path: &Path) -> String {
    let (status, listing) = json(["inspect", path.to_str().unwrap()]);
    assert_eq!(status, 0);
    let files = listing["files"].as_array().unwrap().iter();
    let mut targets: Vec<_> = files
        .flat_map(|file| each(&file["code"], "target"))
        .collect();
    targets.sort_unstable();
    targets.dedup();
    targets.join(" ")
}

pub fn rules(report: &Value) -> Vec<&str> {
    each(&report["findings"], "rule")
}

#[test]
fn each_kind_of_input_keeps_what_the_fleet_loads() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("output");
    // A container that serves none of the GPUs keeps its smallest image: sm_70 and sm_90a here.
    for (input, flags, expected) in [
        ("cuda/libops.so", "--gpu A10", "sm_70 sm_80 sm_90a"),
        ("cuda/libops.so", "--gpu A10 --empty-containers", "sm_80"),
        (
            "cuda/libops.so",
            "--gpu T4,H100 --empty-containers",
            "sm_70 sm_75 sm_90 sm_90a",
        ),
        ("cuda/libptx.so", "--gpu A100", "sm_80"),
        ("cuda/libptx.so", "--gpu T4 --keep-ptx", "compute_80 sm_75"),
        ("cuda/libptx.so", "--gpu H100", "compute_80"),
        ("cuda/libsuffixed.so", "--gpu B300", "sm_100f"),
        ("cuda/libconcat.so", "--gpu H100", "sm_90"),
        ("cuda/libaarch64.so", "--gpu L4", "sm_86"),
        ("cuda/librdc.so", "--gpu A100", "sm_80"),
        ("cuda/program", "--gpu T4", "sm_75"),
        ("cuda/libstatic.a", "--gpu H100", "sm_90 sm_90a"),
        (
            "hip/libops.so",
            "--gpu gfx90a:xnack+",
            "gfx90a:xnack+ gfx942",
        ),
        ("hip/libcompressed3.so", "--gpu gfx1101", "gfx11-generic"),
        ("hip/libspirv.so", "--gpu MI300X", "gfx942"),
        ("hip/libspirv.so", "--gpu gfx1100", "amdgcnspirv"),
    ] {
        let (status, report) = slim(format!("tests/fixtures/{input}"), &output, flags);
        assert_eq!(
            (status, targets(&output).as_str()),
            (0, expected),
            "{input} {flags}"
        );
        assert_eq!(report["bytes_after"], fs::metadata(&output).unwrap().len());
    }
}

#[test]
fn a_dry_run_gives_the_real_size_and_the_gpus_given_up() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("libops.so");
    let (_, dry) = slim(CUDA, &output, "--gpu H100 --dry-run");
    assert!(!output.exists());
    let (_, real) = slim(CUDA, folder.path(), "--gpu H100");
    assert_eq!(dry["bytes_after"], fs::metadata(&output).unwrap().len());
    assert!(real["bytes_after"].as_u64() < real["bytes_before"].as_u64());
    assert_eq!(
        dry["lost_gpus"],
        serde_json::json!(["sm_75", "sm_80", "sm_86", "sm_89"])
    );
    let text = kernfit(["slim", CUDA, "--gpu", "H100", "--dry-run"]).stdout;
    assert!(
        text.starts_with("dry run: libops.so for H100 would go from 39.2 kB"),
        "{text}"
    );
    let [before, after] =
        ["bytes_before", "bytes_after"].map(|field| real[field].as_f64().unwrap());
    let saving = format!("which is {:.0}% smaller", 100.0 * (before - after) / before);
    assert!(text.contains(&saving), "{text}");
    assert!(
        text.contains("sm_75 (Tesla T4)") && text.contains("still lists every GPU"),
        "{text}"
    );
}

#[test]
fn check_still_tells_core_units_from_specialised_ones() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("libops.so");
    slim(CUDA, &output, "--gpu A100");
    // Both units now have one image; only the record says that the one for sm_90a was specialised.
    let (_, report) = json(["check", output.to_str().unwrap(), "--gpu", "A100,H100"]);
    assert_eq!(each(&report["results"], "verdict"), ["native", "fails"]);
}

#[test]
fn a_refusal_writes_nothing() {
    let folder = tempdir().unwrap();
    let truncated = folder.path().join("cut.so");
    fs::write(
        &truncated,
        &fs::read(repository().join(CUDA)).unwrap()[..20_000],
    )
    .unwrap();
    for (input, flags, status, rule) in [
        (CUDA, "--gpu H100,B200", 1, "input-fails"),
        (CUDA, "--gpu MI300X", 1, "input-fails"),
        (CUDA, "--gpu H100 --driver 470", 1, "input-fails"),
        (CUDA, "--gpu sm_88", 3, "unknown-compatibility"),
        (
            CUDA,
            "--gpu H100 --driver 535 --compress",
            1,
            "compression-unsupported",
        ),
        (HIP, "--gpu MI300X --rocm 5.7", 1, "input-fails"),
        (
            truncated.to_str().unwrap(),
            "--gpu H100",
            2,
            "unreadable-input",
        ),
        ("Cargo.toml", "--gpu H100", 2, "unreadable-input"),
        ("missing.so", "--gpu H100", 2, "unreadable-input"),
    ] {
        let (found, report) = slim(input, &folder.path().join("output"), flags);
        assert_eq!(
            (found, rules(&report)),
            (status, vec![rule]),
            "{input} {flags}"
        );
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn the_input_is_never_the_output() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("libops.so");
    fs::copy(repository().join(CUDA), &input).unwrap();
    for (input, output, cause) in [
        (input.as_path(), input.as_path(), "the input"),
        (&input, folder.path(), "the input"),
        (
            &input,
            &folder.path().join("absent/libops.so"),
            "no such folder",
        ),
        (
            folder.path(),
            &folder.path().join("inner"),
            "inside the input",
        ),
    ] {
        let [input, output] = [input, output].map(|path| path.to_str().unwrap());
        let run = kernfit(["slim", input, "--gpu", "H100", "-o", output]);
        assert!(
            run.status == 2 && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
    assert_eq!(
        fs::read(input).unwrap(),
        fs::read(repository().join(CUDA)).unwrap()
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_nothing() {
    let folder = tempdir().unwrap();
    // A limit on file size fails a write half way, as a full disk does.
    let mut limited = std::process::Command::new("sh");
    limited
        .current_dir(repository())
        .args(["-c", r#"trap "" XFSZ; ulimit -f 8; exec "$@""#, "sh"]);
    limited.args([
        env!("CARGO_BIN_EXE_kernfit"),
        "slim",
        CUDA,
        "--gpu",
        "H100",
        "-o",
    ]);
    let run = crate::support::run(limited.arg(folder.path()));
    assert!(
        run.status == 2 && run.stderr.contains("cannot write"),
        "{}",
        run.stderr
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn compression_shrinks_more_and_says_what_it_needs() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("output");
    for (input, gpu) in [(CUDA, "--gpu H100"), (HIP, "--gpu MI300X")] {
        let (_, plain) = slim(input, &output, gpu);
        let (_, packed) = slim(input, &output, &format!("{gpu} --compress"));
        assert!(packed["bytes_after"].as_u64() < plain["bytes_after"].as_u64());
    }
    let (_, unstated) = slim(CUDA, &output, "--gpu H100 --compress");
    let (_, stated) = slim(CUDA, &output, "--gpu H100 --driver 550 --compress");
    assert!(
        rules(&unstated).contains(&"floor-raised") && !rules(&stated).contains(&"floor-raised")
    );
}

#[test]
fn other_code_is_left_whole_and_named() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("output");
    for (input, gpu, reason) in [
        ("sycl/libjit.so", "bmg-g21", "sycl"),
        ("cuda/ops.dll", "A10", "windows"),
        ("cuda/libembedded.so", "H100", "embedded"),
        ("cuda/plain.fatbin", "A10", "loose"),
        ("hip/rdc.o", "MI300X", "link-input"),
    ] {
        let input = repository().join("tests/fixtures").join(input);
        let (status, report) = slim(&input, &output, &format!("--gpu {gpu}"));
        assert_eq!((status, rules(&report)), (0, vec!["left-whole"]));
        assert_eq!(each(&report["files"][0]["left_whole"], "reason"), [reason]);
        assert_eq!(fs::read(input).unwrap(), fs::read(&output).unwrap());
    }
}

#[test]
fn removing_the_code_for_another_xnack_setting_is_a_warning() {
    let folder = tempdir().unwrap();
    let warns = |flags| {
        rules(&slim(HIP, &folder.path().join("output"), flags).1)
            .contains(&"feature-variant-removed")
    };
    assert!(warns("--gpu MI250X"));
    assert!(!warns("--gpu gfx90a:xnack-") && !warns("--gpu MI250X,gfx90a:xnack+"));
}

#[test]
fn nvidias_code_that_is_linked_into_a_library_is_left_unless_it_is_asked_for() {
    let folder = tempdir().unwrap();
    let (input, output) = (folder.path().join("in.so"), folder.path().join("out.so"));
    // Kernels whose names have `_xmma_` are cuBLAS's.
    let mut library = fs::read(repository().join(CUDA)).unwrap();
    for (old, new) in [(b"_Z5scaleI", b"_Z5_xmma_"), (b"_Z4fillPi", b"_Z6_xmma_")] {
        while let Some(at) = library.windows(old.len()).position(|name| name == old) {
            library[at..at + old.len()].copy_from_slice(new);
        }
    }
    fs::write(&input, library).unwrap();
    let (status, skipped) = slim(&input, &output, "--gpu H100");
    assert_eq!((status, rules(&skipped)[0]), (0, "proprietary-skipped"));
    assert!(each(&skipped["findings"], "message")[0].contains("cuBLAS inside in.so"));
    assert_eq!(targets(&output), targets(&input));
    let (_, included) = slim(&input, &output, "--gpu H100 --include-proprietary");
    assert_eq!(rules(&included)[0], "proprietary-modified");
    assert_eq!(targets(&output), "sm_70 sm_90 sm_90a");
}
