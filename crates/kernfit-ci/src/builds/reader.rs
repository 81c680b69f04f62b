//! The state of reading one trace, and what every build tool shares.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use kernfit_report::words::shorten;
use kernfit_target::Target;

use super::{
    model::{ALL, Build, Work},
    options::{self, has_bearing},
    project::Project,
};
use crate::{
    arguments::spelt,
    platform::Platform,
    repository::{Cache, Repository},
    target_lists::Sighting,
    text::Text,
    toolkit::Toolkit,
    trace::{Act, Command, Event, Gap, GapKind, Kind, Variables},
};

/// A folder that CMake has configured.
#[derive(Clone)]
pub struct BuildTree {
    pub source: String,
    /// The cache, which a second configuration adds to.
    pub options: Variables,
    /// Its position among the builds. `None` for a source outside the repository.
    pub build: Option<usize>,
}

/// Turns events into a `Work`.
pub struct Reader<'a> {
    pub repository: &'a Repository,
    pub work: Work,
    pub build_trees: BTreeMap<String, BuildTree>,
    projects: &'a Cache<Arc<Project>>,
    platform: Platform,
    /// By image. The runner's own is under `None`.
    toolkits: BTreeMap<Option<Text>, Toolkit>,
    acts: Vec<Act>,
    /// The variables of the last build.
    built_with: Variables,
    /// How many acts came before the last build, and before the last build or check.
    before_building: usize,
    before_checking: usize,
}

impl<'a> Reader<'a> {
    /// For a runner with these labels.
    pub fn new(
        repository: &'a Repository,
        projects: &'a Cache<Arc<Project>>,
        runner: Text,
        platform: Platform,
    ) -> Self {
        Self {
            repository,
            work: Work {
                runner,
                ..Work::default()
            },
            build_trees: BTreeMap::new(),
            projects,
            platform,
            toolkits: BTreeMap::new(),
            acts: Vec::new(),
            built_with: Variables::new(),
            before_building: 0,
            before_checking: 0,
        }
    }

    /// Reads the whole trace.
    pub fn read(mut self, events: &[Rc<Event>]) -> Work {
        let mut lists: Vec<Sighting> = Vec::new();
        for event in events {
            match &**event {
                Event::Run(command) => self.program(command),
                Event::Call(command, settings) => self.opaque(
                    command,
                    command.words[0].shown(),
                    command.words.get(1),
                    settings.clone(),
                ),
                Event::Act(Act { kind, what }) => {
                    if matches!(kind, Kind::Package | Kind::Toolchain) {
                        self.toolkit(&None).see(what.shown());
                    }
                    self.act(*kind, what.clone());
                }
                Event::Gap(gap) => _ = self.work.gaps.insert(gap.clone()),
                Event::Upload(name) => self.work.uploads.push(name.clone()),
                Event::Download(name) => self.work.downloads.push(name.clone()),
                Event::List(name, value, at) => lists.extend(Sighting::of(name, value, at)),
            }
        }
        // A list is mended where it is set, and not where it is used.
        for (used, _) in &mut self.work.lists {
            if let Some(set) = lists
                .iter()
                .rfind(|set| set.name == used.name && set.value == used.value)
            {
                used.at = set.at.clone();
            }
        }
        if self.work.lists.is_empty() && self.work.may_hide_a_build() {
            let (toolkit, last) = (
                *self.toolkit(&None),
                lists.into_iter().map(|list| (list.name.clone(), list)),
            );
            self.work.lists = last
                .collect::<BTreeMap<_, _>>()
                .into_values()
                .map(|list| (list, toolkit))
                .collect();
        }
        for (index, Act { kind, what }) in self.acts.into_iter().enumerate() {
            let kind = match kind {
                Kind::Check if index < self.before_building => Kind::Change,
                Kind::Change if index >= self.before_checking => Kind::Aid,
                kind => kind,
            };
            self.work.acts.insert(Act { kind, what });
        }
        self.work
    }

