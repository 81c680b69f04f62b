//! `time` on logs that real builds wrote, and around shell commands that play them back.

use std::fs;

use serde_json::{Value, json};

use crate::{
    making::Scratch,
    support::{each, kernfit, repository},
};

const NVCC: &str = "tests/builds/cuda/nvcc.csv";
const NINJA: &str = "tests/builds/cuda/.ninja_log";
const CLANG: &str = "tests/builds/hip/clang.csv";

fn time(flags: &str) -> (i32, Value) {
    crate::support::json(["time"].into_iter().chain(flags.split(' ')))
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn rules(report: &Value) -> Vec<&str> {
    each(&report["findings"], "rule")
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() < 1e-5,
        "{found} is not {expected}"
    );
}

/// The seconds of nvcc's rows with such a phase and architecture.
fn logged(wanted: impl Fn(&str, &str) -> bool) -> f64 {
    let text = read(NVCC);
    let rows = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
    rows.filter(|row| wanted(row[1], row[4]))
        .map(|row| row[6].parse::<f64>().unwrap() / 1e3)
        .sum()
}

fn is_shared(phase: &str) -> bool {
    !["cicc", "ptxas", "g++ (preprocessing 1)"].contains(&phase)
}

#[test]
fn each_target_has_its_rows_and_shared_time_stands_apart() {
    let (status, report) = time(&format!("--log {NVCC} --what-if 8.0"));
    assert_eq!((status, &report["basis"]), (0, &json!("wall")));
    assert_eq!(
        each(&report["targets"], "target"),
        ["sm_70", "sm_80", "sm_90", "sm_90a"]
    );
    for (position, number) in ["_70", "_80", "_90", "_90a"].iter().enumerate() {
        let own = logged(|phase, arch| !is_shared(phase) && arch.ends_with(number));
        assert_close(&report["targets"][position]["seconds"], own);
    }
    assert_close(&report["total_seconds"], logged(|_, _| true));
    assert_close(
        &report["shared_seconds"],
        logged(|phase, _| is_shared(phase)),
    );
    let what_if = &report["what_if"][0];
    assert_close(
        &what_if["seconds"],
        logged(|phase, arch| is_shared(phase) || arch.ends_with("_80")),
    );
    assert_eq!(what_if["lost_gpus"], json!(["sm_70", "sm_75", "sm_90"]));
}

#[test]
fn plain_9_0_beside_9_0a_can_go_and_has_a_price() {
    let flags = "--what-if 7.0;8.0;9.0a --artifact tests/builds/cuda/libops.so";
    let (_, report) = time(&format!("--log {NVCC} {NINJA} {flags}"));
    assert_eq!(rules(&report), ["redundant-target"]);
    let message = report["findings"][0]["message"].as_str().unwrap();
    let price = logged(|phase, arch| !is_shared(phase) && arch.ends_with("_90"));
    assert!(message.starts_with("sm_90 is redundant"), "{message}");
    assert!(
        message.contains(&format!(
            "no GPU is lost without it. That saves {price:.1} s"
        )),
        "{message}"
    );
    assert_eq!(report["what_if"][0]["lost_gpus"], json!([]));
    assert_eq!(report["replay"]["jobs"], 2);

    let (_, listing) = crate::support::json(["inspect", "tests/builds/cuda/libops.so"]);
    let bytes = |rows: &Value| -> Vec<_> {
        rows.as_array()
            .unwrap()
            .iter()
            .map(|it| it["bytes"].as_u64().unwrap())
            .collect()
    };
    let stored = bytes(&listing["files"][0]["code"]);
    assert_eq!(bytes(&report["targets"]), stored);
    assert_eq!(
        report["what_if"][0]["bytes"],
        stored[0] + stored[1] + stored[3]
    );
}

#[test]
fn a_target_that_was_never_built_is_undecided() {
    let (status, report) = time(&format!("--log {NVCC} --what-if 8.0;8.6 --what-if 8.0+PTX"));
    assert_eq!(status, 3);
    assert_eq!(report["what_if"][0]["seconds"], Value::Null);
    assert_eq!(report["what_if"][0]["not_built"], json!(["sm_86"]));
    assert!(report["what_if"][1]["seconds"].is_f64());
}

#[test]
fn targets_beyond_the_list_are_named() {
    let (_, report) = time(&format!("--log {NVCC} --targets 8.0;9.0;9.0a"));
    assert_eq!(rules(&report), ["redundant-target", "target-not-asked-for"]);
    assert!(each(&report["findings"], "message")[1].starts_with("sm_70 is not in"));
}

