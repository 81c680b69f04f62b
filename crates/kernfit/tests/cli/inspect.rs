use std::{collections::BTreeMap, fs};

use serde_json::Value;

use crate::{
    making::{SAMPLE, Scratch, check, findings, fixture, fixture_bytes, members, zip},
    support::{each, json, kernfit, repository},
};

fn rows(path: &str) -> Vec<Value> {
    let (status, report) = json(["inspect", path]);
    assert_eq!(status, 0, "{path}: {report}");
    let files = report["files"].as_array().unwrap().iter();
    files
        .flat_map(|file| file["code"].as_array().unwrap().clone())
        .collect()
}

fn described(row: &Value, fields: &[&str]) -> String {
    let words: Vec<_> = fields
        .iter()
        .map(|field| row[field].as_str().unwrap())
        .collect();
    words.join(" ")
}

#[test]
fn images_are_those_that_cuobjdump_and_llvm_readobj_list() {
    let answers = fs::read_to_string(repository().join(fixture("answers.tsv"))).unwrap();
    let mut expected: BTreeMap<&str, BTreeMap<String, u64>> = BTreeMap::new();
    for line in answers.lines().skip(1) {
        let [file, kind, target, images] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        expected
            .entry(file)
            .or_default()
            .insert(format!("{kind} {target}"), images.parse().unwrap());
    }
    assert!(expected.len() > 15);
    for (file, expected) in expected {
        let mut found = BTreeMap::new();
        // cuobjdump does not list LTO IR.
        for row in rows(&fixture(file))
            .iter()
            .filter(|row| row["kind"] != "lto")
        {
            *found
                .entry(described(row, &["kind", "target"]))
                .or_default() += row["images"].as_u64().unwrap();
        }
        assert_eq!(found, expected, "{file}");
    }
}

/// The vendors' tools list nothing for these, so the answers are the flags in `fixtures/make`.
#[test]
fn other_files_hold_what_their_compilers_were_asked_for() {
    for (file, expected) in [
        ("cuda/abi7.cubin", "loose sass sm_90a"),
        ("cuda/abi8.cubin", "loose sass sm_90a"),
        ("cuda/general.ptx", "loose ptx compute_90"),
        (
            "cuda/ops.dll",
            "registered sass sm_86, registered ptx compute_86",
        ),
        (
            "cuda/lto.o",
            "relocatable sass sm_80, relocatable lto lto_80",
        ),
        (
            "cuda/libembedded.so",
            "embedded sass sm_86, embedded sass sm_90a, embedded ptx compute_86, embedded hsaco gfx942",
        ),
        ("hip/ops.dll", "registered hsaco gfx1100"),
        ("hip/bare.hsaco", "loose hsaco gfx90a:xnack+"),
        ("hip/bundle.co", "loose hsaco gfx942, loose hsaco gfx1100"),
        (
            "hip/rdc.o",
            "relocatable bitcode gfx90a, relocatable bitcode gfx942",
        ),
        ("sycl/libjit.so", "registered spirv spir64"),
        ("sycl/libcompressed_lld.so", "registered spirv spir64"),
        (
            "sycl/libaot.so",
            "registered zebin 12.0.0, registered zebin 12.10.0, registered spirv spir64, registered spirv generic_ir",
        ),
    ] {
        let rows = rows(&fixture(file));
        let found: Vec<_> = rows
            .iter()
            .map(|row| described(row, &["placement", "kind", "target"]))
            .collect();
        assert_eq!(found.join(", "), expected, "{file}");
    }
}

#[test]
fn a_files_parts_add_up_to_its_size() {
    let (_, report) = json(["inspect", &fixture("")]);
    let files = report["files"].as_array().unwrap();
    assert!(files.len() > 25);
    for file in files.iter().filter(|file| file["member"].is_null()) {
        let code: u64 = file["code"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["bytes"].as_u64().unwrap())
            .sum();
        let rest = file["padding_bytes"].as_u64().unwrap() + file["host_bytes"].as_u64().unwrap();
        let on_disk = fs::metadata(repository().join(file["path"].as_str().unwrap())).unwrap();
        assert_eq!(code + rest, on_disk.len(), "{}", file["path"]);
    }
}

