use std::{fs, process::Command};

use tempfile::TempDir;

use crate::{
    support::{kernfit, repository},
    tools::output,
};

const MARKUP: &str = "<img src=x onerror=alert(1)>.so";

/// The page after its script has run, and after `probe` has.
fn in_chromium(scratch: &TempDir, page: &str, probe: &str) -> String {
    in_a_window(500, scratch, page, probe)
}

fn in_a_window(width: u32, scratch: &TempDir, page: &str, probe: &str) -> String {
    let path = scratch.path().join("report.html");
    let probe = format!("<script>document.title = 'probe: ' + eval({probe:?})</script></body>");
    let page = page.replace(
        "script-src 'unsafe-inline'",
        "script-src 'unsafe-inline' 'unsafe-eval'",
    );
    fs::write(&path, page.replace("</body>", &probe)).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        &format!("--window-size={width},900"),
        "--dump-dom",
    ]);
    chromium.arg(format!(
        "--user-data-dir={}",
        scratch.path().join("profile").display()
    ));
    let dom = output(chromium.arg(&path));
    let title = dom
        .split_once("<title>probe: ")
        .and_then(|(_, rest)| rest.split_once("</title>"));
    title.expect("the probe ran").0.to_owned()
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn pages_keep_names_as_text_and_fit_a_phone() {
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path().join("libraries");
    fs::create_dir(&folder).unwrap();
    for (name, fixture) in [(MARKUP, "cuda/libops.so"), ("libptx.so", "cuda/libptx.so")] {
        fs::copy(
            repository().join("tests/fixtures").join(fixture),
            folder.join(name),
        )
        .unwrap();
    }
    let folder = folder.to_str().unwrap();
    let probe = "document.querySelectorAll('details').forEach(cell => { cell.name = ''; cell.open = true }); \
        [document.images.length, document.body.innerText.includes('onerror'), \
        document.documentElement.scrollWidth <= innerWidth].join()";
    for command in [
        &["check", folder, "--gpu", "T4,B200"][..],
        &["inspect", folder, "--kernels"],
        &["diff", folder, "tests/fixtures/cuda/librdc.so"],
    ] {
        let page = kernfit(command.iter().chain(&["--format", "html"])).stdout;
        assert_eq!(
            in_chromium(&scratch, &page, probe),
            "0,true,true",
            "{command:?}"
        );
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn the_treemap_zooms_down_to_kernels() {
    let page = kernfit([
        "inspect",
        "tests/fixtures/cuda/libptx.so",
        "--kernels",
        "--format",
        "html",
    ])
    .stdout;
    let probe = "const figure = document.querySelector('.treemap'); \
        const seen = []; \
        for (let step = 0; step < 4; step++) { \
          seen.push(figure.innerText); \
          [...figure.querySelectorAll('.boxes > *')].find(it => /libptx|kernels|scale/.test(it.title))?.click(); \
        } \
        [seen[0], figure.innerText].map(it => it.includes('double')).join()";
    assert_eq!(
        in_chromium(&TempDir::new().unwrap(), &page, probe),
        "false,true"
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn twenty_kinds_of_node_fit_and_an_opened_cell_moves_no_column() {
    let scratch = TempDir::new().unwrap();
    let names = [
        "Tesla T4",
        "NVIDIA A100-SXM4-80GB",
        "NVIDIA H100 80GB HBM3",
        "NVIDIA GeForce RTX 5090",
        "Tesla V100-PCIE-32GB",
    ];
    let drivers = ["470.182.03", "535.104.05", "570.133.20", "580.95.05"];
    let fleet: String = names
        .iter()
        .flat_map(|name| drivers.map(|driver| format!("{name}, {driver}\n")))
        .collect();
    let path = scratch.path().join("fleet.csv");
    fs::write(&path, fleet).unwrap();
    let inputs = [
        "tests/inventories/torch-2.8.0.json",
        "tests/inventories/xformers-0.0.32.post2.json",
    ];
    let page = kernfit([
        "check",
        inputs[0],
        inputs[1],
        "--format",
        "html",
        "--gpus-from",
        path.to_str().unwrap(),
    ])
    .stdout;
    let probe = "const table = document.querySelector('.matrix'); \
        const edges = () => [...table.rows[0].cells].map(cell => cell.getBoundingClientRect().right); \
        const before = edges(); \
        table.querySelector('details').open = true; \
        [before.length, before.at(-1) <= innerWidth, table.parentElement.scrollWidth <= table.parentElement.clientWidth, \
        String(edges()) == String(before)].join()";
    assert_eq!(
        in_a_window(1300, &scratch, &page, probe),
        "21,true,true,true"
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn the_picker_shows_the_answer_for_the_chosen_gpu() {
    let page = kernfit(["support", "torch>=2.7.1,<=2.8.0", "--format", "html"]).stdout;
    let probe = "const list = document.querySelector('select'); \
        [...list.options].find(option => option.text.endsWith('GTX 1080 Ti')).selected = true; \
        list.onchange(); \
        [...document.querySelectorAll('.picker > div:not([hidden]) :is(dt, dd)')].map(cell => cell.innerText).join()";
    assert_eq!(
        in_chromium(&TempDir::new().unwrap(), &page, probe),
        "torch 2.8.0,no,torch 2.7.1,yes; it needs driver 525 or later"
    );
}