#[test]
fn clangs_passes_get_their_names_from_any_source() {
    // The first two rows of each output are clang's and lld's for the first name, gfx1100.
    let text = read(CLANG);
    let of = |output: &'static str| {
        text.lines()
            .filter(move |line| line.contains(output))
            .take(2)
    };
    let microseconds = |line: &str| line.split(',').nth(2).unwrap().parse::<f64>().unwrap();
    let gfx1100 = of("general")
        .chain(of("attention"))
        .map(microseconds)
        .sum::<f64>()
        / 1e6;
    for source in [
        "tests/builds/hip/compile_commands.json",
        "tests/builds/hip/.ninja_log",
        "--targets gfx942,gfx90a,gfx1100",
    ] {
        let (_, report) = time(&format!("--log {CLANG} {source}"));
        assert_eq!(
            each(&report["targets"], "target"),
            ["gfx90a", "gfx942", "gfx1100"]
        );
        assert_close(&report["targets"][2]["seconds"], gfx1100);
        assert_eq!((rules(&report), &report["basis"]), (vec![], &json!("cpu")));
    }
    let (_, report) = time(&format!("--log {CLANG} --targets gfx942"));
    assert_eq!(
        (rules(&report), &report["targets"]),
        (vec!["unattributed-time"], &json!([]))
    );
}

#[test]
fn a_ninja_log_alone_is_a_rough_guess() {
    let text = kernfit(["time", "--log", NINJA]).stdout;
    assert!(text.starts_with("rough guess"), "{text}");
    let (_, report) = time(&format!("--log {NINJA} --what-if 8.0"));
    assert_close(
        &report["what_if"][0]["seconds"],
        report["total_seconds"].as_f64().unwrap() * 2.0 / 5.0,
    );
}

#[test]
fn probes_are_left_out_and_hidden_work_is_reported() {
    let scratch = Scratch::new();
    let text = read(NVCC).replace("table.cu.o", "CMakeFiles/cmTC_1a2b3.dir/src.cu.o");
    let (_, report) = time(&format!("--log {} {NINJA}", scratch.file("nvcc.csv", text)));
    assert_eq!(report["files"].as_array().unwrap().len(), 2);
    assert_eq!(rules(&report)[0], "cache-hid-work");
    assert_eq!(report["findings"][0]["file"], "table.cu.o");
}

#[test]
fn logs_with_other_line_ends_give_the_same_report() {
    let scratch = Scratch::new();
    for path in [NVCC, CLANG, "tests/stored/time-1.json"] {
        for end in ["\r\n", "\r"] {
            let text = format!("\u{feff}{}{end}", read(path).replace('\n', end));
            let copy = scratch.file("log", text);
            assert_eq!(
                time(&format!("--log {copy}")),
                time(&format!("--log {path}"))
            );
        }
    }
}

