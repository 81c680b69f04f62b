//! The files of `-r`: telling their kinds apart, and reading each.

use std::{
    io,
    path::{Path, PathBuf},
};

use kernfit_http::Location;
use kernfit_model::canonical;
use kernfit_report::{Finding, rules, secrets::without_secrets};
use kernfit_target::statements;
use lazy_regex::regex;

use crate::{
    conda::{self, solving::Environment},
    locked::Locked,
    locks::{self, Selection},
    options::Options,
    projects::{self, Project},
    requirements_file::Requirements,
    resolver::Resolver,
    target::{FOR_ANOTHER_PYTHON, Target},
};

/// A lock file with every platform's wheels takes a few megabytes.
const MOST_MEGABYTES: u64 = 50;
/// For a file that rules out the active Python, the most common ones first.
const PYTHONS: [&str; 9] = [
    "3.12", "3.11", "3.13", "3.10", "3.14", "3.9", "3.8", "3.15", "3.7",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Requirements,
    Project,
    Lock,
    Environment,
}

fn kind_of(path: &Path, text: &str) -> Result<Kind, String> {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    if regex!(r"(?m)^FROM\s+\S|^(?i)from\s+\S+:\S").is_match(text)
        || regex!("(docker|container)file").is_match(&name)
    {
        return Err("it is a Dockerfile, and what that installs is known only once it is built. Run `docker build -t app . && docker save app | kernfit check -`".to_owned());
    }
    Ok(match name.rsplit('.').next() {
        _ if locks::is_lock(text) => Kind::Lock,
        _ if regex!(r"(?m)^dependencies\s*:").is_match(text) => Kind::Environment,
        _ if regex!(r"(?m)^\s*\[(project|tool|dependency-groups|build-system)\b")
            .is_match(text) =>
        {
            Kind::Project
        }
        _ if name == "pixi.toml" => {
            return Err("only pixi can solve it; give -r its pixi.lock".to_owned());
        }
        end if matches!(end, Some("py" | "cfg" | "yml" | "yaml" | "toml"))
            || regex!(r"(?m)^\s*[\[{]").is_match(text) =>
        {
            return Err(
                "it is no requirements, project or lock file that kernfit knows".to_owned(),
            );
        }
        _ => Kind::Requirements,
    })
}

/// The files of one command, as far as they have been read.
pub(crate) struct Given {
    /// With the Python and the settings that the files call for.
    pub options: Options,
    /// What the requirements files and the projects ask for together.
    pub wanted: Option<Requirements>,
    pub notes: Vec<Finding>,
}

pub(crate) fn name_of(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name == "-" => "standard input".to_owned(),
        name => without_secrets(&name),
    }
}

/// The file of a project's folder that says most exactly what would be installed.
pub fn file_of_project(folder: &Path) -> Option<PathBuf> {
    let locks = "uv.lock pylock.toml poetry.lock pdm.lock pixi.lock conda-lock.yml";
    let others = "requirements.txt environment.yml environment.yaml pyproject.toml";
    let files = locks
        .split(' ')
        .chain(others.split(' '))
        .map(|name| folder.join(name));
    let mut files = files.map(|file| file.strip_prefix(".").map_or(file.clone(), Path::to_owned));
    files.find(|file| file.is_file())
}

