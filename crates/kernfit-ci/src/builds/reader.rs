//! The state of reading one runner's commands, and what every build tool shares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kernfit_report::words::shorten;
use kernfit_target::Target;

use super::{
    model::{ALL, Build, Work},
    options::{self, has_bearing, option, switch},
    project::Project,
};
use crate::{
    arguments::spelt,
    platform::is_hosted,
    repository::Repository,
    target_lists::{Sighting, Targets, holds_a_list, target_of_switch},
    text::{Text, line},
    toolkit::Toolkit,
    trace::{Act, Command, Gap, GapKind, Kind, Variables},
};

/// A folder that CMake has configured.
pub struct BuildTree {
    pub source: String,
    /// The options so far, which a second configuration adds to.
    pub cache: Variables,
    /// Its position among the builds. `None` for a source outside the repository.
    pub build: Option<usize>,
}

/// Turns commands into a `Work`.
#[derive(Default)]
pub struct Reader {
    pub repository: Arc<Repository>,
    pub work: Work,
    pub build_trees: BTreeMap<String, BuildTree>,
    /// By container image. The runner's own is under `None`.
    toolkits: BTreeMap<Option<Text>, Toolkit>,
    /// The lists that were set anywhere, in order.
    pub lists: Vec<Sighting>,
    acts: Vec<Act>,
    /// The variables of the last build.
    built_with: Variables,
    /// How many acts came before the last build, the last build or check, and the first test.
    before_building: usize,
    before_checking: usize,
    before_testing: Option<usize>,
}

impl Reader {
    /// Weighs each act by when it was done.
    pub fn finish(mut self) -> Work {
        let mut lists = std::mem::take(&mut self.lists);
        lists.reverse();
        // A list is mended where it is set, and not where it is used.
        for used in &mut self.work.lists {
            let is_it = |set: &&Sighting| set.name == used.name && set.value == used.value;
            used.at = lists.iter().find(is_it).unwrap_or(used).at.clone();
        }
        if self.work.lists.is_empty() && self.work.may_hide_a_build() {
            let (toolkit, mut seen) = (*self.toolkit(&None), BTreeSet::new());
            lists.retain(|list| seen.insert(list.name.clone()));
            lists.iter_mut().for_each(|list| list.toolkit = toolkit);
            self.work.lists = lists;
        }
        // Files that are moved at the end are lost with the machine, unless it is the project's own.
        let is_discarded = is_hosted(&self.work.runner);
        let first_test = self.before_testing.unwrap_or(usize::MAX);
        for (index, mut act) in self.acts.into_iter().enumerate() {
            let is_early = index < self.before_building;
            match act.kind {
                Kind::Check if is_early => act.kind = Kind::Change,
                Kind::Change if index >= self.before_checking && is_discarded => {
                    act.kind = Kind::Aid
                }
                // A job may be there to build or test without it.
                Kind::Package if index >= first_test => act.what = act.what.and(" after a test"),
                Kind::Package if !is_early => act.what = act.what.and(" after building"),
                _ => {}
            }
            self.work.acts.insert(act);
        }
        self.work
    }

