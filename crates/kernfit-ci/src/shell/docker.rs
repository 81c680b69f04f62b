//! `docker run` and `docker exec`: the same commands at another site.

use std::rc::Rc;

use super::state::{DONE, Flow, Shell, State};
use crate::{
    arguments::{Arguments, spelt},
    text::Text,
    trace::{Kind, Site, join},
};

const FOLLOWED: &str = "-v --volume --mount -e --env -w --workdir --name --entrypoint";
const VALUED: &str = "--gpus --shm-size -u --user --network --net --ipc --device --group-add --cap-add --security-opt --ulimit \
    --runtime --pid -p --hostname --label --memory --cpus --pull";
const SWITCHES: &str =
    "--rm -i -t -d -it -ti -dt -td -dit -itd --tty --interactive --detach --init --privileged";

impl State {
    /// A new container of `image`, with none of the runner's variables or files.
    pub fn of_image(image: &Text) -> Self {
        let site = Rc::new(Site {
            image: Some(image.clone()),
            mounts: Vec::new(),
        });
        Self {
            site,
            folder: "/".to_owned(),
            ..Self::default()
        }
    }
}

impl Shell<'_> {
    /// `None` for a subcommand that starts and builds nothing.
    pub fn docker(&mut self, words: &[Text]) -> Option<Flow> {
        let (verb, rest) = words.split_first()?;
        match verb.shown() {
            "buildx" | "image" | "container" => {
                self.docker(rest.get(..).filter(|rest| rest.first() != Some(verb))?)
            }
            "build" => self.docker_build(rest),
            "run" | "create" | "exec" => self.enter(rest, verb.shown() != "exec"),
            _ => None,
        }
    }

    fn enter(&mut self, mut words: &[Text], is_new: bool) -> Option<Flow> {
        let valued = format!("{FOLLOWED} {VALUED} --platform --env-file");
        let mut arguments = Arguments::default();
        let (subject, command) = loop {
            let (some, rest) = Arguments::leading(words, &valued);
            arguments.options.extend(some.options);
            match rest {
                // A hole with options after it stands for more options.
                [hole, next, ..] if hole.is_opaque() && next.start().starts_with('-') => {
                    arguments.options.push((hole.to_string(), hole.clone()))
                }
                _ => break rest.split_first()?,
            }
            words = &rest[1..];
        };
        let mut inside = self
            .containers
            .get(subject.shown())
            .cloned()
            .unwrap_or_else(|| State::of_image(subject));
        self.configure(&mut inside, &arguments);
        for (name, value) in arguments.others(&format!("{FOLLOWED} {VALUED} {SWITCHES}")) {
            self.act(
                Kind::Change,
                spelt(&name, &value).within("starts a container with ", ""),
            );
        }
        let is_detached = is_new && arguments.has("-d -dt -td -dit -itd --detach");
        if is_detached || command.is_empty() {
            let id = Text::unknown(&format!("container {}", self.containers.len()));
            self.write(&id);
            for name in arguments.values("--name").chain([&id]) {
                self.containers.insert(name.to_string(), inside.clone());
            }
        }
        let command: Vec<_> = arguments
            .values("--entrypoint")
            .chain(command)
            .cloned()
            .collect();
        if command.is_empty() {
            self.act(Kind::Check, subject.within("runs the image ", ""));
            return Some(DONE);
        }
        let process = |shell: &mut Self| {
            shell.subshell(|shell| {
                shell.state = inside;
                shell.launch(&command)
            })
        };
        Some(if is_detached {
            self.capture(process).1
        } else {
            process(self)
        })
    }

    fn configure(&mut self, inside: &mut State, arguments: &Arguments) {
        let field = |mount: &Text, names: [&str; 2]| {
            let fields = mount.split(",");
            fields
                .iter()
                .find_map(|field| names.iter().find_map(|name| field.strip_prefix(name)))
        };
        let mounts = arguments.values("--mount").filter_map(|mount| {
            Some(vec![
                field(mount, ["source=", "src="])?,
                field(mount, ["target=", "dst="])?,
            ])
        });
        for volume in arguments
            .values("-v --volume")
            .map(|volume| volume.split(":"))
            .chain(mounts)
        {
            if let [outside, target, ..] = volume.as_slice() {
                let outside = join(&self.state.folder, outside);
                Rc::make_mut(&mut inside.site).mount(
                    &self.state.site,
                    &outside,
                    &join("/", target),
                );
            }
        }
        for variable in arguments.values("-e --env") {
            let passed = || Some((variable.shown(), self.state.get(variable.shown()).pop()?));
            if let Some((name, value)) = variable.setting().or_else(passed) {
                self.see_variable(name, &value);
                inside.export(name, value);
            }
        }
        if let Some(folder) = arguments.value("-w --workdir") {
            inside.folder = join("/", folder);
        }
    }
}
