//! `docker build`: the stages of a Dockerfile that its target needs, with the build's arguments.

use std::{collections::BTreeMap, mem::replace, rc::Rc};

use kernfit_report::Place;

use super::state::{DONE, Flow, Shell, State};
use crate::{
    arguments::Arguments,
    text::Text,
    trace::{Event, GapKind, Kind, Site, Variables, join},
};

const WITHOUT_BEARING: &str =
    "-t --tag --cache-from --cache-to --progress --label --network --builder --secret";

/// A keyword in upper case, what follows it, and its line from 0.
type Instruction = (String, Text, usize);

struct Image<'a> {
    /// Each starts with its `FROM`.
    stages: Vec<&'a [Instruction]>,
    /// The base and the name of each stage.
    headers: Vec<(Text, String)>,
    built: BTreeMap<usize, State>,
    /// What `--build-arg` and the first `ARG` lines give.
    arguments: Variables,
    host: Rc<Site>,
    context: String,
}

fn instructions(text: &str) -> Vec<Instruction> {
    let mut lines = text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with('#'));
    let mut found = Vec::new();
    while let Some((row, first)) = lines.next() {
        let mut line = first.trim().to_owned();
        while let Some((_, next)) = line.ends_with('\\').then(|| lines.next()).flatten() {
            line.pop();
            line += next.trim_end();
        }
        if let Some((start, marker)) = line
            .clone()
            .split_once("<<")
            .filter(|(_, marker)| !marker.starts_with('<'))
        {
            let end = marker
                .split_whitespace()
                .next()
                .unwrap_or("")
                .trim_matches(['-', '\'', '"']);
            let body: Vec<_> = lines
                .by_ref()
                .map(|(_, line)| line)
                .take_while(|line| line.trim() != end)
                .collect();
            // A bare here-document is the script itself.
            let reader = if start.trim().eq_ignore_ascii_case("run") {
                "sh"
            } else {
                ""
            };
            line = format!("{start}{reader} <<{marker}\n{}\n{end}", body.join("\n"));
        }
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
        found.push((keyword.to_uppercase(), rest.trim().into(), row));
    }
    found
}