    /// The toolkit that a container image, or the runner, has been seen to have.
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
        if kind >= Kind::Check {
            self.before_checking = self.acts.len();
        }
    }

    /// The same for the runner itself, whose set-up may name a toolkit.
    pub fn step(&mut self, kind: Kind, what: &Text) {
        if matches!(kind, Kind::SetUp | Kind::Toolchain) {
            self.toolkit(&None).see(what.shown());
        }
        self.act(kind, what.clone());
    }

    /// Records a command as it stands.
    pub fn runs(&mut self, kind: Kind, command: &Command) {
        let input = command.input.iter().map(|input| input.after("< "));
        let words = line(command.words.iter().cloned().chain(input));
        let text = self.in_context(command, &words, kind == Kind::Check);
        self.act(kind, text.after("runs "));
    }

    /// Records a command that is not followed, and may hold a build.
    pub fn not_followed(&mut self, command: &Command, why: &str) {
        let what = format!("`{}`, {why}", shorten(line(&command.words).shown(), 120));
        let (kind, at) = (GapKind::MayBuild, command.at.clone());
        self.work.gaps.insert(Gap { kind, what, at });
        self.runs(Kind::Check, command);
    }

    /// A command with all else that decides what it does. The last build's variables go without saying.
    fn in_context(&self, command: &Command, words: &Text, with_variables: bool) -> Text {
        let variables = command.variables.iter().filter(|(name, value)| {
            with_variables && self.built_with.get(*name) != Some(value) && has_bearing(name)
        });
        let variables: Vec<_> = variables.map(spelt).collect();
        let (folder, mut end) = (command.name_of(&".".into()), String::from("`"));
        if !folder.is_empty() && !self.build_trees.contains_key(&folder) {
            end += &format!(" in {folder}");
        }
        end.extend(command.is_conditional.then_some(" (under a condition)"));
        end.extend(command.may_fail.then_some(" (and lets it fail)"));
        line(variables.iter().chain([words])).after("`").and(&end)
    }

    /// Notes a test of one build, or of the last.
    pub fn test(&mut self, command: &Command, of: Option<usize>, words: &Text) {
        let test = self.in_context(command, words, true);
        self.before_checking = self.acts.len();
        self.before_testing.get_or_insert(self.acts.len());
        match of.or(self.work.builds.len().checked_sub(1)) {
            Some(index) => _ = self.work.builds[index].tests.insert(test),
            None => self.act(Kind::Check, test.after("runs ")),
        }
    }

    /// Notes that something is being compiled now.
    pub fn compiles(&mut self) {
        (self.before_building, self.before_checking) = (self.acts.len(), self.acts.len());
    }

    /// A build by a tool whose command line is compared word for word.
    pub fn opaque(&mut self, command: &Command, tool: &str, source: &Text, settings: Variables) {
        let source = command.locate(source);
        let source = source.filter(|source| self.repository.has_folder(source));
        if let Some(build) = self.build(command, tool, &source.unwrap_or_default(), settings) {
            build.is_opaque = true;
        }
    }

    /// Adds a build of `source`, as `Command::name_of` names it. `None` if that is not the repository's.
    pub fn build(
        &mut self,
        command: &Command,
        tool: &str,
        source: &str,
        mut options: Variables,
    ) -> Option<&mut Build> {
        if source.starts_with('/') || !self.repository.has_folder(source) {
            self.not_followed(command, "which builds a folder outside the repository");
            return None;
        }
        for (name, value) in &command.variables {
            let name = match name.as_str() {
                // scikit-build hands these words to CMake.
                _ if name.ends_with("CMAKE_ARGS") => {
                    let words = value.words(" \n");
                    options.extend(words.iter().map(|word| option(&word.without("-D"))));
                    continue;
                }
                // CMake reads its compilers from these, unless an option names them.
                "CC" if tool == "cmake" => "CMAKE_C_COMPILER".to_owned(),
                "CXX" if tool == "cmake" => "CMAKE_CXX_COMPILER".to_owned(),
                _ => format!("${name}"),
            };
            options.entry(name).or_insert_with(|| value.clone());
        }
        self.built_with.clone_from(&command.variables);
        let (toolkit, targets) = self.gpu_side(command, &options);
        self.compiles();
        let project = || Arc::new(Project::read(&self.repository, source));
        self.work.builds.push(Build {
            tool: tool.to_owned(),
            source: if source.is_empty() { "." } else { source }.to_owned(),
            options,
            products: [ALL.to_owned()].into(),
            toolkit,
            targets,
            tests: BTreeSet::new(),
            is_opaque: false,
            command: command.clone(),
            project: self.repository.cached(source, project),
        });
        self.work.builds.last_mut()
    }

    /// What the options ask for beats what the machine has.
    fn gpu_side(&mut self, command: &Command, options: &Variables) -> (Toolkit, Targets) {
        if options::turn_gpus_off(options) {
            return Default::default();
        }
        let (mut toolkit, mut lists) = (*self.toolkit(&command.site.image), Vec::new());
        for (name, value) in options {
            toolkit.see_variable(name, value.shown());
            // An option beats the variable of the same name, and CMake's beats CUDAARCHS.
            let twin = name.replace("CUDAARCHS", "CMAKE_CUDA_ARCHITECTURES");
            let list = match (switch(value.shown()), twin.strip_prefix('$')) {
                (_, Some(twin)) if options.contains_key(twin) => None,
                (Some(is_on), _) => target_of_switch(name).filter(|_| is_on),
                (None, _) => holds_a_list(name, value).then(|| value.clone()),
            };
            lists.extend(list.map(|list| Sighting::new(name, &list, &command.at)));
        }
        let listed = Vec::from_iter(Targets::of(&lists).sure.iter().filter_map(Target::vendor));
        let installed = toolkit.vendor.filter(|own| listed.contains(own));
        let asked = options::vendor(options).or(installed);
        let toolkit = toolkit.of(asked.or(listed.first().copied()).or(toolkit.vendor));
        lists.iter_mut().for_each(|list| list.toolkit = toolkit);
        let mut targets = Targets::of(&lists);
        // Shared scripts pass one vendor's list to another's builds too.
        targets.sure.retain(|own| own.vendor() == toolkit.vendor);
        self.work.lists.extend(lists);
        (toolkit, targets)
    }
}
