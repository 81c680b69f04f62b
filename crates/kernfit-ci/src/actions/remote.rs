//! Actions and workflows of other repositories, of which only the name and the inputs are seen.

use super::runner::Runner;
use crate::{
    arguments::{has_word, is_among, spelt},
    shell::state::{DONE, Shell},
    text::Text,
    trace::{Event, GapKind, Kind, Variables},
};

/// Words in the names of actions, by what the action is then taken to do.
const WITHOUT_BEARING: &str = "cache ccache sccache login teardown free swap tmate pull";
const DELIVERING: &str = "upload publish release deploy pages codecov attest";
const SETTING_UP: &str = "setup install toolkit toolchain msvc credentials miniconda";
const BUILDING: &str = "build builds builder cmake compile maturin cargo bazel wheel wheels";

/// `uses` with its inputs, but for secrets and what only steers caches.
fn described(uses: &str, with: &Variables) -> Text {
    let inputs = with
        .iter()
        .filter(|(name, _)| !has_word(name, "token cache"))
        .map(|(name, value)| spelt(name, value));
    Text::join(
        &[format!("uses {uses}").into()]
            .into_iter()
            .chain(inputs)
            .collect::<Vec<_>>(),
        " ",
    )
}

/// Takes out the inputs that hold commands, in the order in which they are likely to run.
fn take_commands(with: &mut Variables) -> Vec<(String, Text)> {
    let holds_commands = |name: &String, _: &mut Text| {
        name.rsplit(['-', '_'])
            .next()
            .is_some_and(|last| is_among(last, "run script command commands cmd"))
    };
    let mut commands: Vec<_> = with.extract_if(.., holds_commands).collect();
    let stages = ["env", "pre before", "build", "post", "test"];
    commands.sort_by_key(|(name, _)| {
        stages
            .iter()
            .position(|words| has_word(name, words))
            .unwrap_or(2)
    });
    commands
}

/// Follows an input that is a script's path or shell text.
fn follow(shell: &mut Shell, commands: &Text) {
    match commands
        .known()
        .filter(|text| text.ends_with("sh") && !text.contains([' ', '\n']))
    {
        Some(_) => shell.source(std::slice::from_ref(commands)),
        None => shell.evaluate(commands),
    };
}