#[test]
fn bad_input_names_the_file_and_the_cause() {
    let scratch = Scratch::new();
    let stored = read("tests/stored/time-1.json");
    for (text, cause) in [
        ("", "it is empty"),
        ("a;b;c\n", "it is none of"),
        (&stored[..stored.len() / 2], "the record is damaged"),
        (
            r#"{"kernfit_time_record": 2, "compiles": 5}"#,
            "upgrade kernfit",
        ),
        (
            r#"{"kernfit_time_record": 1, "ninja": {"steps": [{"after": [9]}]}}"#,
            "out of range",
        ),
        ("[1]", "no compile_commands.json"),
    ] {
        let path = scratch.file("log", text);
        let run = kernfit(["time", "--log", NVCC, &path]);
        assert_eq!(run.status, 2);
        assert!(
            run.stderr.contains(&path) && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
        assert!(run.stdout.contains("sm_80"));
    }
    let row = |arch| format!("{arch}.cu , ptxas , , , {arch} , nvcc , 1 , ms\n");
    let rows = (100..601)
        .flat_map(|it| [format!("sm_{it}"), format!("sm_{it}a")])
        .map(row);
    let run = kernfit([
        "time",
        "--log",
        &scratch.file("many.csv", rows.collect::<String>()),
    ]);
    assert!(
        run.status == 2 && run.stderr.contains("limit of 1,000 targets"),
        "{}",
        run.stderr
    );
    let copy = scratch.file("nvcc.csv", read(NVCC));
    assert_eq!(kernfit(["time", "--log", &copy, "--save", &copy]).status, 2);
    assert_eq!(fs::read_to_string(copy).unwrap(), read(NVCC));
    assert_eq!(time(&format!("--log {NINJA} {NINJA}")).0, 2);
}

/// The file is never made again: it is what users of the first format have.
#[test]
fn a_stored_record_still_opens_whole() {
    let scratch = Scratch::new();
    let again = scratch.path("again.json");
    let (_, report) = time(&format!(
        "--log tests/stored/time-1.json --what-if 8.0 --save {again}"
    ));
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    crate::project::assert_holds(
        &parse(fs::read_to_string(again).unwrap()),
        &parse(read("tests/stored/time-1.json")),
    );
    assert_eq!(
        each(&report["targets"], "target"),
        ["sm_70", "sm_80", "sm_90", "sm_90a", "gfx942", "gfx1100"]
    );
    assert!(
        report["what_if"][0]["wall_seconds"].is_f64() && report["files"][0]["peak_bytes"].is_u64()
    );
}

#[test]
fn the_trace_has_ninjas_times_and_a_slice_for_each_target() {
    let scratch = Scratch::new();
    let path = scratch.path("trace.json");
    time(&format!("--log {NVCC} {NINJA} --chrome-trace {path}"));
    let trace: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let names = each(&trace["traceEvents"], "name");
    assert_eq!(names[1..6], ["sm_70", "sm_80", "sm_90", "sm_90a", "shared"]);
    assert_eq!((names.len(), names[18]), (19, "libops.so"));
    let start: u64 = read(NINJA)
        .lines()
        .last()
        .unwrap()
        .split('\t')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(trace["traceEvents"][18]["ts"], 1000 * start);
}

#[cfg(unix)]
mod running {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    use super::*;
    use crate::support::{Run, command, run};

    /// Appends the real log where nvcc would.
    const COMPILE: &str = r#"cat tests/builds/cuda/nvcc.csv >>"${NVCC_APPEND_FLAGS##*--time=}""#;

    fn around(flags: &[&str], script: &str) -> Command {
        let mut command = command();
        command
            .args(["time", "--format", "json"])
            .args(flags)
            .args(["--", "sh", "-c", script]);
        command
    }

    #[test]
    fn the_build_keeps_its_flags_and_writes_to_standard_error() {
        let scratch = Scratch::new();
        let saved = scratch.path("record.json");
        let mut command = around(
            &["--save", &saved],
            &format!("echo $NVCC_APPEND_FLAGS; {COMPILE}"),
        );
        let run = run(command.envs([
            ("NVCC_APPEND_FLAGS", "-lineinfo"),
            ("TORCH_CUDA_ARCH_LIST", "8.0 9.0 9.0a"),
        ]));
        assert!(
            run.stderr.starts_with("-lineinfo --time=/"),
            "{}",
            run.stderr
        );
        assert!(rules(&run.json()).contains(&"target-not-asked-for"));
        assert_eq!(
            time(&format!("--log {saved}")).1["targets"],
            run.json()["targets"]
        );
    }

    #[test]
    fn a_failure_is_passed_on_and_an_idle_build_is_an_error() {
        for (script, status, rule) in [
            (&*format!("{COMPILE}; exit 7"), 7, "compile-failed"),
            (&*format!("{COMPILE}; kill -KILL $$"), 137, "compile-failed"),
            ("true", 1, "no-gpu-compiles"),
            (
                r##"printf '# k.cu\ndirect_cache_hit\n' >"$CCACHE_STATSLOG""##,
                1,
                "cache-hid-work",
            ),
        ] {
            let run = run(&mut around(&[], script));
            assert_eq!(run.status, status);
            assert!(rules(&run.json()).contains(&rule), "{}", run.stdout);
        }
        let run = kernfit(["time", "--", "no-such-program"]);
        assert!(run.status == 2 && run.stderr.contains("cannot run no-such-program"));
    }

    #[test]
    fn mistakes_are_refused_before_the_build() {
        for flags in [
            ["--what-if", "8.x"],
            ["--what-if", ""],
            ["--save", "no/such/folder.json"],
            ["-j", "0"],
        ] {
            let Run { status, stderr, .. } = run(&mut around(&flags, "echo started"));
            assert!(status == 2 && !stderr.contains("started\n"), "{stderr}");
        }
    }

    #[test]
    fn a_signal_reaches_the_build() {
        let script = "trap 'exit 42' TERM; for _ in $(seq 300); do sleep 0.2; echo running; done";
        let mut child = around(&[], script)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stderr.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]));
        assert_eq!(child.wait().unwrap().code(), Some(42));
    }

    #[test]
    fn the_launcher_appends_records_and_is_otherwise_unseen() {
        let scratch = Scratch::new();
        let file = scratch.path("launches.json");
        let script = format!("echo object; {COMPILE}");
        for flags in [
            &["--launcher"][..],
            &["--launcher", "--append", &file],
            &["--launcher", "--append", &file],
        ] {
            let script = if flags.len() == 1 {
                "echo object"
            } else {
                &script
            };
            let run = run(&mut around(flags, script));
            assert_eq!(
                (run.status, &*run.stdout, &*run.stderr),
                (0, "object\n", "")
            );
        }
        assert_eq!(run(&mut around(&["--launcher"], "exit 5")).status, 5);
        let (_, report) = time(&format!("--log {file}"));
        // The second build of a file takes the place of the first.
        assert_eq!(
            (report["files"].as_array().unwrap().len(), &report["basis"]),
            (3, &json!("cpu"))
        );
        assert!(report["files"][0]["peak_bytes"].as_u64() > Some(100_000));
    }
}
