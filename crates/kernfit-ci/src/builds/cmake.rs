//! `cmake`, `make`, `ninja` and `ctest`, tied together by the build folder.

use super::{
    model::ALL,
    options::option,
    reader::{BuildTree, Reader},
};
use crate::{
    arguments::{Arguments, spelt},
    names::begins,
    text::{Text, line},
    trace::{Command, Kind, Variables, below},
};

/// A flag, its variable, and its field in a preset.
pub const FLAGS: [(&str, &str, &str); 4] = [
    ("-G", "CMAKE_GENERATOR", "generator"),
    ("-A", "CMAKE_GENERATOR_PLATFORM", "architecture"),
    ("-T", "CMAKE_GENERATOR_TOOLSET", "toolset"),
    ("--toolchain", "CMAKE_TOOLCHAIN_FILE", "toolchainFile"),
];

/// A command line without `-j`, `-k`, `--parallel` and their counts, which may be left out or be `$(nproc)`.
fn serial(words: &[Text], valued: &str) -> Arguments {
    let (mut kept, mut follows_flag) = (words.to_vec(), false);
    kept.retain(|word| {
        let is_count = follows_flag && (word.is_opaque() || word.shown().parse::<u32>().is_ok());
        follows_flag = word.is("-j -l -k --jobs --parallel");
        !is_count && !follows_flag && !begins(word.start(), "-j --jobs --parallel /m -m:")
    });
    Arguments::parse(&kept, valued)
}

impl Reader {
    /// The words after `cmake`. `None` if they are not understood.
    pub fn cmake(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        match words.first()?.shown() {
            "-E" if words.get(1)?.is("make_directory echo") => {}
            "-E" => self.runs(Kind::Change, command),
            "--install" => self.runs(Kind::Check, command),
            "--build" => self.cmake_build(command, &words[1..])?,
            _ if words.iter().any(|word| word.is("-P --workflow")) => return None,
            _ => self.configure(command, words)?,
        }
        Some(())
    }

    fn configure(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        let understood = "-S -B -H -D -G -A -T --toolchain --preset --log-level";
        let line = Arguments::parse(words, &format!("{understood} -U -C --install-prefix"));
        let is_path = |word: &&Text| !word.is_opaque() || word.shown().contains("›/");
        let (mut paths, opaque): (Vec<_>, Vec<_>) = line.operands.iter().partition(is_path);
        let here = Text::from(".");
        let named = line.value("-S -H").or(paths.pop()).unwrap_or(&here);
        let mut source = command.name_of(named);
        let (mut folder, mut options) = match line.value("--preset").map(Text::shown) {
            Some(name) => self.preset(command, named, name)?,
            None => (command.name_of(&here), Variables::new()),
        };
        if let Some(named) = line.value("-B") {
            folder = command.name_of(named);
        } else if let Some(tree) = self.build_trees.get(&source) {
            folder = std::mem::replace(&mut source, tree.source.clone());
        }
        let earlier = self.build_trees.remove(&folder);
        if let Some(tree) = earlier.filter(|tree| tree.source == source && !line.has("--fresh")) {
            options = tree.cache.into_iter().chain(options).collect();
        }
        options.extend(line.values("-D").chain(opaque).map(option));
        for (flag, name, _) in FLAGS {
            options.extend(line.value(flag).map(|value| (name.into(), value.clone())));
        }
        options.extend(line.others(&format!("{understood} --fresh -Wno-dev -L -LA")));
        let build = self.build(command, "cmake", &source, options.clone());
        let build = build.map(|build| build.products.clear());
        let tree = BuildTree {
            source,
            cache: options,
            build: build.map(|()| self.work.builds.len() - 1),
        };
        self.build_trees.insert(folder, tree);
        Some(())
    }

    fn cmake_build(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        let valued = "--preset --config --target -t";
        let mut line = serial(words, valued);
        let folder = if let Some(name) = line.value("--preset") {
            let (folder, preset) = self.build_preset(command, name.shown())?;
            line = serial(&[&preset, words].concat(), valued);
            folder
        } else {
            command.name_of(&line.operands.drain(..line.operands.len().min(1)).next()?)
        };
        let targets = line.values("--target -t").chain(&line.operands).cloned();
        let options = line.others("--preset --target -t -v --verbose --clean-first");
        self.build_in(command, &folder, targets.collect(), options)
    }

