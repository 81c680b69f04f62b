//! `docker build`: the stages of a Dockerfile that its target needs, with the build's arguments.

use std::{collections::BTreeMap, mem::replace};

use super::machine::Shell;
use super::state::{DONE, Flow, State};
use crate::arguments::Arguments;
use crate::text::{Text, line};
use crate::trace::{GapKind, Kind, Variables, join, place};

const WITHOUT_BEARING: &str =
    "-t --tag --cache-from --cache-to --progress --label --network --builder --secret";
const MOST_STAGES: usize = 100;

struct Instruction {
    /// In upper case.
    keyword: String,
    rest: Text,
    row: usize,
}

struct Stage<'a> {
    name: String,
    base: Text,
    instructions: &'a [Instruction],
}

#[derive(Default)]
struct Dockerfile<'a> {
    stages: Vec<Stage<'a>>,
    /// The container that each stage leaves, once it has been followed.
    built: BTreeMap<usize, State>,
    /// What `--build-arg` and the first `ARG` lines give.
    arguments: Variables,
    /// The runner, in the folder that is the build's context.
    host: State,
}

impl Dockerfile<'_> {
    fn stage_named(&self, name: &Text, before: usize) -> Option<usize> {
        let mut earlier = self.stages.iter().take(before);
        earlier.position(|stage| stage.name.eq_ignore_ascii_case(name.shown()))
    }
}

fn instructions(text: &str) -> Vec<Instruction> {
    let (mut found, mut joined, mut row) = (Vec::new(), String::new(), 0);
    let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
    for (number, line) in text.lines().enumerate().filter(|(_, line)| !is_blank(line)) {
        row = if joined.is_empty() { number } else { row };
        joined += line.trim_end();
        if joined.ends_with('\\') {
            joined.pop();
        } else if let Some((keyword, rest)) =
            std::mem::take(&mut joined).trim().split_once([' ', '\t'])
        {
            let (keyword, rest) = (keyword.to_uppercase(), rest.trim().into());
            found.push(Instruction { keyword, rest, row });
        }
    }
    found
}

impl Shell {
    /// The words after `docker build`.
    pub fn docker_build(&mut self, words: &[Text]) -> Option<Flow> {
        let followed = format!("{WITHOUT_BEARING} -f --file --build-arg");
        let given = Arguments::parse(
            words,
            &format!("{followed} --target --platform -o --output"),
        );
        let (context, file) = (given.operands.last()?, given.value("-f --file"));
        let file = file.cloned().unwrap_or(context.and("/Dockerfile"));
        let mut command = self.command(words);
        let mut settings = given.others(&format!("{followed} --push --load --pull"));
        settings.extend(self.passed(&given, "--build-arg"));
        settings.insert("Dockerfile".to_owned(), command.name_of(&file).into());
        command.variables.clear();
        self.reader
            .opaque(&command, "docker build", context, settings);
        let tags = || given.values("-t --tag");
        if given.has("--push") {
            self.act(Kind::Delivery, "pushes the container image ", &line(tags()));
        }
        let Some((path, text)) = self.program_text(&file) else {
            self.gap(
                GapKind::MayBuild,
                format!("{file}, which is not in the repository"),
            );
            return Some(DONE);
        };
        self.fuel_spent += text.len() as u64 / 16;
        let (mut whole, all) = (Dockerfile::default(), instructions(&text));
        (whole.arguments, whole.host) = (self.passed(&given, "--build-arg"), self.state.clone());
        whole.host.folder = self.absolute(context);
        let outer = (
            replace(&mut self.at, place(&path, 1)),
            std::mem::take(&mut self.state),
        );
        self.read_stages(&mut whole, &all);
        let target = whole.stage_named(&given.folder("--target"), MOST_STAGES);
        if let Some(target) = target.or(whole.stages.len().checked_sub(1)) {
            let built = self.stage(&mut whole, target);
            let images = tags().map(|tag| (tag.to_string(), built.clone()));
            self.containers.extend(images);
        }
        (self.at, self.state) = outer;
        Some(DONE)
    }

    fn read_stages<'a>(&mut self, whole: &mut Dockerfile<'a>, all: &'a [Instruction]) {
        let parts = all.chunk_by(|_, next| next.keyword != "FROM");
        for part in parts.take(MOST_STAGES) {
            if part[0].keyword != "FROM" {
                part.iter().for_each(|own| self.instruction(whole, 0, own));
                whole.arguments.extend(self.state.environment());
                continue;
            }
            let header = Arguments::parse(&self.fields_of(&part[0].rest), "").operands;
            whole.stages.push(Stage {
                name: header.get(2).map(Text::to_string).unwrap_or_default(),
                base: header.first().cloned().unwrap_or_default(),
                instructions: &part[1..],
            });
        }
    }

    /// Follows a stage once, and returns the container that it leaves.
    fn stage(&mut self, whole: &mut Dockerfile, index: usize) -> State {
        if !whole.built.contains_key(&index) {
            let start = match whole.stage_named(&whole.stages[index].base, index) {
                Some(earlier) => self.stage(whole, earlier),
                None => self.container(&whole.stages[index].base),
            };
            let outer = replace(&mut self.state, start);
            for instruction in whole.stages[index].instructions {
                self.instruction(whole, index, instruction);
            }
            whole.built.insert(index, replace(&mut self.state, outer));
        }
        whole.built[&index].clone()
    }

    fn instruction(&mut self, whole: &mut Dockerfile, stage: usize, instruction: &Instruction) {
        let Instruction { keyword, rest, row } = instruction;
        self.at.line = row + 1;
        if keyword == "RUN" {
            let mut script = rest.shown();
            while script.starts_with("--") {
                script = script.split_once(' ').unwrap_or_default().1.trim_start();
            }
            self.subshell(|shell| shell.evaluate(&script.into()));
            return;
        }
        match (keyword.as_str(), &self.fields_of(rest)[..]) {
            ("WORKDIR", [folder]) => self.state.folder = self.absolute(folder),
            ("ENV", [name, value @ ..]) if name.setting().is_none() => {
                self.export(name.shown(), line(value));
            }
            ("ENV" | "ARG", words) => {
                for word in words {
                    let (name, default) = word.setting().unzip();
                    let name = name.unwrap_or(word.shown());
                    let given = whole.arguments.get(name).filter(|_| keyword == "ARG");
                    if let Some(value) = given.cloned().or(default) {
                        self.export(name, value);
                    }
                }
            }
            ("COPY" | "ADD", words) => _ = self.copy(whole, stage, &Arguments::parse(words, "")),
            _ => {}
        }
    }

    /// `None` where nothing of the repository can be copied.
    fn copy(&mut self, whole: &mut Dockerfile, stage: usize, given: &Arguments) -> Option<()> {
        let (destination, sources) = given.operands.split_last()?;
        let (host, folder) = match given.value("--from") {
            Some(name) => (self.stage(whole, whole.stage_named(name, stage)?).site, "/"),
            None => (whole.host.site.clone(), whole.host.folder.as_str()),
        };
        for source in sources {
            let (outside, mut inside) = (
                join(folder, &source.after("./")),
                self.absolute(destination),
            );
            let is_file = |path: String| !self.repository.has_folder(&path);
            if destination.shown().ends_with(['/', '.'])
                && host.locate(&outside).is_some_and(is_file)
            {
                inside = join(&inside, &kernfit_archive::split(&outside).1.into());
            }
            self.state.site().mount(&host, &outside, &inside);
        }
        Some(())
    }
}
