//! Where the active Python environment keeps its packages. Python is never run to ask.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// Whether `prefix` is a virtual environment, one of conda's, or Windows' embeddable Python, which portable programs bring.
pub fn is_environment(prefix: &Path) -> bool {
    prefix.join("pyvenv.cfg").is_file() || prefix.join("conda-meta").is_dir() || is_embedded(prefix)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn is_embedded(prefix: &Path) -> bool {
    prefix.join("python.exe").is_file()
        && children(prefix).any(|file| file.extension() == Some("_pth".as_ref()))
}

/// The embedded Python of the portable program in `folder`.
fn embedded_in(folder: &Path) -> Option<PathBuf> {
    children(folder).filter(|child| is_embedded(child)).min()
}

/// The folders that hold the active environment's packages. Empty where there is none.
pub fn active_environment() -> Vec<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let python = python_on_path().map(|program| behind_pyenv_shim(&program).unwrap_or(program));
    // A portable program's scripts start its own Python, whichever environment is active.
    let chosen = embedded_in(Path::new("."))
        .or_else(|| variable("VIRTUAL_ENV"))
        .or_else(|| variable("CONDA_PREFIX"))
        .or_else(|| prefix_of(python.as_deref()?))
        .or_else(|| Some(PathBuf::from(".venv")).filter(|folder| is_environment(folder)));
    match (chosen, python) {
        (Some(prefix), _) => with_inherited(prefix),
        (None, Some(python)) => system_packages(&python),
        (None, None) => Vec::new(),
    }
}

/// The folders that hold the packages of `python`, which is an interpreter or an environment's folder.
pub fn environment_of(python: &Path) -> Vec<PathBuf> {
    let prefix = python
        .is_dir()
        .then(|| python.to_owned())
        .or_else(|| prefix_of(python));
    prefix.map_or_else(|| system_packages(python), with_inherited)
}

/// What [`environment_of`] takes, if `argument` is a Python or a portable program's folder, or no file and the name of one of conda's environments.
pub fn interpreter_named_by(argument: &Path) -> Option<PathBuf> {
    if let Some(prefix) = embedded_in(argument) {
        return Some(prefix.join("python.exe"));
    }
    let name = argument.file_name()?.to_str()?;
    if argument.symlink_metadata().is_ok() {
        let is_python = lazy_regex::regex!(r"^python(3(\.\d+t?)?)?(\.exe)?$").is_match(name);
        return (is_python && !argument.is_dir()).then(|| std::path::absolute(argument).ok())?;
    }
    let home = env::home_dir().unwrap_or_default();
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let of_program =
        variable("CONDA_EXE").and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let roots = [
        variable("MAMBA_ROOT_PREFIX"),
        of_program,
        Some(home.join(".conda")),
    ]
    .into_iter()
    .flatten();
    let in_roots = roots.map(|root| {
        if name == "base" {
            root
        } else {
            root.join("envs").join(name)
        }
    });
    let listed = fs::read_to_string(home.join(".conda/environments.txt")).unwrap_or_default();
    let listed = listed.lines().map(|line| PathBuf::from(line.trim()));
    let mut prefixes =
        in_roots.chain(listed.filter(|prefix| prefix.ends_with(Path::new("envs").join(name))));
    prefixes.find(|prefix| argument == Path::new(name) && prefix.join("conda-meta").is_dir())
}

/// An interpreter lies in `bin` or `Scripts`, or on Windows in the prefix itself.
fn prefix_of(python: &Path) -> Option<PathBuf> {
    let mut above = python.ancestors().skip(1).take(2);
    above
        .find(|prefix| is_environment(prefix))
        .map(Path::to_owned)
}

/// The environment, and the packages of its base interpreter if it was made to see those.
fn with_inherited(prefix: PathBuf) -> Vec<PathBuf> {
    let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
    let setting = |name: &str| {
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs.find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
    };
    // On Windows an environment's interpreter is a copy, and no link to its base.
    let base = match setting("home").filter(|_| prefix.join("Scripts").is_dir()) {
        Some(home) => Path::new(home).join("python.exe"),
        None => prefix.join("bin/python"),
    };
    let is_open = setting("include-system-site-packages") == Some("true");
    let inherited = is_open.then(|| system_packages(&base));
    [vec![prefix], inherited.unwrap_or_default()].concat()
}

/// The interpreter that a shell would start.
pub fn python_on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let programs = env::split_paths(&path)
        .flat_map(|folder| ["python3", "python", "python.exe"].map(|name| folder.join(name)));
    programs.into_iter().find(|program| program.is_file())
}

fn behind_pyenv_shim(shim: &Path) -> Option<PathBuf> {
    let root = shim
        .parent()
        .filter(|folder| folder.ends_with("shims"))?
        .parent()?;
    let here = env::current_dir().ok()?;
    let files = here
        .ancestors()
        .map(|folder| folder.join(".python-version"));
    let chosen = |file| fs::read_to_string(file).ok();
    let versions = env::var("PYENV_VERSION")
        .ok()
        .or_else(|| files.chain([root.join("version")]).find_map(chosen))?;
    let version = versions.split([':', '\n']).next()?.trim();
    // 3.12 stands for the latest 3.12.x that is installed.
    let installed = fs::read_dir(root.join("versions"))
        .ok()?
        .flatten()
        .map(|entry| entry.file_name());
    let names = installed.filter_map(|name| name.into_string().ok());
    let meant = names.filter(|name| name == version || name.starts_with(&format!("{version}.")));
    let name = meant.max_by_key(|name| (name.len(), name.clone()))?;
    Some(root.join("versions").join(name).join("bin/python3"))
}

/// The folders that an interpreter outside every environment searches, by its real name.
fn system_packages(python: &Path) -> Vec<PathBuf> {
    let python = dunce::canonicalize(python).unwrap_or_default();
    let (Some(name), Some(folder)) = (python.file_name(), python.parent()) else {
        return Vec::new();
    };
    let prefix = folder.parent().unwrap_or(folder);
    let user = env::home_dir().map(|home| home.join(".local"));
    let roots = user
        .into_iter()
        .chain([prefix.join("local"), prefix.to_owned()]);
    let libraries = roots.flat_map(|root| ["lib", "lib64"].map(|lib| root.join(lib).join(name)));
    // On Windows, the user's packages for `Python312\python.exe` are in `Python\Python312`.
    let roaming = env::var_os("APPDATA").zip(folder.file_name());
    let roaming = roaming.map(|(data, release)| Path::new(&data).join("Python").join(release));
    let folders = libraries
        .chain(roaming)
        .chain([prefix.join("lib/python3"), folder.join("Lib")])
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    let mut folders: Vec<_> = folders.flat_map(dunce::canonicalize).collect();
    folders.dedup();
    folders
}