impl Given {
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            wanted: None,
            notes: Vec::new(),
        }
    }

    fn text_of(&self, path: &Path) -> Result<(Location, String), String> {
        let file = match path.to_str() {
            Some(text) => {
                Location::parse(text, Path::new("")).map_err(|error| error.to_string())?
            }
            None => Location::File(path.to_owned()),
        };
        let text = match path == Path::new("-") {
            true => kernfit_archive::read_text(
                self.options.scan.progress.read_in_background(io::stdin()),
                MOST_MEGABYTES,
            ),
            false => self.options.read_text(&file, MOST_MEGABYTES),
        };
        Ok((file, text.map_err(|error| error.to_string())?))
    }

    /// Gives the packages of a file that is an environment by itself, and the Python that they are for.
    /// Those of any other are added to `wanted`.
    pub fn read(&mut self, path: &Path) -> Result<Option<(Vec<Locked>, Options)>, String> {
        let (file, text) = self.text_of(path)?;
        let folder = match &file {
            Location::File(path) => path.parent().unwrap_or(Path::new("")),
            Location::Server(_) => Path::new(""),
        };
        match kind_of(path, &text)? {
            Kind::Lock => {
                let read = |selection: &Selection<'_>, options: &Options| {
                    locks::read(&text, selection, options)
                };
                let (set, mut options) =
                    self.for_some_python(&self.options.in_project(folder), path, folder, read)?;
                options.python = conda::python_of(&set).map(str::to_owned).or(options.python);
                return Ok(Some((set, options)));
            }
            Kind::Environment => {
                return self
                    .environment(&Environment::parse(&text)?, &file, folder)
                    .map(Some);
            }
            Kind::Project => {
                let project = Project::parse(&text, folder)?;
                let so_far = self.wanted.take();
                let read = |selection: &Selection<'_>, options: &Options| {
                    let mut wanted = so_far
                        .clone()
                        .unwrap_or(Requirements::new(options.settings()?.clone()));
                    project
                        .add_to(&mut wanted, selection)
                        .map(|()| Some(wanted))
                };
                (self.wanted, self.options) =
                    self.for_some_python(&self.options.in_project(folder), path, folder, read)?;
            }
            Kind::Requirements => {
                self.wanted = Some(with_lines(
                    self.wanted.clone(),
                    &file,
                    &text,
                    folder,
                    &self.options,
                )?)
            }
        }
        Ok(None)
    }

    /// Reads for the Python that was named or is active. If the file rules out an active one, another is taken.
    fn for_some_python<T>(
        &mut self,
        options: &Options,
        path: &Path,
        folder: &Path,
        read: impl Fn(&Selection<'_>, &Options) -> Result<T, String>,
    ) -> Result<(T, Options), String> {
        let attempt = |options: Options| {
            let target = options.target().map_err(|error| error.to_string())?;
            read(&Selection::new(&target, folder, &options), &options)
                .map(|read| (read, options.clone()))
        };
        let first = attempt(options.clone());
        let is_unfit = |cause: &String| cause.starts_with(FOR_ANOTHER_PYTHON);
        if options.python.is_some()
            || !(options.target().is_err() || first.as_ref().is_err_and(is_unfit))
        {
            return first;
        }
        let stated = std::fs::read_to_string(folder.join(".python-version")).unwrap_or_default();
        let stated = stated
            .split_whitespace()
            .filter(|python| Target::new(Some(python), None).is_ok());
        for python in stated.chain(PYTHONS) {
            let mut options = options.clone();
            options.python = Some(python.to_owned());
            let outcome = attempt(options);
            if !outcome.as_ref().is_err_and(is_unfit) {
                let message = format!(
                    "No active Python suits {}, so the answer is for Python {python}.",
                    name_of(path)
                );
                self.notes.push(Finding::new(
                    rules::INSTALLER_CHOICE,
                    message,
                    "Name another with --python.",
                ));
                return outcome;
            }
        }
        first
    }

    /// pip comes after conda, and keeps what that has installed unless it is asked for by name.
    fn environment(
        &mut self,
        environment: &Environment,
        file: &Location,
        folder: &Path,
    ) -> Result<(Vec<Locked>, Options), String> {
        let mut options = self.options.clone();
        let platform =
            Target::new(Some(PYTHONS[0]), options.scan.platform.as_deref())?.conda_platform();
        let mut set = environment.solve(platform, &options)?;
        options.python = conda::python_of(&set).map(str::to_owned).or(options.python);
        let wanted = with_lines(None, file, &environment.for_pip(), folder, &options)?;
        if wanted.packages.is_empty() {
            return Ok((set, options));
        }
        let is_pinned = |name: &str| {
            wanted
                .packages
                .iter()
                .any(|one| one.name == name && one.is_pinned())
        };
        set.retain(|package| !is_pinned(&name_for_pip(&package.name)));
        let mut for_pip = options.with_settings(wanted.settings.clone());
        for_pip
            .skip
            .extend(set.iter().map(|package| name_for_pip(&package.name)));
        let resolved = Resolver::new(&for_pip)
            .and_then(|resolver| resolver.resolve_parsed(&wanted.packages, options.no_deps));
        set.extend(resolved.map_err(|error| error.to_string())?);
        for_pip.skip = options.skip;
        Ok((set, for_pip))
    }
}

/// What pip calls one of conda's packages.
pub(crate) fn name_for_pip(name: &str) -> String {
    let name = canonical(name);
    match statements::framework_named(&name) {
        Some(family) if statements::framework_named(family).is_some() => family.to_owned(),
        _ => name,
    }
}

fn with_lines(
    so_far: Option<Requirements>,
    file: &Location,
    text: &str,
    folder: &Path,
    options: &Options,
) -> Result<Requirements, String> {
    let mut wanted = so_far.unwrap_or(Requirements::new(options.settings()?.clone()));
    wanted.add(file, text, false, options)?;
    if let (Ok(target), false) = (options.target(), options.no_deps) {
        projects::add_those_of_folders(&mut wanted, &Selection::new(&target, folder, options))?;
    }
    Ok(wanted)
}