    /// The toolkit that an image, or the runner, has been seen to have.
    pub fn toolkit(&mut self, image: &Option<Text>) -> &mut Toolkit {
        self.toolkits.entry(image.clone()).or_insert_with(|| {
            let mut toolkit = Toolkit::default();
            toolkit.see(image.as_ref().unwrap_or(&self.work.runner).shown());
            toolkit
        })
    }

    /// Records something that is done beside building.
    pub fn act(&mut self, kind: Kind, what: Text) {
        self.acts.push(Act { kind, what });
        if matches!(kind, Kind::Check | Kind::Delivery) {
            self.before_checking = self.acts.len();
        }
    }

    /// Records a command as it stands.
    pub fn runs(&mut self, kind: Kind, command: &Command) {
        let line = self.in_context(
            command,
            &Text::join(&command.words, " "),
            kind == Kind::Check,
        );
        self.act(kind, line.within("runs ", ""));
    }

    /// Records a command that is not followed, and may hold a build.
    pub fn not_followed(&mut self, command: &Command, why: &str) {
        let what = format!(
            "`{}`{why}",
            shorten(Text::join(&command.words, " ").shown(), 120)
        );
        self.work.gaps.insert(Gap {
            kind: GapKind::MayBuild,
            what,
            at: command.at.clone(),
        });
        self.runs(Kind::Check, command);
    }

    /// A command with all else that decides what it does. The last build's variables go without saying.
    fn in_context(&self, command: &Command, line: &Text, with_variables: bool) -> Text {
        let is_new = |(name, value): &(&String, &Text)| {
            with_variables && self.built_with.get(*name) != Some(value) && has_bearing(name)
        };
        let mut parts: Vec<_> = command
            .variables
            .iter()
            .filter(is_new)
            .map(|(name, value)| spelt(name, value))
            .collect();
        parts.push(line.clone());
        let mut text = Text::join(&parts, " ").within("`", "`");
        let folder = command.name_of(&".".into());
        for (holds, remark) in [
            (
                !folder.is_empty() && !self.build_trees.contains_key(&folder),
                format!(" in {folder}"),
            ),
            (command.is_conditional, " (under a condition)".to_owned()),
            (command.may_fail, " (and lets it fail)".to_owned()),
        ] {
            text = text.within("", if holds { &remark } else { "" });
        }
        text
    }

    /// Notes a test of one build, or of the last.
    pub fn test(&mut self, command: &Command, of: Option<usize>, line: &Text) {
        let test = self.in_context(command, line, true);
        self.before_checking = self.acts.len();
        match of.or(self.work.builds.len().checked_sub(1)) {
            Some(index) => _ = self.work.builds[index].tests.insert(test),
            None => self.act(Kind::Check, test.within("runs ", "")),
        }
    }

    /// Notes that something is being compiled now.
    pub fn compiles(&mut self) {
        (self.before_building, self.before_checking) = (self.acts.len(), self.acts.len());
    }

    /// A build by a tool whose command line is compared word for word.
    pub fn opaque(
        &mut self,
        command: &Command,
        tool: &str,
        source: Option<&Text>,
        settings: Variables,
    ) {
        let source = command
            .locate(source.unwrap_or(&".".into()))
            .filter(|source| self.repository.has_folder(source));
        if let Some(index) = self.build(command, tool, &source.unwrap_or_default(), settings) {
            self.work.builds[index].is_opaque = true;
        }
    }

