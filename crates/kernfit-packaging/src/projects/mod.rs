//! `pyproject.toml`: what installing a project requires, by the standard tables and by uv's and Poetry's.

mod file;
pub(crate) mod poetry;
mod sources;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_model::canonical;
use lazy_regex::regex;
use toml::{Table, Value};

pub use file::Project;
use file::{MOST_MEGABYTES, entries, list, named, parsed, texts};

use crate::{
    locks::Selection,
    requirement::Wanted,
    requirements_file::Requirements,
    settings::{Installer, Settings},
};

impl Project {
    /// The lines of the files that setuptools is told to take a list from.
    fn in_files(&self, directive: Option<&Value>) -> Result<Vec<Wanted>, String> {
        let mut all = Vec::new();
        for name in texts(directive.and_then(|directive| directive.get("file"))) {
            let text = kernfit_archive::read_text_file(&self.folder.join(name), MOST_MEGABYTES);
            let text =
                text.map_err(|error| format!("it takes requirements from {name}: {error}"))?;
            let lines = text
                .lines()
                .map(|line| line.split(" #").next().unwrap_or_default().trim());
            for line in lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '-'])) {
                all.push(parsed(line)?);
            }
        }
        Ok(all)
    }

    /// The requirements of a `setup.py` that gives them as one list of plain strings, which nothing else touches.
    fn in_setup_py(&self) -> Option<Vec<String>> {
        let code =
            kernfit_archive::read_text_file(&self.folder.join("setup.py"), MOST_MEGABYTES).ok()?;
        let code = regex!(r"(?m)(^|\s)#.*").replace_all(&code, "");
        let value = regex!(r"install_requires\s*=\s*(\w*)")
            .captures_iter(&code)
            .last()?;
        let uses = regex!(r"\w+")
            .find_iter(&code)
            .filter(|word| word.as_str() == &value[1])
            .collect_vec();
        let start = match uses[..] {
            [] => value.get(0)?.end(),
            [definition, _] | [definition, _, _]
                if uses.len() == 2 || &value[1] == "install_requires" =>
            {
                definition.end()
            }
            _ => return None,
        };
        let list = regex!(r#"^\s*=?\s*\[((?:\s*(?:"[^"]*"|'[^']*')\s*,?)*)\s*\]\s*[,)\n]"#)
            .captures(&code[start..])?;
        let strings = regex!(r#""[^"]*"|'[^']*'"#).find_iter(&list[1]);
        Some(
            strings
                .map(|text| text.as_str()[1..text.len() - 1].to_owned())
                .collect(),
        )
    }

    fn dependencies(&self, settings: &mut Settings) -> Result<Vec<Wanted>, String> {
        let in_files = self.get("tool.setuptools.dynamic.dependencies").cloned();
        let by_hatch = self.get("tool.hatch.metadata.hooks.requirements_txt.files");
        let in_files =
            in_files
                .or(by_hatch
                    .map(|files| Table::from_iter([("file".to_owned(), files.clone())]).into()));
        let is_stated = self.get("project").is_some()
            && !texts(self.get("project.dynamic")).contains(&"dependencies");
        match (self.get("project.dependencies"), in_files, self.get("tool.poetry.dependencies")) {
            (Some(lines), _, by_poetry) => {
                // Poetry's table then only says where they come from.
                poetry::requirements(self, by_poetry, &|_| true, settings)?;
                texts(Some(lines)).map(parsed).collect()
            }
            (None, Some(files), _) => self.in_files(Some(&files)),
            (None, None, Some(table)) => poetry::requirements(self, Some(table), &|_| false, settings),
            _ if is_stated || self.get("dependency-groups").is_some() => Ok(Vec::new()),
            _ if self.get("tool.pixi").is_some() => Err("its packages are pixi's; give -r its pixi.lock".to_owned()),
            _ => match self.in_setup_py() {
                Some(lines) => lines.iter().map(|line| parsed(line)).collect(),
                None => Err("only its build, which kernfit never runs, would tell what it requires. Give -r the project's requirements or lock file, or name the packages".to_owned()),
            },
        }
    }

    const EXTRAS: [&str; 3] = [
        "project.optional-dependencies",
        "tool.setuptools.dynamic.optional-dependencies",
        "tool.poetry.extras",
    ];

    fn extra(&self, name: &str, settings: &mut Settings) -> Result<Vec<Wanted>, String> {
        match Self::EXTRAS.map(|table| named(self.get(table), name)) {
            [Some(lines), ..] => texts(Some(lines)).map(parsed).collect(),
            [_, Some(files), _] => self.in_files(Some(files)),
            [_, _, members] => {
                let is_member = |package: &str| texts(members).any(|one| canonical(one) == package);
                let mut all = poetry::requirements(
                    self,
                    self.get("tool.poetry.dependencies"),
                    &is_member,
                    settings,
                )?;
                all.retain(|one| is_member(&one.name));
                Ok(all)
            }
        }
    }

    /// The names of its groups, each with whether its installer takes that unasked.
    pub(crate) fn groups(&self, installer: Installer) -> BTreeMap<String, bool> {
        let is_default = |name: &str| match self.get("tool.uv.default-groups") {
            _ if self.is_poetrys() => {
                let group = named(self.get("tool.poetry.group"), name);
                group.and_then(|group| group.get("optional")?.as_bool()) != Some(true)
            }
            _ if installer == Installer::Pip => false,
            None => name == "dev",
            stated => texts(stated).any(|one| one == "all" || canonical(one) == name),
        };
        let old = ["tool.uv.dev-dependencies", "tool.poetry.dev-dependencies"];
        let tables = ["dependency-groups", "tool.poetry.group"];
        let names = tables
            .into_iter()
            .flat_map(|table| entries(self.get(table)))
            .map(|(name, _)| canonical(name));
        let names = names.chain(
            old.iter()
                .filter_map(|key| self.get(key).map(|_| "dev".to_owned())),
        );
        names
            .map(|name| (name.clone(), is_default(&name)))
            .collect()
    }

    fn group(
        &self,
        name: &str,
        included: &mut BTreeSet<String>,
        settings: &mut Settings,
    ) -> Result<Vec<Wanted>, String> {
        let mut all = Vec::new();
        if !included.insert(name.to_owned()) {
            return Ok(all);
        }
        let old = |key| self.get(key).filter(|_| name == "dev");
        for item in [
            list(named(self.get("dependency-groups"), name)),
            list(old("tool.uv.dev-dependencies")),
        ]
        .concat()
        {
            match (item.as_str(), texts(item.get("include-group")).next()) {
                (Some(line), _) => all.push(parsed(line)?),
                (_, Some(other)) => {
                    all.extend(self.group(&canonical(other), included, settings)?)
                }
                _ => return Err(format!("an item of the group {name} is not understood")),
            }
        }
        let by_poetry =
            named(self.get("tool.poetry.group"), name).and_then(|group| group.get("dependencies"));
        all.extend(poetry::requirements(
            self,
            by_poetry.or(old("tool.poetry.dev-dependencies")),
            &|_| true,
            settings,
        )?);
        Ok(all)
    }

    /// Adds what installing it with the selected extras and groups requires.
    pub(crate) fn add_to(
        &self,
        into: &mut Requirements,
        selection: &Selection<'_>,
    ) -> Result<(), String> {
        let by_poetry = texts(self.get("tool.poetry.dependencies.python"))
            .next()
            .and_then(poetry::versions);
        let python = texts(self.get("project.requires-python"))
            .next()
            .or(by_poetry.as_deref());
        selection.target.ensure_meets(python)?;
        let groups = self.groups(into.settings.installer);
        let extras = Self::EXTRAS
            .into_iter()
            .flat_map(|table| entries(self.get(table)))
            .map(|(name, _)| name);
        selection.ensure_offered(extras.clone().chain(groups.keys()))?;
        poetry::add_sources(self, &mut into.settings)?;
        let extras = extras
            .filter(|name| selection.takes(name, false))
            .map(|name| canonical(name));
        let groups = groups
            .iter()
            .filter(|(name, is_default)| selection.takes(name, **is_default));
        let groups = groups.map(|(name, _)| name.clone()).collect();
        let mut gathering = Gathering {
            root: Some(self),
            into,
            selection,
            followed: BTreeSet::new(),
        };
        gathering.project(self, &extras.collect(), &groups)?;
        for (wanted, index) in std::mem::take(&mut into.settings.conditional_pins) {
            if wanted.applies(
                &selection.target.conditions(
                    selection
                        .extras
                        .iter()
                        .map(|name| canonical(name))
                        .collect(),
                ),
            )? {
                into.settings.pin(&wanted.name, &index)?;
            }
        }
        Ok(())
    }
}

/// Adds the requirements of the source folders among those that `into` has, where they are stated.
pub(crate) fn add_those_of_folders(
    into: &mut Requirements,
    selection: &Selection<'_>,
) -> Result<(), String> {
    let named = into.packages.clone();
    let mut gathering = Gathering {
        root: None,
        into,
        selection,
        followed: BTreeSet::new(),
    };
    named.iter().try_for_each(|wanted| gathering.folder(wanted))
}

/// The requirements of a project and of the projects in folders that it requires.
struct Gathering<'a> {
    /// Its sources serve the members of its workspace too.
    root: Option<&'a Project>,
    into: &'a mut Requirements,
    selection: &'a Selection<'a>,
    /// Each project's name, with an extra or with none.
    followed: BTreeSet<(Option<String>, Option<String>)>,
}