impl Runner<'_> {
    /// A step that uses an action whose own steps cannot be read.
    pub fn remote_action(&mut self, uses: &str, mut with: Variables, variables: &Variables) {
        let name = uses.split('@').next().unwrap_or(uses).to_lowercase();
        let (short, all) = (
            name.split_once('/').map_or(&*name, |(_, rest)| rest),
            described(&name, &with),
        );
        let input = |key: &str| with.get(key).cloned().unwrap_or_default();
        if let Some(words) = self.as_command(short, &with) {
            return self.process(variables, &words, |shell| shell.launch(&words));
        }
        match short {
            "checkout" | "checkout-action" => self.checkout(&with),
            "download-artifact" => self.shell.emit(Event::Download(Text::join(
                &[input("name"), input("pattern")],
                "",
            ))),
            "upload-artifact" => {
                let is_log = has_word(input("name").shown(), "log logs report reports results");
                self.shell.act(
                    if is_log { Kind::Aid } else { Kind::Delivery },
                    input("name").within("uploads the artifact ", ""),
                );
                self.shell.emit(Event::Upload(input("name")));
            }
            _ if has_word(short, WITHOUT_BEARING) && !has_word(short, "apt pkgs request") => {}
            _ if has_word(short, DELIVERING) => self.shell.act(Kind::Delivery, all),
            _ if has_word(short, SETTING_UP) => {
                let kind = if with.is_empty() && !short.contains("msvc") {
                    Kind::Aid
                } else {
                    Kind::Package
                };
                // These leave variables such as `CONDA_RUN`.
                self.shell.state.has_unseen_variables |= short.contains("conda");
                self.shell.act(kind.unless_toolchain(short), all);
                if !name.starts_with("actions/") {
                    self.shell
                        .gap(GapKind::SetUp, &format!("the action {name}"));
                }
            }
            "github-script" => self.shell.act(Kind::Check, all),
            _ => {
                let commands = take_commands(&mut with);
                self.call(uses, with, &commands, variables, has_word(short, BUILDING));
            }
        }
    }

    /// The command that one of the well-known actions runs.
    fn as_command(&mut self, name: &str, with: &Variables) -> Option<Vec<Text>> {
        let flags = |keys: &str| {
            let given = with.iter().filter(|(key, _)| is_among(key, keys));
            let lines = given.flat_map(|(key, value)| {
                value.split("\n").into_iter().map(move |line| (key, line))
            });
            let lines = lines
                .filter(|(_, line)| !is_among(line.shown(), "false") && !line.shown().is_empty());
            lines
                .map(|(key, line)| line.within(&format!("--{}=", key.trim_end_matches('s')), ""))
                .collect::<Vec<_>>()
        };
        let folder = |key: &str| {
            vec![with.get(key).map_or(".".into(), |path| {
                path.map(|text| text.replace("{{defaultContext}}", "."))
            })]
        };
        let parts = match name {
            "cibuildwheel" => [
                vec!["cibuildwheel".into()],
                flags("config-file only"),
                folder("package-dir"),
            ],
            "build-push-action" => {
                // Without a context it builds the repository, even with no checkout.
                if !with.contains_key("context") {
                    self.check_out(&".".into(), true);
                }
                [
                    vec!["docker".into(), "build".into()],
                    flags("file build-args target tags platforms push"),
                    folder("context"),
                ]
            }
            "docker-run-action" => [
                vec!["docker".into(), "run".into()],
                self.shell.fields_of(with.get("options")?),
                vec![
                    with.get("image")?.clone(),
                    "sh".into(),
                    "-c".into(),
                    with.get("run")?.clone(),
                ],
            ],
            _ => return None,
        };
        Some(parts.concat())
    }

    fn checkout(&mut self, with: &Variables) {
        let input = |key: &str| with.get(key).cloned().unwrap_or_default();
        let (repository, reference) = (input("repository"), input("ref"));
        let is_named = self.shell.repository.is_called(repository.shown());
        let is_own =
            is_named || repository.shown().is_empty() || repository.shown().contains("github.");
        // In a clone under another name, what is checked out at the root is most likely this repository.
        self.check_out(&input("path"), is_own || !with.contains_key("path"));
        let is_this_commit = reference.shown().is_empty()
            || ["github.sha", "github.ref", "pull_request.head", "head_ref"]
                .iter()
                .any(|name| reference.shown().contains(name));
        if !is_this_commit || !is_own {
            self.shell.act(
                Kind::Change,
                Text::join([&repository, &reference], " ").within("checks out ", ""),
            );
        }
        if !matches!(input("submodules").shown(), "" | "false") {
            self.shell.act(Kind::Aid, "checks out submodules".into());
        }
    }

    /// A job that calls a workflow of another repository, which is taken to check this one out.
    pub fn remote_workflow(&mut self, uses: &str, mut with: Variables) {
        self.depends_on(with.values(), (uses, Vec::from_iter(with.keys())));
        self.check_out(&".".into(), true);
        self.shell.state.has_unseen_variables = true;
        let file = kernfit_archive::split(uses.split('@').next().unwrap_or(uses)).1;
        let commands = take_commands(&mut with);
        // PyTorch's shared workflows name the toolkit in two inputs.
        if let Some((vendor, version)) = with.get("gpu-arch-type").zip(with.get("gpu-arch-version"))
        {
            self.shell.act(
                Kind::Package,
                Text::join([vendor, version], " ").within("asks for ", ""),
            );
        }
        let builds = commands.is_empty()
            && !has_word(file, "matrix doc docs documentation")
            && has_word(file, &format!("{BUILDING} test tests"));
        self.call(
            uses,
            with,
            &commands,
            &Variables::new(),
            builds || has_word(file, BUILDING) && !commands.is_empty(),
        );
    }

    fn call(
        &mut self,
        uses: &str,
        mut with: Variables,
        commands: &[(String, Text)],
        variables: &Variables,
        builds: bool,
    ) {
        let (name, version) = uses.split_once('@').unwrap_or((uses, ""));
        self.shell.gap(
            GapKind::MayBuild,
            &format!("{name}, whose steps are not in this repository's YAML"),
        );
        with.retain(|name, _| !has_word(name, "timeout"));
        self.process(variables, (with.clone(), commands), |shell| {
            let (preparing, rest) =
                commands.split_at(commands.partition_point(|(name, _)| has_word(name, "env")));
            preparing
                .iter()
                .for_each(|(_, commands)| follow(shell, commands));
            if builds {
                with.insert("version".to_owned(), version.into());
                let command = shell.command(&[name.into()]);
                shell.emit(Event::Call(command, with));
            } else {
                shell.act(Kind::Check, described(uses, &with));
            }
            rest.iter()
                .for_each(|(_, commands)| follow(shell, commands));
            DONE
        });
    }
}
