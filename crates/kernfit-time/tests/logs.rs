//! The readers, on logs that real tools wrote (`tests/builds/make`).
#![allow(clippy::unwrap_used)]

use kernfit_time::{
    Evidence, Question, Record,
    logs::{clang, commands::Invocation, ninja_file, ninja_log, nvcc},
    record::Compile,
    report,
};
use proptest::{prelude::*, test_runner::RngSeed};

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../tests/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// `output: targets of each pass`, with `?` for a pass that has no name yet.
fn outline(compile: &Compile) -> String {
    let named = compile.passes.iter().map(|pass| {
        let names: Vec<_> = pass.targets.iter().map(ToString::to_string).collect();
        names.join("+")
    });
    let passes: Vec<_> = named
        .chain(compile.unnamed_seconds.iter().map(|_| "?".to_owned()))
        .collect();
    let name = if compile.finished {
        &compile.output
    } else {
        "unfinished"
    };
    format!("{name}: {}", passes.join(" "))
}

#[test]
fn nvccs_rows_are_classified_by_phase() {
    let text = read("builds/nvcc-forms.csv");
    let read = nvcc::parse(&text);
    assert_eq!(read.damage, None);
    assert_eq!(
        read.found.iter().map(outline).collect::<Vec<_>>(),
        [
            "front-end.o: sm_80 sm_86 sm_80+sm_86+compute_80",
            "lto.o: sm_89",
            "lto-link.o: sm_89",
            "table.ptx: compute_75",
            "unfinished: ",
        ]
    );
    // Every row counts once, except those that nvlink writes within its own.
    let rows = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
    let logged: f64 = rows
        .filter(|row| row[5] == "nvcc")
        .map(|row| row[6].parse::<f64>().unwrap())
        .sum();
    let counted: f64 = read.found.iter().map(Compile::seconds).sum();
    assert!((counted - logged / 1e3).abs() < 1e-9);
}

#[test]
fn interleaved_compiles_of_one_source_stay_apart() {
    let text = read("builds/nvcc-forms.csv");
    let first: Vec<_> = text
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with("general"))
        .collect();
    let process = &first[0].split_once("tmpxft_").unwrap().1[..8];
    let mixed: String = (first.iter())
        .map(|line| format!("{line}\n{}\n", line.replace(process, "0000ffff")))
        .collect::<String>()
        .replace("general", "a,b c");
    let found = nvcc::parse(&mixed).found;
    let expected = "front-end.o: sm_80 sm_86 sm_80+sm_86+compute_80";
    assert_eq!(found.iter().map(outline).collect::<Vec<_>>(), [expected; 2]);
    assert_eq!(
        (&*found[0].source, found[0].seconds()),
        ("a,b c.cu", found[1].seconds())
    );
}

#[test]
fn clangs_rows_are_grouped_by_the_order_of_its_tools() {
    let read = clang::parse(&read("builds/clang-forms.csv"));
    assert_eq!(read.damage, None);
    assert_eq!(
        read.found.iter().map(outline).collect::<Vec<_>>(),
        [
            "rdc.o: ? ?",
            "rdc.so: ? ?",
            "new-driver.o: ? ?",
            "spirv.o: ? ? ?",
            "attention.o: gfx1100 gfx942",
            "unfinished: ",
        ]
    );
    let has_back_ends_in_one = read
        .found
        .iter()
        .map(|compile| compile.unattributed_seconds > 0.0);
    assert_eq!(
        has_back_ends_in_one.collect::<Vec<_>>(),
        [false, false, true, false, false, false]
    );
}

#[test]
fn a_damaged_line_is_named_and_the_rest_is_read() {
    let text = read("builds/cuda/nvcc.csv").replacen(
        " , ms\n",
        " , ms\ntorn , row\nk.cu , cicc , , , , nvcc , NaN , ms\n",
        1,
    );
    let read = nvcc::parse(&text);
    assert_eq!(read.found.len(), 3);
    let damage = read.damage.unwrap();
    assert!(
        damage.starts_with("line 3 does not have") && damage.contains("1 more"),
        "{damage}"
    );
}

#[test]
fn ninjas_log_gives_the_latest_run_of_each_step_once() {
    let log = "# ninja log v7\n0\t900\t1\ta.o\taa\n0\t950\t1\tb.o\tbb\n950\t990\t1\tx.so\tcc\n950\t990\t1\tx.map\tcc\n";
    let outline = |text: &str| {
        let log = ninja_log::parse(text).found;
        let entries = log
            .entries
            .iter()
            .map(|entry| format!("{} {:.2}", entry.output, entry.seconds));
        (entries.collect::<Vec<_>>().join(", "), log.one_run)
    };
    assert_eq!(outline(log), ("a.o 0.90, b.o 0.95, x.so 0.04".into(), true));
    assert_eq!(
        outline(&format!("{log}0\t500\t2\ta.o\taa\n")),
        ("b.o 0.95, x.so 0.04, a.o 0.50".into(), false)
    );
    assert!(ninja_log::parse("# ninja log v4\n").damage.is_some());
}

