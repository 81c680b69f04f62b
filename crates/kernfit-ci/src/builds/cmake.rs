//! `cmake` and `ctest`, tied together by the build folder.

use super::{
    model::ALL,
    presets::Presets,
    reader::{BuildTree, Reader, option},
};
use crate::{
    arguments::{Arguments, is_among, spelt},
    text::Text,
    trace::{Command, Kind, Variables, below},
};

const FLAGS: [(&str, &str); 4] = [
    ("-G", "CMAKE_GENERATOR"),
    ("-A", "CMAKE_GENERATOR_PLATFORM"),
    ("-T", "CMAKE_GENERATOR_TOOLSET"),
    ("--toolchain", "CMAKE_TOOLCHAIN_FILE"),
];

/// What a build command asks of a configured folder.
#[derive(Default)]
pub struct Request {
    pub folder: String,
    pub targets: Vec<Text>,
    /// `--config`, and whatever flags are not understood.
    pub options: Variables,
}

/// The words without `-j`, `--parallel` and their counts, which may be left out or be `$(nproc)`.
pub fn without_parallelism(words: &[Text]) -> Vec<Text> {
    let is_flag = |word: &Text| is_among(word.shown(), "-j -l --jobs --parallel");
    let is_kept = |(index, word): &(usize, &Text)| {
        let is_count = *index > 0
            && is_flag(&words[index - 1])
            && (word.is_opaque() || word.shown().parse::<u32>().is_ok());
        !is_count
            && !["-j", "--jobs", "--parallel", "/m", "-m:"]
                .iter()
                .any(|flag| word.start().starts_with(flag))
            && !is_flag(word)
    };
    words
        .iter()
        .enumerate()
        .filter(is_kept)
        .map(|(_, word)| word.clone())
        .collect()
}