    /// Adds a build of `source`, as `Command::name_of` names it. `None` if that is not the repository's.
    pub fn build(
        &mut self,
        command: &Command,
        tool: &str,
        source: &str,
        mut options: Variables,
    ) -> Option<usize> {
        if source.starts_with('/') || !self.repository.has_folder(source) {
            self.not_followed(
                command,
                ", which builds a folder that is not in the repository",
            );
            return None;
        }
        let given = command
            .variables
            .iter()
            .filter(|(_, value)| !value.shown().is_empty());
        for (name, value) in given {
            // scikit-build hands these words to CMake.
            if name.ends_with("CMAKE_ARGS") {
                let words = value
                    .split(" \n")
                    .into_iter()
                    .filter(|word| !word.shown().is_empty());
                options.extend(words.map(|word| option(&word.strip_prefix("-D").unwrap_or(word))));
                continue;
            }
            // CMake reads its compilers from these, unless an option names them.
            let name = match name.as_str() {
                "CC" if tool == "cmake" => "CMAKE_C_COMPILER".to_owned(),
                "CXX" if tool == "cmake" => "CMAKE_CXX_COMPILER".to_owned(),
                _ => format!("${name}"),
            };
            options.entry(name).or_insert_with(|| value.clone());
        }
        self.built_with.clone_from(&command.variables);
        let image = command.site.image.clone();
        let system = if image.is_some() {
            Some("Linux")
        } else {
            self.platform.system
        };
        let (toolkit, targets) = self.gpu_side(command, &options);
        self.compiles();
        self.work.builds.push(Build {
            tool: tool.to_owned(),
            source: source.to_owned(),
            options,
            products: [ALL.to_owned()].into(),
            platform: Platform {
                system,
                ..self.platform
            },
            image,
            toolkit,
            targets,
            is_conditional: command.is_conditional,
            may_fail: command.may_fail,
            at: command.at.clone(),
            step: command.step.clone(),
            project: self
                .projects
                .get(source, || Project::read(self.repository, source).into()),
            ..Build::default()
        });
        Some(self.work.builds.len() - 1)
    }

    /// What the options ask for beats what the machine has.
    fn gpu_side(
        &mut self,
        command: &Command,
        options: &Variables,
    ) -> (Toolkit, Option<BTreeSet<Target>>) {
        if options::turn_gpus_off(options) {
            return (Toolkit::default(), Some(BTreeSet::new()));
        }
        let mut toolkit = *self.toolkit(&command.site.image);
        options
            .iter()
            .for_each(|(name, value)| toolkit.see_variable(name, value.shown()));
        let sighting = |(name, value): (&String, &Text)| match options::switch(value.shown()) {
            Some(is_on) => Sighting::of_switch(name, &command.at).filter(|_| is_on),
            None => Sighting::of(name, value, &command.at),
        };
        let mut lists: Vec<_> = options.iter().filter_map(sighting).collect();
        // An option beats the variable of the same name, and CMake's beats CUDAARCHS.
        lists.retain(|list| {
            options
                .get(&list.name.replace("CUDAARCHS", "CMAKE_CUDA_ARCHITECTURES"))
                .is_none_or(|value| {
                    *value == list.value || options::switch(value.shown()).is_some()
                })
        });
        let read: Vec<_> = lists
            .iter()
            .map(|list| Some(list.read(toolkit.versions().cuda)?.ok()?.targets))
            .collect();
        let listed = || read.iter().flatten().flatten().filter_map(Target::vendor);
        let vendor = options::vendor(options)
            .or(listed().find(|vendor| toolkit.vendor == Some(*vendor)))
            .or(listed().next());
        let toolkit = toolkit.of(vendor.or(toolkit.vendor));
        self.work
            .lists
            .extend(lists.into_iter().map(|list| (list, toolkit)));
        // Shared scripts pass one vendor's list to another's builds too.
        let is_own = |target: &Target| {
            target
                .vendor()
                .is_none_or(|own| Some(own) == toolkit.vendor)
        };
        let targets = read.into_iter().collect::<Option<Vec<_>>>();
        (
            toolkit,
            targets.map(|lists| lists.into_iter().flatten().filter(is_own).collect()),
        )
    }
}

/// Reads `NAME=value` or `NAME:TYPE=value`. Any other word is its own name and value.
pub fn option(word: &Text) -> (String, Text) {
    match word.setting() {
        Some((name, value)) => (name.split(':').next().unwrap_or(name).to_owned(), value),
        None => (word.to_string(), word.clone()),
    }
}
