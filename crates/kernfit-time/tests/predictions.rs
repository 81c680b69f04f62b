//! Small builds whose answers can be worked out on paper.
#![allow(clippy::unwrap_used)]

use kernfit_target::Target;
use kernfit_time::{
    Evidence, Question, Record,
    record::{Build, Compile, Ninja, Pass, Step, Usage},
    report,
};
use serde_json::{Value, json};

fn targets(names: &str) -> Vec<Target> {
    names.split(' ').map(Target::from_name).collect()
}

/// One shared second, and each pass's.
fn compile(passes: &[(&str, f64)]) -> Compile {
    let pass = |(names, seconds): &(&str, f64)| Pass {
        targets: targets(names),
        front_end: names.contains(' ').then(|| Target::from_name("compute_80")),
        link: false,
        seconds: *seconds,
    };
    Compile {
        finished: true,
        shared_seconds: 1.0,
        passes: passes.iter().map(pass).collect(),
        ..Compile::default()
    }
}

fn usage(wall_seconds: f64, cpu_seconds: f64) -> Usage {
    Usage {
        started: 0.0,
        wall_seconds,
        cpu_seconds: Some(cpu_seconds),
    }
}

fn step(seconds: f64, after: &[usize], compile: Option<usize>) -> Step {
    Step {
        ran: Some((0.0, seconds)),
        after: after.to_vec(),
        compile,
        ..Step::default()
    }
}

fn record(compiles: Vec<Compile>, steps: Vec<Step>) -> Record {
    let ninja = (!steps.is_empty()).then(|| Ninja {
        steps,
        pools: vec![1],
        ..Ninja::default()
    });
    Record {
        compiles,
        ninja,
        ..Record::default()
    }
}

fn ask(record: &Record, list: &str, jobs: usize) -> Value {
    let question = Question {
        what_if: vec![targets(list)],
        jobs: Some(jobs),
        artifact: None,
    };
    serde_json::to_value(report(record.clone(), &question)).unwrap()
}

#[test]
fn a_shared_front_end_is_saved_only_with_its_last_target() {
    let passes = [
        ("sm_80 sm_86", 8.0),
        ("sm_80", 2.0),
        ("sm_86", 3.0),
        ("sm_90", 6.0),
    ];
    let record = record(vec![compile(&passes)], Vec::new());
    for (list, seconds) in [
        ("sm_86", 12.0),
        ("sm_80 sm_86", 14.0),
        ("sm_90", 7.0),
        ("sm_90 compute_80", 15.0),
    ] {
        assert_eq!(
            ask(&record, list, 1)["what_if"][0]["seconds"],
            seconds,
            "{list}"
        );
    }
    let report = ask(&record, "sm_90 compute_80", 1);
    let sm_80 = &report["targets"][0];
    assert_eq!([&sm_80["seconds"], &sm_80["saves_seconds"]], [6.0, 2.0]);
    assert_eq!(
        report["shared_front_ends"],
        json!([{"architecture": "compute_80", "targets": ["sm_80", "sm_86"], "seconds": 8.0}])
    );
    assert_eq!(
        report["what_if"][0]["jit_gpus"],
        json!(["sm_80", "sm_86", "sm_89"])
    );
    assert_eq!(report["what_if"][0]["lost_gpus"], json!([]));
}

#[test]
fn the_replay_keeps_to_the_graph_the_jobs_and_the_pools() {
    // A generator of 3 s, then four compiles of 10 s that shrink to 4 s, then a link of 2 s.
    let mut steps = vec![
        step(3.0, &[], None),
        Step {
            after: vec![0],
            ..Step::default()
        },
    ];
    steps.extend((0..4).map(|position| step(10.0, &[1], Some(position))));
    steps.push(step(2.0, &[2, 3, 4, 5], None));
    let mut record = record(vec![compile(&[("sm_80", 3.0), ("sm_90", 6.0)]); 4], steps);
    let walls = |record: &Record, jobs| {
        let report = ask(record, "sm_80", jobs);
        [&report["replay"], &report["what_if"][0]].map(|outcome| outcome["wall_seconds"].as_f64())
    };
    for (jobs, built, predicted) in [(1, 45.0, 21.0), (3, 25.0, 13.0), (64, 15.0, 9.0)] {
        assert_eq!(walls(&record, jobs), [Some(built), Some(predicted)]);
    }
    record.ninja.as_mut().unwrap().steps[2..5]
        .iter_mut()
        .for_each(|step| step.pool = Some(0));
    assert_eq!(walls(&record, 64), [Some(35.0), Some(17.0)]);
    record.ninja.as_mut().unwrap().steps[0].after.push(6);
    assert_eq!(walls(&record, 64), [None, None]);
}

