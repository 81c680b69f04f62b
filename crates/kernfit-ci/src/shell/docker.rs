//! `docker run` and `docker exec`: the same commands at another site.

use super::{
    machine::Shell,
    state::{Flow, State},
};
use crate::{
    arguments::{Arguments, is_option, spelt},
    text::{Text, line},
    trace::{Kind, Variables, join},
};

const VALUED: &str = "-v --volume -e --env -w --workdir --name --entrypoint --gpus --shm-size -u --user --network --net --ipc \
    --device --group-add --cap-add --security-opt --ulimit --runtime --pid -p --hostname --label --memory --cpus --pull";
const DETACHING: &str = "-d -dt -td -dit -itd --detach";
const SWITCHES: &str = "--rm -i -t -it -ti --tty --interactive --init --privileged";

impl Shell {
    /// `None` for a subcommand that starts and builds nothing.
    pub fn docker(&mut self, words: &[Text]) -> Option<Flow> {
        let is_grouped = words.first()?.is("buildx image container");
        match &words[usize::from(is_grouped)..] {
            [verb, rest @ ..] if verb.is("build") => self.docker_build(rest),
            [verb, rest @ ..] if verb.is("run create exec") => self.enter(rest, !verb.is("exec")),
            _ => None,
        }
    }

    /// The container or built image of this name, or else a new container of a stranger's image.
    pub fn container(&self, name: &Text) -> State {
        let known = self.containers.get(name.shown()).cloned();
        known.unwrap_or_else(|| State::of_image(name))
    }

    /// The variables that options such as `-e` pass in, by their values or by their names alone.
    pub fn passed(&self, given: &Arguments, options: &str) -> Variables {
        let passed = |word: &Text| match word.setting() {
            Some((name, value)) => Some((name.to_owned(), value)),
            None => Some((word.to_string(), self.state.get(word.shown()).pop()?)),
        };
        given.values(options).filter_map(passed).collect()
    }

    fn enter(&mut self, mut words: &[Text], is_new: bool) -> Option<Flow> {
        let valued = format!("{VALUED} --platform --env-file --mount");
        let mut given = Arguments::default();
        let (subject, command) = loop {
            let (first, rest) = given.take_options(words, &valued).split_first()?;
            // A hole with options after it stands for more options.
            if !first.is_opaque() || !rest.first().is_some_and(is_option) {
                break (first, rest);
            }
            given.options.push((first.to_string(), first.clone()));
            words = rest;
        };
        let inside = self.configured(self.container(subject), &given);
        for option in &given.others(&format!("{VALUED} {DETACHING} {SWITCHES}")) {
            self.act(Kind::Change, "starts a container with ", &spelt(option));
        }
        let is_detached = is_new && given.has(DETACHING);
        if is_detached || command.is_empty() {
            let id = Text::unknown(format!("container {}", self.containers.len()));
            self.write(&id);
            for name in given.values("--name").chain([&id]) {
                self.containers.insert(name.to_string(), inside.clone());
            }
        }
        let command = Vec::from_iter(given.values("--entrypoint").chain(command).cloned());
        if command.is_empty() {
            let variables = inside.environment();
            let start = line(variables.iter().map(spelt).chain([subject.clone()]));
            let start = start.and(inside.site.devices.shown());
            self.act(Kind::Check, "runs the container image ", &start);
        }
        let (output, flow) = self.capture(|shell| {
            shell.state = inside;
            shell.launch(&command)
        });
        self.write(&if is_detached { "".into() } else { output });
        Some(flow)
    }

    fn configured(&mut self, mut inside: State, given: &Arguments) -> State {
        for volume in given.values("-v --volume") {
            if let [source, target, ..] = &volume.split(":")[..] {
                let (source, target) = (self.absolute(source), join("/", target));
                inside.site().mount(&self.state.site, &source, &target);
            }
        }
        for (name, value) in self.passed(given, "-e --env") {
            self.see_variable(&name, &value);
            inside.export(&name, value);
        }
        for name in ["--gpus", "--device", "--runtime"] {
            let options = given
                .values(name)
                .map(|own| own.after(&format!(" {name} ")));
            inside.site().devices.push(&Text::join(options, ""));
        }
        if let Some(folder) = given.value("-w --workdir") {
            inside.folder = join("/", folder);
        }
        inside
    }
}
