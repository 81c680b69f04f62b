//! A change of packages, spelt as steps for the tool that owns the stack.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use kernfit_check::{Installer, packages, path_word};
use kernfit_find::mending::{Change, Mending};
use kernfit_judge::Action;
use kernfit_model::{Preload, canonical, paths::split};
use kernfit_packaging::{IndexFlag, Installing, Project, conda_channels, conda_program};

use kernfit_report::{
    secrets::without_secrets,
    shell::{Shell, quoted},
};
use kernfit_scan::Progress;
use kernfit_target::libraries::LibraryFile;

use crate::{
    editing,
    owner::Owner,
    steps::{Step, Work},
    undo::Undo,
};

/// The steps of a fix, in order.
#[derive(Default)]
pub struct Plan {
    steps: Vec<Step>,
    /// Why kernfit does not take them itself, if so.
    pub refusal: Option<String>,
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

impl Plan {
    /// Those for the project or the file of `owner`, and then for the `environment`. `None` where a name is none that a tool takes.
    pub fn new(mending: &Mending, owner: &Owner, environment: Option<&Path>) -> Option<Self> {
        let mut plan = Self::default();
        let vendor = mending
            .build
            .map(|(build, _)| without_secrets(&build.address()));
        match owner {
            Owner::Nobody => {}
            Owner::Uv(folder) | Owner::Unlocked(folder) | Owner::Poetry(folder) => {
                plan.change_project(mending, owner, folder, vendor.as_deref())?
            }
            Owner::Pixi(folder, _) => plan.change_pixis(mending, folder, owner)?,
            Owner::Requirements(file) => plan.change_file(mending, file, vendor),
            Owner::Other(file) => {
                plan.refusal = Some(format!(
                    "kernfit does not change {}. Make these changes in what it is made from, and make it again.",
                    file.display()
                ));
            }
        }
        if let Some(folder) = environment {
            plan.change_environment(mending, owner, folder)?;
        } else if !mending.preloads.is_empty() {
            plan.refusal = Some("A part of it can be made only in an environment. Install the packages as they are, and run `kernfit fix` there.".to_owned());
        }
        if mending.build.is_some_and(|(_, is_declared)| is_declared) {
            plan.refusal = Some("Its vendor's index could not be reached, and kernfit installs only what it has read. Run the commands yourself, and then `kernfit check --try`.".to_owned());
        }
        Some(plan)
    }

    fn add(&mut self, words: Vec<String>, folder: Option<&Path>) {
        let line = Shell::HERE.line(&words);
        let elsewhere =
            folder.filter(|folder| std::env::current_dir().is_ok_and(|here| here != *folder));
        let shown = elsewhere.map_or(line.clone(), |folder| {
            match (Shell::HERE, quoted(&path_word(folder))) {
                (Shell::Posix, folder) => format!("(cd {folder} && {line})"),
                (Shell::Windows, folder) => format!("pushd {folder}\n{line}\npopd"),
            }
        });
        self.steps.push(Step {
            shown,
            work: Work::Run(words, folder.map(Path::to_owned), None),
        });
    }

