//! What the first files of a Python package import and load. They are read as text, and never run.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use kernfit_archive::split;
use kernfit_model::PythonCode;
use lazy_regex::regex;

use crate::tree::{Members, text_at};

/// The calls with which Python code loads a library by its path.
const LOADING_CALLS: [&str; 5] = [
    "CDLL(",
    "LoadLibrary(",
    "load_library(",
    "add_dll_directory(",
    "load_nvidia_dynamic_lib(",
];
const GUARDED: &str = "?";
const LOADS: &str = "(loads)";
const SEARCHES_PATH: &str = "(searches PATH)";
/// Folders that wheels install by mistake, and that no program imports.
const STRAYS: [&str; 8] = [
    "test",
    "tests",
    "docs",
    "examples",
    "benchmarks",
    "tools",
    "scripts",
    "setup",
];

/// `path` from its folder of packages on. A wheel's paths begin there.
fn importable(path: &str) -> &str {
    let after = |folder| path.rsplit_once(folder).map(|(_, rest)| rest);
    after("site-packages/")
        .or(after("dist-packages/"))
        .or(after(".data/purelib/"))
        .unwrap_or(path)
}

/// Whether `path` lies directly in a package that is imported by one name, or by two.
pub(crate) fn is_wanted(path: &str) -> bool {
    path.ends_with(".py") && {
        let depth = importable(path).matches('/').count();
        depth < 2 || (depth == 2 && path.ends_with("/__init__.py"))
    }
}

/// One line for each module that `source` imports as it starts, and one if it loads any library.
/// An import in a function, or under a condition, may never happen.
pub(crate) fn summary(source: &str) -> String {
    let (mut lines, mut is_in_a_try, mut mark) = (Vec::new(), false, "");
    let mut rest = source.lines();
    while let Some(line) = rest.next() {
        if line.starts_with(|first: char| first.is_alphabetic()) {
            is_in_a_try = line.starts_with("try:");
            mark = if is_in_a_try && goes_on(rest.clone()) {
                GUARDED
            } else {
                ""
            };
        }
        let statement = line
            .strip_prefix("    ")
            .filter(|_| is_in_a_try)
            .unwrap_or(line);
        if let Some(rest) = statement.strip_prefix("import ") {
            lines.extend(names(rest).take(1).map(|name| format!("{mark}{name}")));
        } else if let Some((module, rest)) = statement
            .strip_prefix("from ")
            .and_then(|rest| rest.split_once(" import "))
        {
            // Each name may be a module itself.
            let module = module.trim().trim_end_matches('.');
            lines.extend(
                names(rest)
                    .chain(["*"])
                    .map(|name| format!("{mark}{module}.{name}")),
            );
        }
    }
    let loads = LOADING_CALLS.iter().any(|call| source.contains(call));
    let searches_path = regex!(r#"['"](CUDA_|HIP_)?PATH\w*['"]|winmode"#).is_match(source);
    lines
        .into_iter()
        .chain(searches_path.then(|| SEARCHES_PATH.to_owned()))
        .chain(loads.then(|| LOADS.to_owned()))
        .join("\n")
}

/// Whether the program goes on after a failure in the `try` whose body `lines` begin with.
fn goes_on<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut handlers =
        lines.take_while(|line| !regex!(r"^\w").is_match(line) || line.starts_with("except"));
    let text = handlers.join("\n");
    // `ModuleNotFoundError` is only for a package that is not installed.
    regex!(r"(?m)^except(:|.*\b(ImportError|Exception)\b)").is_match(&text)
        && !regex!(r"\b(raise|exit)\b").is_match(&text)
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split('#').next().unwrap_or_default().split(',');
    parts.filter_map(|part| Some(regex!(r"\w[\w.]*").find(part)?.as_str()))
}

