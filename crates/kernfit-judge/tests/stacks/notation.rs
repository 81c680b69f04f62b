//! A notation for stacks. Each line is a package or one of its files:
//!
//! ```text
//! ops 1.0 requires torch==2.8.0
//!   ops/_C.so code sm_80 sm_90 links libtorch.so rpath torch/lib takes _ZN2at3addEv
//! ```

use std::collections::BTreeMap;

use kernfit_judge::{Answer, Extent, Graph, judge};
use kernfit_model::{
    Binary, Exports, File, FileCode, Imports, Input, InputKind, Inventory, Links, Package,
    PackageKind, PythonCode, as_environment, paths::split,
};
use kernfit_report::Severity;
use kernfit_target::{Gpu, Target, Unit, statements::Tool};

const KEYWORDS: &str = "requires extra code links opens rpath runpath takes gives module imports tries loads searches needs versions";

/// The words of a line, by the keyword before them. Those at its start are under the empty one.
fn clauses(line: &str) -> BTreeMap<&str, Vec<String>> {
    let (mut clauses, mut keyword) = (BTreeMap::<_, Vec<_>>::new(), "");
    for word in line.split_whitespace() {
        match KEYWORDS.split(' ').find(|own| *own == word) {
            Some(own) => {
                keyword = own;
                clauses.insert(own, Vec::new());
            }
            None => clauses.entry(keyword).or_default().push(word.to_owned()),
        }
    }
    clauses
}

fn add_file(package: &mut Package, line: &str) {
    let clauses = clauses(line);
    let words = |keyword| clauses.get(keyword).cloned().unwrap_or_default();
    let path = words("").remove(0);
    let hash = |symbol: &String| Exports::hash(symbol.as_bytes(), None);
    package.binaries.push(Binary {
        path: path.clone(),
        aliases: Vec::new(),
        format: if path.ends_with(".dll") || path.ends_with(".pyd") {
            "pe"
        } else {
            "elf"
        }
        .to_owned(),
        machine: "x86_64".to_owned(),
        links: Links {
            needed: words("links"),
            opened: words("opens").into_iter().collect(),
            rpath: words("rpath"),
            runpath: words("runpath"),
            imports: vec![Imports {
                symbols: words("takes"),
                ..Imports::default()
            }],
            exports: Some(Exports::new(words("gives").iter().map(hash).collect())),
            versions_needed: words("needs")
                .split_first()
                .map(|(library, versions)| (library.clone(), versions.iter().cloned().collect()))
                .into_iter()
                .collect(),
            versions: words("versions"),
            is_python_module: clauses.contains_key("module"),
            ..Links::default()
        },
    });
    if let Some(targets) = clauses.get("code") {
        let targets: Vec<_> = targets.iter().map(|name| Target::from_name(name)).collect();
        let units = vec![Unit::planned(&targets, "12.8".parse().ok())];
        let code = FileCode {
            units,
            ..FileCode::default()
        };
        package.files.push(File {
            relative: path,
            code,
            ..File::default()
        });
    }
}

/// The packages of `text`, installed together for Python 3.12 in an input of this `kind`. The folder `on-path` is on `LD_LIBRARY_PATH` or `PATH`.
pub fn stack(kind: InputKind, text: &str) -> Graph {
    let mut wheels = Inventory::default();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let clauses = clauses(line);
        let words = |keyword| clauses.get(keyword).cloned().into_iter().flatten();
        let requirements = |keyword| words(keyword).map(|text| text.parse().unwrap()).collect();
        match &clauses[""][..] {
            [name, version] => wheels.packages.push(Package {
                name: name.clone(),
                version: Some(version.clone()),
                kind: PackageKind::Python,
                requirements: requirements("requires"),
                extra_requirements: requirements("extra"),
                python_code: PythonCode {
                    modules: vec![name.clone()],
                    imports: words("imports").chain(words("tries")).collect(),
                    guarded: words("tries").collect(),
                    loads_libraries: clauses.contains_key("loads"),
                    searches_path: clauses.contains_key("searches"),
                },
                ..Package::default()
            }),
            _ => add_file(wheels.packages.last_mut().unwrap(), line),
        }
    }
    let mut inventory = as_environment("/env", Some("3.12"), vec![wheels]);
    inventory.inputs = vec![Input {
        kind,
        library_path: vec!["on-path".to_owned()],
        tools: Some(
            text.split_whitespace()
                .filter_map(|word| Tool::called(split(word).1))
                .collect(),
        ),
        ..inventory.inputs.remove(0)
    }];
    Graph::of(&inventory)
}

pub fn answer<'a>(graph: &'a Graph, gpu: &str) -> Answer<'a> {
    judge(graph, &gpu.parse::<Gpu>().unwrap(), Extent::Stack)
}

/// The verdict on an image of `text`, and then each cause that is more than a note.
pub fn outcome(text: &str, gpu: &str) -> String {
    let graph = stack(InputKind::Image, text);
    let answer = answer(&graph, gpu);
    let mut outcome = answer.verdict.to_string();
    for cause in answer
        .causes
        .iter()
        .filter(|one| one.severity != Severity::Note)
    {
        let whose = cause.package.map_or("all", |package| &package.name);
        outcome += &format!(", {} {} of {whose}", cause.severity, cause.problem.rule());
    }
    outcome
}
