#![allow(clippy::unwrap_used)]

use std::{fs, path::Path};

use kernfit_config::{Config, matches_path, starter};
use kernfit_target::{Gpu, Toolkits};

const WHOLE: &str = r#"
[fleet.training]
gpu = "H100"
driver = 570

[fleet.inference]
gpu = ["MI300X", "gfx1100"]
rocm = "7.0"

[build]
targets = ["8.0", "9.0+PTX"]
toolkit = "12.8"

[component.ck_sdpa]
supports = { amd = ["gfx942", "gfx110x"], nvidia = "*" }
files = "*/libck_sdpa*.so"

[budget]
artifact = "400 MB"
gpu_code = "1GiB"

[[allow]]
rule = "partial-coverage"
gpu = "T4"
reason = "attention falls back"
"#;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("kernfit.toml")).map_err(|error| error.to_string())
}

fn shown<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}

#[test]
fn every_table_is_read_in_the_files_order() {
    let config = parse(WHOLE).unwrap();
    assert!(shown(&config.fleet)[0].starts_with("H100 (sm_90, driver 570"));
    assert_eq!(shown(&config.fleet)[2], "gfx1100 (ROCm 7.0)");
    let list = config.build.list().unwrap().unwrap();
    assert_eq!(shown(&list.targets), ["sm_80", "sm_90", "compute_90"]);
    assert_eq!(
        shown(config.components[0].supports.as_ref().unwrap()),
        ["gfx110x", "every NVIDIA target", "gfx942"]
    );
    assert_eq!(config.budget.artifact, Some(400_000_000));
    assert_eq!(config.budget.gpu_code, Some(1 << 30));
    assert_eq!(config.allowances[0].line, 23);
}

#[test]
fn errors_are_shown_at_their_line() {
    for (right, wrong, line, cause) in [
        ("driver = 570", "drivers = 570", 4, "unknown key `drivers`"),
        ("driver = 570", "driver = 570.10", 4, "in quotes"),
        ("driver = 570", "driver = \"12.8\"", 4, "CUDA version"),
        ("\"H100\"", "\"H1000\"", 3, "near matches"),
        ("\"8.0\"", "\"eight\"", 11, "`eight` is not a target"),
        ("ck_sdpa]", "\"a b\"]", 14, "only letters"),
        ("400 MB", "lots", 19, "not a size"),
        ("\"attention falls back\"", "\" \"", 25, "say why"),
        ("reason = \"attention falls back\"", "", 22, "`reason`"),
        ("[budget]", "[budget", 18, "]"),
    ] {
        let error = parse(&WHOLE.replace(right, wrong)).unwrap_err();
        let place = format!("kernfit.toml:{line}: ");
        assert!(
            error.starts_with(&place) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn the_nearest_file_within_the_repository_is_found() {
    let root = tempfile::tempdir().unwrap();
    let inner = root.path().join("repository/src");
    fs::create_dir_all(&inner).unwrap();
    fs::create_dir(root.path().join("repository/.git")).unwrap();
    fs::write(root.path().join("kernfit.toml"), WHOLE).unwrap();
    fs::write(inner.join("pyproject.toml"), "not [toml").unwrap();
    assert!(Config::find(&inner).unwrap().path.is_none());

    let saved_on_windows = "\u{feff}[project]\r\n[tool.kernfit.fleet.a]\r\ngpu = 't4'\r\n";
    fs::write(inner.join("../pyproject.toml"), saved_on_windows).unwrap();
    let config = Config::find(&inner).unwrap();
    assert_eq!(shown(&config.fleet), ["t4 (sm_75)"]);
}

#[test]
fn a_starter_reads_back_as_its_fleet() {
    let mut fleet: Vec<Gpu> = ["RTX 4090", "RTX 4090", "gfx90a:xnack+", "Arc B580"]
        .map(|name| name.parse().unwrap())
        .into();
    fleet[1] = fleet[1]
        .clone()
        .with_versions(Some(&"570.86".parse().unwrap()), None, None);
    fleet[0].name = "a \"name\" that no table has".to_owned();
    let config = parse(&starter(&fleet, &Default::default(), Toolkits::default())).unwrap();
    let devices = |gpus: &[Gpu]| -> Vec<_> { gpus.iter().map(|gpu| gpu.device.clone()).collect() };
    assert_eq!(devices(&config.fleet), devices(&fleet));
}

#[test]
fn a_path_pattern_matches_from_any_folder_on() {
    assert!(matches_path("*/libck*.so", "torch/lib/libck_sdpa.so"));
    assert!(matches_path("*/libck*.so", "libck.so"));
    assert!(matches_path("lib/libck.so", "torch/lib/libck.so"));
    assert!(!matches_path("ck.so", "torch/lib/libck.so"));
}