    /// The tool edits the project and locks it again, and keeps its comments.
    fn change_project(
        &mut self,
        mending: &Mending,
        owner: &Owner,
        folder: &Path,
        vendor: Option<&str>,
    ) -> Option<()> {
        let project = Project::in_folder(folder)?;
        let (tool, only_files) = match owner {
            Owner::Poetry(_) => ("poetry", "--lock"),
            Owner::Uv(_) => ("uv", "--no-sync"),
            _ => ("uv", "--frozen"),
        };
        let lock = fs::read_to_string(owner.files().pop()?)
            .unwrap_or_default()
            .replace("\r\n", "\n");
        let is_locked = |name: &str, version: &str| {
            lock.contains(&format!("name = \"{name}\"\nversion = \"{version}"))
        };
        let place = |change: &Change| match project.place_of(&change.name).flatten() {
            Some((true, extra)) => vec![format!("--optional={extra}")],
            Some((false, group)) => vec![format!("--group={group}")],
            None => Vec::new(),
        };
        let of_pip = mending.changes.iter().filter(|change| !change.is_condas);
        for change in of_pip.clone().filter(|change| change.to.is_none()) {
            if project.place_of(&change.name).is_some() {
                self.add(
                    [
                        owned(&[tool, "remove", only_files]),
                        place(change),
                        packages(std::slice::from_ref(&change.name))?,
                    ]
                    .concat(),
                    Some(folder),
                );
            } else if tool == "uv"
                && is_locked(&change.name, "")
                && mending.is_still_required(&change.name)
            {
                let name = packages(std::slice::from_ref(&change.name))?.pop()?;
                self.steps.push(Step {
                    shown: format!("# In pyproject.toml, add \"{name}; sys_platform == 'never'\" to override-dependencies of [tool.uv]."),
                    work: Work::Edit(folder.join("pyproject.toml"), Box::new(move |text| editing::without_for_uv(text, &name))),
                });
            }
        }
        // Where the environment has only strayed from the lock file, the project is right as it is.
        let is_news = |change: &&Change| {
            change.is_main
                && change
                    .to
                    .as_ref()
                    .is_some_and(|to| !is_locked(&change.name, &format!("{to}\"")))
        };
        let news = of_pip
            .filter(is_news)
            .sorted_by_key(|change| place(change))
            .collect_vec();
        let groups = news
            .chunk_by(|one, other| place(one) == place(other))
            .collect_vec();
        let label = mending
            .build
            .map(|(build, _)| format!("{}-{}", build.index.vendor.to_lowercase(), build.label));
        if let (Owner::Poetry(_), Some((label, address))) = (owner, label.as_deref().zip(vendor)) {
            self.add(
                owned(&[
                    tool,
                    "source",
                    "add",
                    "--priority=supplemental",
                    label,
                    address,
                ]),
                Some(folder),
            );
        }
        for (position, group) in groups.iter().enumerate() {
            // Until the last of them is written, the requirements may contradict each other.
            let flag = if tool == "uv" && position + 1 < groups.len() {
                "--frozen"
            } else {
                only_files
            };
            let index = label
                .as_ref()
                .zip(vendor)
                .filter(|_| tool == "uv")
                .map(|(label, address)| format!("--index={label}={address}"));
            let pins = packages(
                &group
                    .iter()
                    .filter_map(|change| change.requirement())
                    .collect_vec(),
            )?;
            self.add(
                [
                    owned(&[tool, "add", flag]),
                    place(group[0]),
                    Vec::from_iter(index),
                    pins,
                ]
                .concat(),
                Some(folder),
            );
        }
        Some(())
    }

    fn change_pixis(&mut self, mending: &Mending, folder: &Path, owner: &Owner) -> Option<()> {
        let of_pip = mending
            .changes
            .iter()
            .filter(|change| change.is_main && !change.is_condas);
        let pins = packages(&of_pip.filter_map(Change::requirement).collect_vec())?;
        // The project's own ranges would hold back what moves along, and pixi adds one for every package.
        let moved = |name: String| {
            let mut changes = mending.changes.iter();
            let change = changes.find(|one| one.is_condas && one.name == canonical(&name))?;
            let is_asked = mending
                .specs
                .iter()
                .any(|spec| spec.split(['[', '=', '<', '>']).next() == Some(&name));
            Some(format!(
                "{name}={}",
                change.to.as_ref().filter(|_| !is_asked)?
            ))
        };
        let moved = owner.pixis_dependencies().into_iter().filter_map(moved);
        let specs = mending.specs.iter().cloned().chain(moved).collect_vec();
        for (flags, specs) in [
            (&["pixi", "add"][..], packages(&specs)?),
            (&["pixi", "add", "--pypi"], pins),
        ] {
            if !specs.is_empty() {
                self.add([owned(flags), specs].concat(), Some(folder));
            }
        }
        if let Owner::Pixi(_, name) = owner {
            self.add(
                owned(&["pixi", "install", &format!("--environment={name}")]),
                Some(folder),
            );
        }
        Some(())
    }

    fn change_file(&mut self, mending: &Mending, file: &Path, vendor: Option<String>) {
        let changes = mending.changes.clone();
        if fs::read_to_string(file).map_or(true, |text| text.contains("--hash")) {
            self.refusal = Some(format!(
                "{} has digests, or is not UTF-8, so kernfit does not change it. Make these changes in what it is made from.",
                file.display()
            ));
        }
        let pins = changes
            .iter()
            .filter(|change| change.is_main)
            .map(|change| {
                change
                    .requirement()
                    .unwrap_or(format!("no {}", change.name))
            });
        let shown = format!(
            "# In {}, require {}.",
            file.display(),
            kernfit_report::words::list(pins)
        );
        let work = Work::Edit(
            file.to_owned(),
            Box::new(move |text| editing::with_pins(text, &changes, vendor.as_deref())),
        );
        self.steps
            .extend((!mending.changes.is_empty()).then_some(Step { shown, work }));
    }