#[test]
fn a_streamed_member_reads_like_the_file_itself_whatever_its_name() {
    let scratch = Scratch::new();
    for file in [
        "cuda/libconcat.so",
        "cuda/libembedded.so",
        "cuda/ops.dll",
        "hip/libcompressed3.so",
        "sycl/libaot.so",
        "sycl/libcompressed_lld.so",
    ] {
        let wheel = scratch.wheel("1", &[("ops/notes.dat", &format!("@{file}"))]);
        assert_eq!(rows(&wheel), rows(&fixture(file)), "{file}");
    }
}

/// The names are c++filt's for the kernels of `general.cu`.
#[test]
fn kernels_are_listed_once_each_and_demangled() {
    for file in [
        "cuda/libptx.so",
        "cuda/libconcat.so",
        "hip/libcompressed3.so",
    ] {
        let (_, report) = json(["inspect", &fixture(file), "--kernels"]);
        let mut names = each(&report["files"][0]["kernels"], "name");
        names.sort_unstable();
        assert_eq!(
            names,
            [
                "fill(int*, int)",
                "void scale<double>(double*, double)",
                "void scale<float>(float*, float)"
            ]
        );
    }
}

#[test]
fn a_future_kind_and_target_are_listed_and_leave_the_verdict_open() {
    let mut fatbin = fixture_bytes("cuda/plain.fatbin");
    // The first entry's kind, and its architecture.
    fatbin[16..18].copy_from_slice(&0x400u16.to_le_bytes());
    fatbin[44..48].copy_from_slice(&150u32.to_le_bytes());
    let path = Scratch::new();
    let path = &path.file("future.fatbin", fatbin);
    assert!(
        rows(path)
            .iter()
            .any(|row| described(row, &["kind", "target"]) == "other sm_150")
    );
    assert_eq!(check(path, "--gpu sm_150").0, 3);
}

#[test]
fn a_damaged_member_is_named_and_the_rest_is_still_read() {
    let scratch = Scratch::new();
    let mut files = members(&[
        ("ops/libgood.so", "@hip/libops.so"),
        ("ops/libcut.so", "@cuda/libops.so"),
    ]);
    files[1].1.truncate(20_000);
    let wheel = scratch.file("ops-1-py3-none-any.whl", zip(&files));
    let (status, report) = json(["inspect", &wheel]);
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert_eq!(status, 2);
    assert!(
        [&wheel, "ops/libcut.so", "truncated"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
    assert_eq!(each(&report["files"], "member"), ["ops/libgood.so"]);

    let (status, report) = check(&wheel, "--gpu MI300X");
    assert_eq!(
        (status, &report["results"][0]["verdict"]),
        (2, &"unknown".into())
    );
}

#[test]
fn what_is_no_input_is_refused() {
    let scratch = Scratch::new();
    let sample = fs::read(repository().join(SAMPLE)).unwrap();
    for path in [
        scratch.path("missing.whl"),
        scratch.file("empty.so", ""),
        scratch.file("page.whl", "<html>404</html>"),
        scratch.file("other.json", "{\"a\": 1}"),
        scratch.file("later.json", "{\"schema\": 2}"),
        scratch.file("half.whl", &sample[..sample.len() / 2]),
    ] {
        let (status, report) = check(&path, "--gpu H100");
        assert_eq!(
            (status, findings(&report)),
            (2, vec!["error unreadable-input".to_owned()]),
            "{path}"
        );
    }
}

#[test]
fn a_name_cannot_drive_the_terminal_or_the_page() {
    let scratch = Scratch::new();
    let wheel = scratch.wheel("1", &[("ops/<img src=x>\u{1b}[2J.so", "@cuda/libops.so")]);
    for format in ["text", "markdown", "html"] {
        for command in [&["inspect", "--kernels"][..], &["check", "--gpu", "B200"]] {
            let run = kernfit(command.iter().chain(&[&wheel, "--format", format]));
            assert!(run.stdout.contains("img src") && !run.stdout.contains('\u{1b}'));
            assert!(format == "text" || !run.stdout.contains("<img"));
        }
    }
}

#[test]
fn a_saved_inventory_gives_the_same_verdicts() {
    let scratch = Scratch::new();
    let saved = kernfit(["inspect", SAMPLE, "--kernels", "--format", "json"]).stdout;
    let as_powershell_saves: Vec<_> = format!("\u{feff}{saved}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved = scratch.file("saved.json", as_powershell_saves);
    for flags in [
        "--gpu T4,H100,B200,MI300X,gfx1100,pvc --driver 520",
        "--gpu A100,H100 --kernel attention",
    ] {
        assert_eq!(check(&saved, flags), check(SAMPLE, flags));
    }
}