/// What importing the module at `start` imports from outside, by the first two names of each, and
/// whether that import is guarded. Only files that were read are followed.
fn imported_by(start: &str, texts: &HashMap<&str, &str>) -> BTreeSet<(String, bool)> {
    let (mut waiting, mut followed, mut imports) = (
        vec![(start.to_owned(), false)],
        HashSet::new(),
        BTreeSet::new(),
    );
    let outermost = start.split('/').next().unwrap_or_default();
    while let Some((module, is_tried)) = waiting.pop() {
        let files = [format!("{module}/__init__.py"), format!("{module}.py")];
        let found = files
            .iter()
            .find_map(|file| Some((split(file).0, texts.get(&**file)?)));
        let Some((folder, text)) = found.filter(|_| followed.insert((module.clone(), is_tried)))
        else {
            continue;
        };
        for line in text
            .lines()
            .filter(|line| ![LOADS, SEARCHES_PATH].contains(line))
        {
            let name = line.trim_start_matches(GUARDED);
            let is_tried = is_tried || name != line;
            let path = match name.strip_prefix('.') {
                Some(rest) => format!("{folder}/{}", rest.replace('.', "/")),
                None => name.replace('.', "/"),
            };
            let parts = path.split('/').filter(|part| *part != "*");
            match path.starts_with(&format!("{start}/")) {
                true => {
                    waiting.push((parts.take(start.split('/').count() + 1).join("/"), is_tried))
                }
                false if name.starts_with('.') || name == outermost => {}
                false => drop(imports.insert((parts.take(2).join("."), is_tried))),
            }
        }
    }
    imports
}

/// That of the package which has installed `paths`.
pub(crate) fn of(paths: &[String], members: &Members, is_a_wheel: bool) -> PythonCode {
    let installed = paths
        .iter()
        .filter(|path| is_a_wheel || importable(path) != *path);
    let starts = installed
        .clone()
        .filter_map(|path| module_at(importable(path)));
    let starts: BTreeSet<_> = starts
        .filter(|name| !STRAYS.contains(&name.split('/').next().unwrap_or_default()))
        .collect();
    // A namespace such as `nvidia` has no file of its own, or one that all its packages share.
    let is_outermost = |name: &&&str| !starts.contains(split(name).0);
    let modules: BTreeSet<_> = starts.iter().filter(is_outermost).copied().collect();
    let texts = installed.filter_map(|path| Some((importable(path), text_at(members, path)?)));
    let texts: HashMap<_, _> = texts.filter(|(path, _)| is_wanted(path)).collect();
    let imports: BTreeSet<_> = modules
        .iter()
        .flat_map(|name| imported_by(name, &texts))
        .collect();
    let names = || imports.iter().map(|(name, _)| name.clone());
    PythonCode {
        modules: modules.iter().map(|name| name.replace('/', ".")).collect(),
        imports: names().collect(),
        guarded: names()
            .filter(|name| !imports.contains(&(name.clone(), false)))
            .collect(),
        loads_libraries: texts.values().any(|text| text.ends_with(LOADS)),
        searches_path: paths
            .iter()
            .any(|path| path.ends_with(".dll") || path.ends_with(".pyd"))
            && texts
                .values()
                .any(|text| text.contains(SEARCHES_PATH) && text.ends_with(LOADS)),
    }
}

/// The module that begins at `path`, with slashes for its dots.
fn module_at(path: &str) -> Option<&str> {
    let module = match path.strip_suffix("/__init__.py") {
        Some(folder) => Some(folder).filter(|folder| folder.matches('/').count() < 2)?,
        None => regex!(r"^(\w+)\.(?:py|(?:cp|abi3)[\w-]*\.(?:so|pyd))$")
            .captures(path)?
            .get(1)?
            .as_str(),
    };
    regex!(r"^[\w/]+$").is_match(module).then_some(module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_imported_at_the_start_counts() {
        let source = "import os\r\ntry:\r\n    import libcudf\r\nexcept ImportError:\r\n    import other\r\n\
            from torch.nn import Module\r\nfrom . import own\r\ndef later():\r\n    import jax\r\n";
        assert_eq!(
            summary(source),
            "os\n?libcudf\ntorch.nn.Module\ntorch.nn.*\n.own\n.*"
        );
        for handler in [
            "ImportError:\n    raise Error()",
            "ModuleNotFoundError:\n    pass",
        ] {
            assert_eq!(
                summary(&format!("try:\n    import fast\nexcept {handler}")),
                "fast"
            );
        }
        assert_eq!(summary("def load():\n    ctypes.CDLL(path)"), LOADS);
    }
}