    fn change_environment(
        &mut self,
        mending: &Mending,
        owner: &Owner,
        folder: &Path,
    ) -> Option<()> {
        let Installing {
            mut installer,
            mut flags,
        } = mending.installing.clone().unwrap_or_default();
        if !mending
            .inventory
            .all_packages()
            .any(|package| package.name == "pip")
        {
            installer = kernfit_packaging::Installer::Uv;
        }
        let is_uv = installer == kernfit_packaging::Installer::Uv;
        // uv takes a package from the first index that has it, and the last of these flags is asked last.
        flags.splice(
            ..0,
            mending
                .build
                .and_then(|(build, _)| IndexFlag::of("--extra-index-url", &build.address())),
        );
        let spelling = Installer {
            is_uv,
            environment: Some(folder.to_owned()),
            flags: flags.iter().map(IndexFlag::to_string).collect(),
        };
        // What the catalogue or a declaration does not know is left to the installer.
        let is_exact = mending.installing.is_some()
            && mending.build.is_none_or(|(_, is_declared)| !is_declared);
        for mut action in mending
            .actions(is_exact)
            .into_iter()
            .filter(|_| !matches!(owner, Owner::Pixi(..)))
        {
            let installing = match &mut action {
                Action::InstallWithConda(specs) => {
                    let program = conda_program().unwrap_or(PathBuf::from("conda"));
                    let channels = conda_channels(folder)
                        .into_iter()
                        .map(|channel| format!("--channel={channel}"))
                        .collect();
                    let start = owned(&[
                        &path_word(&program),
                        "install",
                        "--yes",
                        "--prefix",
                        &path_word(&std::path::absolute(folder).ok()?),
                    ]);
                    self.add([start, channels, packages(specs)?].concat(), None);
                    continue;
                }
                Action::Install { index, .. } => {
                    *index = None;
                    Some(Installing {
                        installer,
                        flags: flags.clone(),
                    })
                }
                _ => None,
            };
            let shown = spelling.command(std::slice::from_ref(&action))?;
            self.steps.push(Step {
                shown,
                work: Work::Run(spelling.words(&action)?, None, installing),
            });
        }
        if !mending.preloads.is_empty() {
            let library = |one: &&Preload| {
                (
                    one.package.clone(),
                    LibraryFile::parse(&one.file)
                        .map_or(one.file.clone(), |file| file.library.name.to_owned()),
                )
            };
            // Any file stands for its whole library, and the main one has the shortest name.
            let by_length = mending.preloads.iter().sorted_by_key(|one| one.file.len());
            let flags = by_length
                .unique_by(library)
                .map(|one| quoted(&format!("--preload={}={}", one.package, split(&one.file).1)));
            self.steps.push(Step {
                shown: format!(
                    "kernfit fix {} {}",
                    quoted(&path_word(folder)),
                    flags.format(" ")
                ),
                work: Work::Preload(
                    folder.to_owned(),
                    mending.folder.clone(),
                    mending.preloads.clone(),
                ),
            });
        }
        Some(())
    }

    /// Each step as a line for a shell. One that no tool does is a comment.
    pub fn commands(&self) -> Vec<String> {
        self.steps.iter().map(|step| step.shown.clone()).collect()
    }

    /// Takes the steps, and tells `notify` of each. The error names the one that failed.
    pub fn carry_out(
        &self,
        uv: &Path,
        undo: &Undo,
        progress: &Progress,
        notify: impl Fn(&str),
    ) -> io::Result<()> {
        self.steps.iter().try_for_each(|step| {
            notify(&kernfit_report::words::shorten(&step.shown, 200));
            let done = progress
                .ensure_running()
                .and_then(|()| step.run(uv, undo, progress));
            done.map_err(|error| {
                io::Error::other(format!(
                    "`{}` failed: {error}",
                    kernfit_report::words::shorten(&step.shown, 120)
                ))
            })
        })
    }
}