impl Shell<'_> {
    /// The words after `docker build`.
    pub fn docker_build(&mut self, words: &[Text]) -> Option<Flow> {
        let line = Arguments::parse(
            words,
            &format!("{WITHOUT_BEARING} -f --file --build-arg --target --platform -o --output"),
        );
        let context = line.operands.last()?;
        let file = line
            .value("-f --file")
            .cloned()
            .unwrap_or_else(|| context.within("", "/Dockerfile"));
        let mut command = self.command(&["docker build".into(), context.clone()]);
        let passed = |word: &Text| match word.setting() {
            Some((name, value)) => Some((name.to_owned(), value)),
            None => Some((word.to_string(), self.state.get(word.shown()).pop()?)),
        };
        let arguments: Variables = line.values("--build-arg").filter_map(passed).collect();
        let mut settings = arguments.clone();
        settings.extend(line.others(&format!(
            "{WITHOUT_BEARING} -f --file --build-arg --push --load --pull"
        )));
        settings.insert("Dockerfile".to_owned(), command.name_of(&file).into());
        command.variables.clear();
        self.emit(Event::Call(command, settings));
        if line.has("--push") {
            self.act(
                Kind::Delivery,
                Text::join(line.values("-t --tag"), " ").within("pushes the image ", ""),
            );
        }
        let Some((path, text)) = self
            .locate(&file)
            .and_then(|path| Some((path.clone(), self.repository.text(&path).ok()?)))
        else {
            self.gap(
                GapKind::MayBuild,
                &format!("{file}, a Dockerfile that is not in the repository"),
            );
            return Some(DONE);
        };
        self.fuel_spent += text.len() as u64 / 16;
        let all = instructions(&text);
        let (preamble, staged) =
            all.split_at(all.iter().position(|(keyword, ..)| keyword == "FROM")?);
        let mut image = Image {
            stages: staged
                .chunk_by(|_, (keyword, ..)| keyword != "FROM")
                .take(100)
                .collect(),
            headers: Vec::new(),
            built: BTreeMap::new(),
            arguments,
            host: self.state.site.clone(),
            context: join(&self.state.folder, context),
        };
        let outer = (
            replace(
                &mut self.now.origin,
                Place {
                    file: path.into(),
                    line: 1,
                },
            ),
            self.now.row,
            std::mem::take(&mut self.state),
        );
        self.read_headers(&mut image, preamble);
        let target = line
            .value("--target")
            .and_then(|name| image.stage_named(name, usize::MAX));
        let last = image.stages.len() - 1;
        let built = self.stage(&mut image, target.unwrap_or(last));
        self.containers.extend(
            line.values("-t --tag")
                .map(|tag| (tag.to_string(), built.clone())),
        );
        (self.now.origin, self.now.row, self.state) = outer;
        Some(DONE)
    }

    fn read_headers(&mut self, image: &mut Image, preamble: &[Instruction]) {
        preamble
            .iter()
            .for_each(|instruction| self.instruction(image, 0, instruction));
        image.arguments.extend(self.state.environment());
        for stage in &image.stages {
            let operands = Arguments::parse(&self.fields_of(&stage[0].1), "").operands;
            let name = operands.get(2).map(|name| name.shown().to_lowercase());
            image.headers.push((
                operands.first().cloned().unwrap_or_default(),
                name.unwrap_or_default(),
            ));
        }
    }

    /// Follows a stage once, and returns the container that it leaves.
    fn stage(&mut self, image: &mut Image, index: usize) -> State {
        if !image.built.contains_key(&index) {
            let base = image.headers[index].0.clone();
            let start = match image.stage_named(&base, index) {
                Some(earlier) => self.stage(image, earlier),
                None => self
                    .containers
                    .get(base.shown())
                    .cloned()
                    .unwrap_or_else(|| State::of_image(&base)),
            };
            let outer = replace(&mut self.state, start);
            for instruction in &image.stages[index][1..] {
                self.instruction(image, index, instruction);
            }
            image.built.insert(index, replace(&mut self.state, outer));
        }
        image.built[&index].clone()
    }

    fn instruction(&mut self, image: &mut Image, stage: usize, (keyword, rest, row): &Instruction) {
        self.now.row = *row;
        if keyword == "RUN" {
            let mut script = rest.shown();
            while let Some((flag, after)) =
                script.split_once(' ').filter(|_| script.starts_with("--"))
            {
                let target = flag
                    .split(',')
                    .find_map(|field| field.strip_prefix("target="));
                if let Some(target) = target.filter(|_| {
                    flag.contains("type=bind")
                        && !flag.contains("from=")
                        && !flag.contains("source=")
                }) {
                    let target = join(&self.state.folder, &target.into());
                    Rc::make_mut(&mut self.state.site).mount(&image.host, &image.context, &target);
                }
                script = after.trim_start();
            }
            self.subshell(|shell| shell.evaluate(&script.into()));
            return;
        }
        let words = self.fields_of(rest);
        match (keyword.as_str(), words.as_slice()) {
            ("WORKDIR", [folder]) => self.state.folder = join(&self.state.folder, folder),
            ("ENV", [name, value @ ..]) if name.setting().is_none() => {
                self.state.export(name.shown(), Text::join(value, " "))
            }
            ("ENV" | "ARG", _) => {
                for word in &words {
                    let (name, default) = word
                        .setting()
                        .map_or((word.shown(), None), |(name, value)| (name, Some(value)));
                    if let Some(value) = image
                        .arguments
                        .get(name)
                        .filter(|_| keyword == "ARG")
                        .cloned()
                        .or(default)
                    {
                        self.see_variable(name, &value);
                        self.state.export(name, value);
                    }
                }
            }
            ("COPY" | "ADD", _) => self.copy(image, stage, &Arguments::parse(&words, "")),
            _ => {}
        }
    }

    fn copy(&mut self, image: &mut Image, stage: usize, line: &Arguments) {
        let Some((destination, sources)) = line.operands.split_last() else {
            return;
        };
        let (host, folder) = match line
            .value("--from")
            .map(|name| image.stage_named(name, stage))
        {
            Some(Some(earlier)) => (self.stage(image, earlier).site, "/".to_owned()),
            Some(None) => return,
            None => (image.host.clone(), image.context.clone()),
        };
        for source in sources {
            let (outside, mut inside) = (
                join("/", &source.within(&format!("{folder}/"), "")),
                join(&self.state.folder, destination),
            );
            let is_file = host
                .locate(&outside)
                .is_some_and(|path| !self.repository.has_folder(&path));
            if is_file && destination.shown().ends_with(['/', '.']) {
                inside = join(&inside, &kernfit_archive::split(&outside).1.into());
            }
            Rc::make_mut(&mut self.state.site).mount(&host, &outside, &inside);
        }
    }
}

impl Image<'_> {
    fn stage_named(&self, name: &Text, before: usize) -> Option<usize> {
        self.headers
            .iter()
            .take(before)
            .position(|(_, own)| !own.is_empty() && own.eq_ignore_ascii_case(name.shown()))
    }
}