#[test]
fn ninjas_files_follow_its_manual() {
    let include = |name: &str| match name {
        "rules.ninja" => {
            Ok("rule cc\n  command = nvcc $flags -c $in\n  pool = $where\n".to_owned())
        }
        _ => Ok("arch = 90\nbuild sub.o: cc sub.cu\n  flags = -arch=compute_$arch\n".to_owned()),
    };
    let text = "arch = 80\npool few\n  depth = 2\ninclude rules.ninja\nsubninja sub.ninja\n# a comment $\n\
        build c$:/a$ b.o | a.d: cc a.cu | gen.h $\n    || order |@ check\n  flags = -arch compute_${arch}\n  where = few\n";
    let graph = ninja_file::parse(text, &include).unwrap();
    let [sub, edge] = &graph.edges[..] else {
        panic!("{graph:?}")
    };
    assert_eq!(edge.outputs, ["c:/a b.o", "a.d"]);
    assert_eq!(edge.inputs, ["a.cu", "gen.h", "order"]);
    assert_eq!(graph.pools[&edge.pool], 2);
    assert_eq!(
        [sub, edge].map(|edge| edge.invocation.targets[0].to_string()),
        ["compute_90", "compute_80"]
    );
}

#[test]
fn variables_cannot_grow_or_recur_without_end() {
    let doubling = "a = xxxx\n".to_owned() + &"a = $a$a\n".repeat(60);
    let looping = "rule r\n  command = $command\nbuild a: r\n";
    for text in [&*doubling, looping] {
        let error = ninja_file::parse(text, &|_| Ok(String::new())).unwrap_err();
        assert!(error.contains("limit"), "{error}");
    }
    let endless = |name: &str| Ok(format!("include {name}x\n"));
    assert!(
        ninja_file::parse("include x\n", &endless)
            .unwrap_err()
            .contains("nest")
    );
}

#[test]
fn a_command_line_gives_its_source_output_and_targets() {
    let line = r#"nvcc -DA=\"b\" "--generate-code=arch=compute_80,code=[compute_80,sm_80]" -MT k.cu.o -x cu -c C:\src\k.cu -o d\k.cu.obj"#;
    let invocation = Invocation::of_line(line);
    assert_eq!(
        [&invocation.source, &invocation.output],
        ["C:/src/k.cu", "d/k.cu.obj"]
    );
    assert_eq!(
        invocation.targets,
        ["compute_80", "sm_80"].map(|name| name.parse().unwrap())
    );
    assert_eq!(Invocation::of_line("clang -arch arm64 -c a.c").targets, []);
}

const SAMPLES: [&str; 8] = [
    "builds/nvcc-forms.csv",
    "builds/clang-forms.csv",
    "builds/cuda/nvcc.csv",
    "builds/cuda/.ninja_log",
    "builds/cuda/build.ninja",
    "builds/hip/clang.csv",
    "builds/hip/compile_commands.json",
    "stored/time-1.json",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_logs_still_add_up(
        sample in prop::sample::select(&SAMPLES[..]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"0189-e.,\"\t\n $:\xff"[..])), 0..4),
        cut in prop::option::weighted(0.3, any::<prop::sample::Index>()),
    ) {
        let mut bytes = read(sample).into_bytes();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        let text = kernfit_archive::text(&bytes);
        let _ = ninja_file::parse(&text, &|_| Ok(text.clone()));
        let mut evidence = Evidence::default();
        let _ = evidence.add(&text);
        let record = evidence.join(None);
        prop_assert!(Record::parse(&record.to_line()).is_ok());

        let question = Question { what_if: vec![vec!["sm_80".parse().unwrap()]], ..Question::default() };
        let report = report(record, &question);
        serde_json::from_str::<serde_json::Value>(&report.chrome_trace()).unwrap();
        kernfit_report::html::render(&kernfit_report::Report::document(&report));
        let json = serde_json::to_value(&report).unwrap();
        let number = |field: &str| json[field].as_f64().unwrap();
        let targets: f64 = json["targets"].as_array().unwrap().iter().map(|cost| cost["seconds"].as_f64().unwrap()).sum();
        let parts = targets + number("shared_seconds") + number("unattributed_seconds");
        prop_assert!((parts - number("total_seconds")).abs() < 1e-4);
        prop_assert!(json["what_if"][0]["seconds"].as_f64().is_none_or(|seconds| seconds <= number("total_seconds") + 1e-4));
    }
}