    /// The words after `make` or `ninja`, in a folder that CMake configured or on their own.
    pub fn make(&mut self, command: &Command, tool: &str, words: &[Text]) {
        let line = serial(words, "-C --directory -f --file");
        let folder = command.name_of(&line.folder("-C --directory"));
        let mut options = line.others("-C --directory -s --silent -v");
        let mut targets = line.operands;
        let settings = targets.extract_if(.., |word| word.setting().is_some());
        options.extend(settings.map(|word| option(&word)));
        if targets == ["clean".into()] {
            self.runs(Kind::Change, command);
        } else if let None = self.build_in(command, &folder, targets.clone(), options.clone())
            && let Some(build) = self.build(command, tool, &folder, options)
            && !targets.is_empty()
        {
            build.products = targets.iter().map(Text::to_string).collect();
        }
    }

    /// The tree that holds `folder`, and the way from its root to there.
    fn tree_of<'a>(&self, folder: &'a str) -> Option<(&BuildTree, &'a str)> {
        self.build_trees.iter().rev().find_map(|(root, tree)| {
            let inner = match root.as_str() {
                // An in-source build has the empty name, and holds only relative ones.
                "" => Some(folder).filter(|folder| !folder.starts_with('/')),
                _ => below(root, folder),
            };
            Some((tree, inner?.trim_start_matches('/')))
        })
    }

    /// Builds in a configured folder, or below one. `None` if it is no such folder.
    fn build_in(
        &mut self,
        command: &Command,
        folder: &str,
        mut targets: Vec<Text>,
        mut options: Variables,
    ) -> Option<()> {
        let (tree, inner) = self.tree_of(folder)?;
        let Some(mut index) = tree.build else {
            self.runs(Kind::Check, command);
            return Some(());
        };
        targets.extend(targets.is_empty().then(|| ALL.into()));
        let tests = targets.extract_if(.., |target| target.is("test check RUN_TESTS"));
        let tests: Vec<_> = tests.collect();
        if !targets.is_empty() {
            let mut build = self.work.builds[index].clone();
            if !build.has_many_configurations() {
                options.remove("--config");
            } else if build.options.get("CMAKE_BUILD_TYPE") == options.get("--config") {
                build.options.remove("CMAKE_BUILD_TYPE");
            }
            // Compilers and sub-projects read variables when they are built too.
            for (name, value) in &command.variables {
                if build.command.variables.get(name) != Some(value) {
                    options.insert(format!("${name}"), value.clone());
                }
            }
            let is_new = |(name, value)| build.options.get::<String>(name) != Some(value);
            if command.is_conditional && !build.command.is_conditional
                || !build.products.is_empty() && options.iter().any(is_new)
            {
                index = self.work.builds.len();
                self.work.builds.push(build.clone());
            }
            build.options.extend(options);
            for target in targets {
                if target.is("all install ALL_BUILD INSTALL") {
                    let all = kernfit_archive::normalise(&format!("{inner}/{ALL}"));
                    build.products.insert(all);
                }
                if !target.is("all ALL_BUILD clean") {
                    build.products.insert(target.to_string());
                }
            }
            build.command.may_fail |= command.may_fail;
            build.command.is_conditional |= command.is_conditional;
            self.work.builds[index] = build;
            self.compiles();
        }
        for target in tests {
            let is_own = target.is("check");
            let test = if is_own { "make check" } else { "ctest" };
            self.test(command, Some(index), &test.into());
        }
        Some(())
    }

    /// The words after `ctest`.
    pub fn ctest(&mut self, command: &Command, words: &[Text]) {
        let valued = "--test-dir --timeout --output-junit";
        let about_output =
            "--output-on-failure -V -VV --verbose --extra-verbose --no-tests --progress";
        let given = serial(
            words,
            &format!("{valued} -C --build-config -R -E -L -LE --preset"),
        );
        let mut words = vec![Text::from("ctest")];
        let selection = given.others(&format!("{valued} {about_output}"));
        words.extend(selection.iter().map(spelt));
        words.extend(given.operands.iter().filter(|word| !word.is(".")).cloned());
        let folder = command.name_of(&given.folder("--test-dir"));
        let build = self.tree_of(&folder).and_then(|(tree, _)| tree.build);
        self.test(command, build, &line(&words));
    }
}
