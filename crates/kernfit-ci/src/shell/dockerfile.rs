//! `docker build`: the stages of a Dockerfile that its target needs, with the build's arguments.

use std::{collections::BTreeMap, mem::replace};

use itertools::Itertools;
use lazy_regex::regex;

use super::{
    machine::Shell,
    state::{DONE, Flow, State},
};
use crate::{
    arguments::Arguments,
    text::{Text, line},
    trace::{GapKind, Kind, Variables, join},
};

const WITHOUT_BEARING: &str =
    "-t --tag --cache-from --cache-to --progress --label --network --builder --secret";
const FOLLOWED: &str = "-f --file --build-arg";
const MOST_STAGES: usize = 100;

/// A keyword in upper case, what follows it, and its line.
type Instruction = (String, String, usize);

/// The operands of `FROM base AS name`, and the instructions that follow.
type Stage<'a> = (Vec<Text>, &'a [Instruction]);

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
        let is_it = |own: &Text| own.shown().eq_ignore_ascii_case(name.shown());
        let mut earlier = self.stages.iter().take(before);
        earlier.position(|(header, _)| header.get(2).is_some_and(is_it))
    }
}

fn instructions(text: &str) -> Vec<Instruction> {
    let document = regex!(r#"(?:^|\s)<<-? *["']?([A-Za-z_]\w*)"#);
    let (mut found, mut joined, mut first) = (Vec::new(), String::new(), 0);
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.find(|(line, _)| !line.trim().starts_with('#')) {
        first = if joined.is_empty() { number } else { first };
        joined += line.trim_end().trim_end_matches('\\');
        if line.trim().is_empty() || line.trim_end().ends_with('\\') {
            continue;
        }
        if let Some(end) = document.captures(&joined).map(|own| own[1].to_owned()) {
            let rest = lines.by_ref().map(|(line, _)| line);
            let mut body = rest.take_while_inclusive(|line| line.trim() != end);
            joined = format!("{joined}\n{}", body.join("\n"));
        }
        let (keyword, rest) = joined.trim().split_once([' ', '\t']).unwrap_or_default();
        found.push((keyword.to_uppercase(), rest.trim().into(), first));
        joined.clear();
    }
    found
}

impl Shell {
    /// The words after `docker build`.
    pub fn docker_build(&mut self, words: &[Text]) -> Option<Flow> {
        let valued = format!("{WITHOUT_BEARING} {FOLLOWED} --target --platform -o --output");
        let given = Arguments::parse(words, &valued);
        let (context, file) = (given.operands.last()?, given.value("-f --file"));
        let file = file.cloned().unwrap_or(context.and("/Dockerfile"));
        let understood = format!("{WITHOUT_BEARING} {FOLLOWED} --push --load --pull --rm -q");
        let mut all = given.others(&understood);
        all.extend(self.passed(&given, "--build-arg"));
        let name = self.locate(&file).map_or(file.clone(), Text::from);
        all.insert("Dockerfile".to_owned(), name);
        // The runner's variables stay outside.
        let variables = std::mem::take(&mut self.state.variables);
        self.opaque("docker build", context, all);
        self.state.variables = variables;
        let tags = || given.values("-t --tag");
        if given.has("--push") {
            self.act(Kind::Delivery, "pushes the container image ", &line(tags()));
        }
        let Some((path, text)) = self.program_text(&file) else {
            let what = format!("{file}, which is not in the repository");
            self.gap(GapKind::MayBuild, what);
            return Some(DONE);
        };
        self.fuel_spent += text.len() as u64 / 16;
        let (mut whole, all) = (Dockerfile::default(), instructions(&text));
        (whole.arguments, whole.host) = (self.passed(&given, "--build-arg"), self.state.clone());
        whole.host.folder = self.absolute(context);
        let outer = (std::mem::take(&mut self.state), self.at.clone());
        self.at.file = path.into();
        self.read_stages(&mut whole, &all);
        let target = whole.stage_named(&given.folder("--target"), MOST_STAGES);
        if let Some(target) = target.or(whole.stages.len().checked_sub(1)) {
            let built = self.stage(&mut whole, target);
            let images = tags().map(|tag| (tag.to_string(), built.clone()));
            self.containers.extend(images);
        }
        (self.state, self.at) = outer;
        Some(DONE)
    }

    fn read_stages<'a>(&mut self, whole: &mut Dockerfile<'a>, all: &'a [Instruction]) {
        let parts = all.chunk_by(|_, (keyword, ..)| keyword != "FROM");
        for part in parts.take(MOST_STAGES) {
            let (keyword, header, _) = &part[0];
            if keyword != "FROM" {
                part.iter().for_each(|own| self.instruction(whole, 0, own));
                whole.arguments.extend(self.state.environment());
                continue;
            }
            let header = Arguments::parse(&self.fields_of(&header.into()), "").operands;
            whole.stages.push((header, &part[1..]));
        }
    }

    /// Follows a stage once, and returns the container that it leaves.
    fn stage(&mut self, whole: &mut Dockerfile, index: usize) -> State {
        if !whole.built.contains_key(&index) {
            let (header, instructions) = whole.stages[index].clone();
            let base = header.first().cloned().unwrap_or_default();
            let earlier = whole.stage_named(&base, index);
            let start = earlier.map_or(self.container(&base), |own| self.stage(whole, own));
            let outer = replace(&mut self.state, start);
            for instruction in instructions {
                self.instruction(whole, index, instruction);
            }
            whole.built.insert(index, replace(&mut self.state, outer));
        }
        whole.built[&index].clone()
    }

    fn instruction(&mut self, whole: &mut Dockerfile, stage: usize, instruction: &Instruction) {
        let (keyword, rest, number) = instruction;
        self.at.line = *number;
        if keyword == "RUN" {
            self.subshell(|shell| shell.run_instruction(rest));
            return;
        }
        match (keyword.as_str(), &self.fields_of(&rest.into())[..]) {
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

    fn run_instruction(&mut self, rest: &str) -> Flow {
        // A here-document that is given to no program is the script.
        let bare = regex!(r"(?s)^<<\S+(\n.*)\n.*$");
        let command = regex!(r"^(--\S+\s+)*").replace(rest, "");
        let script = bare.replace(&command, "$1");
        match serde_json::from_str::<Vec<String>>(&script) {
            Ok(words) => self.launch(&words.into_iter().map(Text::from).collect_vec()),
            Err(_) => self.evaluate(&script.into()),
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
            let outside = join(folder, &source.after("./"));
            let mut inside = self.absolute(destination);
            let is_file = |path: String| !self.repository.has_folder(&path);
            let is_a_folder = destination.shown().ends_with(['/', '.']);
            if is_a_folder && host.locate(&outside).is_some_and(is_file) {
                inside = join(&inside, &kernfit_archive::split(&outside).1.into());
            }
            self.state.site().mount(&host, &outside, &inside);
        }
        Some(())
    }
}