impl Gathering<'_> {
    fn applies(&self, wanted: &Wanted, extras: &BTreeSet<String>) -> Result<bool, String> {
        wanted.applies(&self.selection.target.conditions(extras.clone()))
    }

    fn folder(&mut self, wanted: &Wanted) -> Result<(), String> {
        let project = wanted.folder.as_deref().and_then(Project::in_folder);
        match project.filter(|project| {
            project
                .dependencies(&mut self.into.settings.clone())
                .is_ok()
        }) {
            Some(project) if self.applies(wanted, &BTreeSet::new())? => {
                self.project(&project, &wanted.extras, &BTreeSet::new())
            }
            _ => Ok(()),
        }
    }

    fn project(
        &mut self,
        project: &Project,
        extras: &BTreeSet<String>,
        groups: &BTreeSet<String>,
    ) -> Result<(), String> {
        let (settings, mut all) = (&mut self.into.settings, Vec::new());
        for extra in [None].into_iter().chain(extras.iter().cloned().map(Some)) {
            if self.followed.insert((project.name(), extra.clone())) {
                all.extend(match extra {
                    Some(extra) => project.extra(&extra, settings)?,
                    None => project.dependencies(settings)?,
                });
            }
        }
        let mut included = BTreeSet::new();
        for group in groups {
            all.extend(project.group(group, &mut included, settings)?);
        }
        let chosen = extras.union(&included).cloned().collect();
        for wanted in all {
            if !self.applies(&wanted, extras)? {
                continue;
            } else if Some(&wanted.name) == project.name().as_ref() {
                self.project(project, &wanted.extras, &BTreeSet::new())?;
                continue;
            }
            let projects = [project].into_iter().chain(self.root);
            let wanted = sources::applied(
                wanted.without_marker(),
                projects,
                &chosen,
                self.selection,
                &mut self.into.settings,
            )?;
            self.into.packages.push(wanted.clone());
            self.folder(&wanted)?;
        }
        Ok(())
    }
}
