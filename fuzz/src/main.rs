//! Feeds the parser that `KERNFIT_PARSER` names, and takes what it accepts on to a report.
#![no_main]

use std::{env, fs, io::Write, path::Path, sync::LazyLock};

use kernfit_archive::{Stream, text};
use kernfit_check::{Listing, PlanReport, Question};
use kernfit_code::Depth;
use kernfit_config::Config;
use kernfit_plan::emit::{Form, Part, emit};
use kernfit_report::Report;
use kernfit_scan::Options;
use kernfit_slim::Policy;
use kernfit_target::{Gpu, list, route};
use kernfit_unused::functions::{self, FunctionsReport, VersionScript};
use kernfit_unused::trace::{Index, Trace};

static PARSER: LazyLock<String> =
    LazyLock::new(|| env::var("KERNFIT_PARSER").expect("scripts/fuzz sets KERNFIT_PARSER"));
static FLEET: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let names = ["A10", "H100", "MI300X", "gfx1100", "dg1"];
    names.map(|name| name.parse().unwrap()).into()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match PARSER.as_str() {
    "fatbin" | "bundle" | "sycl" | "kpack" => device_code(bytes),
    "containers" => container(bytes),
    "lists" => lists(&text(bytes)),
    "logs" => log(&text(bytes)),
    "slim" => slim(bytes),
    "workflows" => workflow(bytes),
    "traces" => trace(bytes),
    "objects" => object(bytes),
    other => panic!("there is no parser {other}"),
});

fn show(report: &impl Report) {
    kernfit_report::text::render(&report.document(), 80);
}

fn device_code(bytes: &[u8]) {
    let ways = [
        (Stream::memory(bytes), Depth::Kernels),
        (Stream::sequential(bytes), Depth::Verdict),
    ];
    for (mut stream, depth) in ways {
        let Ok(Some(code)) = kernfit_code::read(&mut stream, depth) else {
            continue;
        };
        assert!(code.device_bytes <= bytes.len() as u64);
        for unit in &code.units {
            FLEET.iter().for_each(|gpu| drop(route(unit, &gpu.device)));
        }
    }
}

/// Archives, packages, images and saved inventories.
fn container(bytes: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let inventory = kernfit_scan::scan(&[file.path()], &Options::new(Depth::Kernels));
    let question = Question {
        gpus: FLEET.clone(),
        ..Question::default()
    };
    show(&kernfit_check::check(&inventory, None, &question, &Default::default()));
    show(&Listing::new(&inventory, true));
}

/// Target lists, GPU lists and `kernfit.toml`.
fn lists(text: &str) {
    let _ = kernfit_host::gpus::read_fleet(text);
    let config = Config::parse(text, Path::new("kernfit.toml")).unwrap_or_default();
    let list = list::parse(text, None, None)
        .ok()
        .or(config.build.list().unwrap());
    if list.is_some() || config.path.is_some() {
        let plan = kernfit_plan::plan(&config.fleet, list.as_ref(), &config);
        show(&PlanReport::new(&plan, &FLEET, true));
        for (_, form) in Form::NAMES {
            let _ = emit(&plan, form, Part::default());
        }
    }
}

fn slim(bytes: &[u8]) {
    let policy = Policy {
        fleet: FLEET.clone(),
        compress: bytes.len() % 2 == 1,
        ..Policy::default()
    };
    let _ = kernfit_slim::slim_bytes(bytes, &policy);
}

/// Two copies of the workflow, so that jobs are compared too.
fn workflow(bytes: &[u8]) {
    let checkout = tempfile::tempdir().unwrap();
    let folder = checkout.path().join(".github/workflows");
    fs::create_dir_all(&folder).unwrap();
    for name in ["a.yml", "b.yml"] {
        fs::write(folder.join(name), bytes).unwrap();
    }
    let settings = kernfit_ci::Settings {
        fleet: FLEET.clone(),
        minutes: kernfit_ci::Minutes::default(),
        all: true,
    };
    show(&kernfit_ci::analyse(checkout.path(), &settings).unwrap());
}

fn trace(bytes: &[u8]) {
    let index = Index::new(&["_Z5scaleIfEvPT_S0_", "_Z4fillPii"]);
    for name in Trace::read(bytes).unwrap_or_default().launches.keys() {
        index.find(name);
    }
}

/// Host objects and version scripts.
fn object(bytes: &[u8]) {
    if let Ok(script) = VersionScript::parse(&text(bytes)) {
        script.exports("_Z4fillPii");
    }
    let options = functions::Options {
        exports: functions::Exports::None,
        ..functions::Options::default()
    };
    if let Ok(report) = FunctionsReport::of_object(bytes, &options) {
        show(&report);
    }
}

/// nvcc's and clang's logs, Ninja's files, compilation databases and saved records.
fn log(text: &str) {
    let mut evidence = kernfit_time::Evidence::default();
    let _ = evidence.add(text);
    let question = kernfit_time::Question {
        what_if: vec![vec!["sm_80".parse().unwrap()]],
        jobs: None,
        artifact: None,
    };
    let report = kernfit_time::report(evidence.join(None), &question);
    report.chrome_trace();
    show(&report);
}