impl Reader<'_> {
    /// The words after `cmake`. `None` if they are not understood.
    pub fn cmake(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        match words.first()?.shown() {
            "-E" if is_among(words.get(1)?.shown(), "make_directory echo") => {}
            "-E" => self.runs(Kind::Change, command),
            "--install" => self.runs(Kind::Check, command),
            "--build" => self.cmake_build(command, &without_parallelism(&words[1..]))?,
            "--workflow" => {
                let name = words.last()?.shown().trim_start_matches("--preset=");
                for (kind, name) in
                    Presets::read(self.repository, command, &".".into())?.workflow(name)?
                {
                    let words = ["--preset".into(), name.into()];
                    match kind.as_str() {
                        "configure" => self.configure(command, &words)?,
                        "build" => self.cmake_build(command, &words)?,
                        "test" => self.ctest(command, &words),
                        _ => self.runs(Kind::Check, command),
                    }
                }
            }
            _ if words.iter().any(|word| word.shown() == "-P") => return None,
            _ => self.configure(command, words)?,
        }
        Some(())
    }

    fn configure(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        let understood = "-S -B -H -D -G -A -T --toolchain --preset --log-level";
        let line = Arguments::parse(words, &format!("{understood} -U -C --install-prefix"));
        let (opaque, paths): (Vec<_>, Vec<_>) = line
            .operands
            .iter()
            .partition(|word| word.is_opaque() && !word.shown().contains("›/"));
        let here = Text::from(".");
        let named = line
            .value("-S -H")
            .or(paths.last().copied())
            .unwrap_or(&here);
        let (mut source, mut folder, mut options) = (
            command.name_of(named),
            command.name_of(&here),
            Variables::new(),
        );
        if let Some(name) = line.value("--preset") {
            let (own_folder, own_options) =
                Presets::read(self.repository, command, named)?.configuration(name.shown())?;
            (folder, options) = (own_folder.unwrap_or(folder), own_options);
        }
        if let Some(named) = line.value("-B") {
            folder = command.name_of(named);
        } else if let Some(tree) = self.build_trees.get(&source) {
            folder = std::mem::replace(&mut source, tree.source.clone());
        }
        if let Some(tree) = self
            .build_trees
            .get(&folder)
            .filter(|tree| tree.source == source && !line.has("--fresh"))
        {
            options = tree.options.clone().into_iter().chain(options).collect();
        }
        options.extend(line.values("-D").chain(opaque).map(option));
        options.extend(
            FLAGS
                .iter()
                .filter_map(|(flag, name)| Some((name.to_string(), line.value(flag)?.clone()))),
        );
        options.extend(line.others(&format!("{understood} --fresh -Wno-dev -L -LA")));
        let build = self.build(command, "cmake", &source, options.clone());
        if let Some(index) = build {
            self.work.builds[index].products.clear();
        }
        self.build_trees.insert(
            folder,
            BuildTree {
                source,
                options,
                build,
            },
        );
        Some(())
    }

    fn cmake_build(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        let line = Arguments::parse(words, "--preset --config --target -t");
        let mut operands = line.operands.iter();
        let (folder, preset_targets) = match line.value("--preset") {
            Some(name) => Presets::read(self.repository, command, &".".into())?
                .use_of("buildPresets", name.shown())?,
            None => (command.name_of(operands.next()?), Vec::new()),
        };
        let mut targets: Vec<_> = line
            .values("--target -t")
            .chain(operands)
            .cloned()
            .collect();
        if targets.is_empty() {
            targets = preset_targets;
        }
        let options = line
            .others("--preset --target -t -v --verbose --clean-first")
            .into_iter()
            .collect();
        self.build_in(
            command,
            Request {
                folder,
                targets,
                options,
            },
        )
    }

    fn tree_of(&self, folder: &str) -> Option<(String, Option<usize>)> {
        // An in-source build has the empty name, and holds only relative ones.
        let holds = |root: &str| {
            root.is_empty() && !folder.starts_with('/')
                || !root.is_empty() && below(root, folder).is_some()
        };
        let (root, tree) = self.build_trees.iter().rfind(|(root, _)| holds(root))?;
        Some((
            folder[root.len()..].trim_start_matches('/').to_owned(),
            tree.build,
        ))
    }

    /// Builds in a configured folder, or below one. `None` if it is no such folder.
    pub fn build_in(&mut self, command: &Command, mut request: Request) -> Option<()> {
        let (inner, Some(mut index)) = self.tree_of(&request.folder)? else {
            self.runs(Kind::Check, command);
            return Some(());
        };
        let (tests, mut targets): (Vec<_>, Vec<_>) = request
            .targets
            .iter()
            .partition(|target| is_among(target.shown(), "test check RUN_TESTS"));
        let all = Text::from(ALL);
        targets.extend(request.targets.is_empty().then_some(&all));
        if !targets.is_empty() {
            let mut build = self.work.builds[index].clone();
            if !build.has_many_configurations() {
                request.options.remove("--config");
            } else if build.options.get("CMAKE_BUILD_TYPE") == request.options.get("--config") {
                build.options.remove("CMAKE_BUILD_TYPE");
            }
            let is_apart = command.is_conditional && !build.is_conditional
                || !build.products.is_empty()
                    && request
                        .options
                        .iter()
                        .any(|(name, value)| build.options.get(name) != Some(value));
            build.options.extend(request.options);
            for target in targets {
                let is_all = is_among(target.shown(), "all install ALL_BUILD INSTALL");
                build.products.extend(
                    is_all.then(|| format!("{inner}/{ALL}").trim_start_matches('/').to_owned()),
                );
                build.products.extend(
                    (!is_among(target.shown(), "all ALL_BUILD clean")).then(|| target.to_string()),
                );
            }
            build.may_fail |= command.may_fail;
            build.is_conditional |= command.is_conditional;
            if is_apart {
                index = self.work.builds.len();
                self.work.builds.push(build);
            } else {
                self.work.builds[index] = build;
            }
            self.compiles();
        }
        for target in tests {
            self.test(
                command,
                Some(index),
                &if target.shown() == "check" {
                    "make check"
                } else {
                    "ctest"
                }
                .into(),
            );
        }
        Some(())
    }

    /// The words after `ctest`.
    pub fn ctest(&mut self, command: &Command, words: &[Text]) {
        let valued = "--test-dir -C --build-config --timeout --output-junit";
        let line = Arguments::parse(
            &without_parallelism(words),
            &format!("{valued} -R -E --preset"),
        );
        let of_preset = || {
            Presets::read(self.repository, command, &".".into())?
                .use_of("testPresets", line.value("--preset")?.shown())
        };
        let folder = of_preset().map_or_else(
            || command.name_of(line.value("--test-dir").unwrap_or(&".".into())),
            |(folder, _)| folder,
        );
        let selection = line.others(&format!(
            "{valued} --output-on-failure -V -VV --verbose --extra-verbose --no-tests --progress"
        ));
        let mut words = vec![Text::from("ctest")];
        words.extend(selection.iter().map(|(name, value)| spelt(name, value)));
        words.extend(line.operands.into_iter().filter(|word| word.shown() != "."));
        let build = self.tree_of(&folder).and_then(|(_, build)| build);
        self.test(command, build, &Text::join(&words, " "));
    }
}