#[test]
fn with_threads_the_slowest_kept_target_sets_the_pace() {
    let compile = compile(&[("sm_80", 9.0), ("sm_90", 9.0), ("sm_100", 4.0)]);
    let record = record(vec![compile], vec![step(10.0, &[], Some(0))]);
    for (list, seconds) in [("sm_80", 10.0), ("sm_100", 5.0)] {
        assert_eq!(ask(&record, list, 1)["what_if"][0]["wall_seconds"], seconds);
    }
}

#[test]
fn without_a_graph_a_link_waits_for_what_had_ended() {
    let mut evidence = Evidence::default();
    let log = "# ninja log v5\n0\t6000\t0\ta.cu.o\ta\n6000\t12000\t0\tb.cu.o\tb\n12000\t13000\t0\tops.so\tc\n";
    evidence.add(log).unwrap();
    let report = ask(&evidence.join(Some(targets("sm_80 sm_90"))), "sm_80", 2);
    assert_eq!(
        report["replay"],
        json!({"jobs": 2, "wall_seconds": 7.0, "from_graph": false})
    );
    assert_eq!(
        [
            &report["what_if"][0]["seconds"],
            &report["what_if"][0]["wall_seconds"]
        ],
        [8.0, 5.0]
    );
    assert_eq!(report["basis"], "rough-guess");
}

#[test]
fn wall_times_of_a_busy_machine_become_cpu_time() {
    let plain = record(
        vec![compile(&[("sm_80", 3.0), ("sm_90", 4.0)])],
        vec![step(8.0, &[], Some(0))],
    );
    let (mut launched, mut wrapped) = (plain.clone(), plain.clone());
    launched.compiles[0].usage = Some(usage(8.0, 2.0));
    let build = |cpu| {
        Some(Build {
            program: "ninja".into(),
            status: 0,
            usage: usage(8.0, cpu),
        })
    };
    wrapped.build = build(2.0);
    for (record, basis) in [(&launched, "cpu"), (&wrapped, "scaled-wall")] {
        let report = ask(record, "sm_80", 1);
        assert_eq!(
            [&report["basis"], &report["findings"][0]["rule"]],
            [basis, "machine-overloaded"]
        );
        assert_eq!(
            [
                &report["what_if"][0]["seconds"],
                &report["what_if"][0]["wall_seconds"]
            ],
            [1.0, 1.0]
        );
    }
    wrapped.probe_seconds = 8.0;
    assert_eq!(ask(&wrapped, "sm_80", 1)["total_seconds"], 1.0);
    // The rest of a build's CPU time is not the GPU compiles'.
    wrapped.build = build(100.0);
    let report = ask(&wrapped, "sm_80", 1);
    assert_eq!(
        [&report["total_seconds"], &report["findings"]],
        [&json!(8.0), &json!([])]
    );
}

#[test]
fn a_target_with_a_feature_has_gpus_to_lose() {
    let record = record(
        vec![compile(&[("gfx90a:xnack+", 1.0), ("gfx90a:xnack-", 1.0)])],
        Vec::new(),
    );
    assert_eq!(
        ask(&record, "gfx90a:xnack-", 1)["what_if"][0]["lost_gpus"],
        json!(["gfx90a:xnack+"])
    );
}

#[test]
fn a_link_for_nvccs_default_target_is_no_target() {
    let mut link = compile(&[("sm_52", 2.0)]);
    link.passes[0].link = true;
    let report = ask(
        &record(vec![compile(&[("sm_80", 3.0)]), link], Vec::new()),
        "sm_80",
        1,
    );
    assert_eq!(report["targets"].as_array().unwrap().len(), 1);
    assert_eq!(report["shared_seconds"], 4.0);
}

fn rules(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

#[test]
fn each_file_is_judged_by_its_own_targets() {
    let answer = |general: &[(&str, f64)], cached: &[&str]| {
        let mut record = record(
            vec![compile(general), compile(&[("sm_90a", 8.0)])],
            vec![step(7.0, &[], Some(0))],
        );
        record.asked = targets("sm_80 sm_90 sm_90a");
        record.cached = cached.iter().map(|name| (*name).to_owned()).collect();
        let question = Question {
            what_if: vec![targets("sm_80 sm_90a")],
            ..Question::default()
        };
        serde_json::to_value(report(record, &question)).unwrap()
    };
    let apart = answer(&[("sm_80", 2.0), ("sm_90", 4.0)], &[]);
    assert_eq!(rules(&apart), ["replacement-needed"]);
    assert_eq!(
        (
            &apart["what_if"][0]["seconds"],
            &apart["what_if"][0]["wall_seconds"]
        ),
        (&json!(16.0), &json!(7.0))
    );

    let both = [("sm_80", 2.0), ("sm_90", 4.0), ("sm_90a", 5.0)];
    assert_eq!(rules(&answer(&both, &[])), ["redundant-target"]);
    assert_eq!(answer(&both, &[])["what_if"][0]["seconds"], 17.0);
    assert_eq!(rules(&answer(&both, &["other.cu"])), ["cache-hid-work"]);
}
