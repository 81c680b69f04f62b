//! Actions and workflows of other repositories, of which only the name and the inputs are seen.

use crate::{
    arguments::spelt,
    names::{has_word, is_among, mentions},
    shell::{machine::Shell, state::DONE},
    text::{Text, line},
    toolkit::vendor_named,
    trace::{GapKind, Kind, Variables, WORKSPACE, join},
};

/// Words in the names of actions, by what the action is then taken to do.
const WITHOUT_BEARING: &str = "cache ccache sccache login teardown free swap tmate pull";
const DELIVERING: &str = "upload publish release deploy pages codecov attest";
const SETTING_UP: &str = "setup install get toolkit toolchain msvc credentials miniconda";
const BUILDING: &str = "build builds builder cmake compile maturin cargo bazel wheel wheels";
/// Words in the names of inputs that hold commands, in the order in which those are likely to run.
const STAGES: [&str; 5] = ["env", "pre before", "build", "post", "test"];

fn input(with: &Variables, name: &str) -> Text {
    with.get(name).cloned().unwrap_or_default()
}

/// `name` with its inputs, but for secrets and what only steers caches.
fn described(name: &str, with: &Variables) -> Text {
    let telling = with.iter().filter(|(key, _)| !has_word(key, "token cache"));
    line([name.into()].into_iter().chain(telling.map(spelt)))
}

fn holds_commands(name: &str) -> bool {
    let last = name.rsplit(['-', '_']).next().unwrap_or(name);
    is_among(last, "run script command commands cmd")
}

/// The command that an action stands for: `start`, its inputs as options, and the one that is a folder.
fn command(start: &str, with: &Variables, folder: &str) -> Vec<Text> {
    let mut words = Text::from(start).words(" ");
    for (key, value) in with.iter().filter(|(key, _)| *key != folder) {
        let flag = format!("--{}=", key.trim_end_matches('s'));
        let values = value.words("\n").into_iter().filter(|own| !own.is("false"));
        words.extend(values.map(|value| value.after(&flag)));
    }
    let folder = with.get(folder).cloned().unwrap_or(".".into());
    words.push(folder.replace("{{defaultContext}}", "."));
    words
}

impl Shell {
    /// A step that uses an action whose own steps cannot be read.
    pub fn remote_action(&mut self, uses: &str, with: Variables, variables: &Variables) {
        let name = uses.split('@').next().unwrap_or(uses).to_lowercase();
        let short = name.split_once('/').map_or(&*name, |(_, rest)| rest);
        if let Some(words) = self.as_command(short, &with) {
            return self.step_process(variables, &words, |shell| shell.launch(&words));
        }
        let (all, artifact) = (described(&name, &with), input(&with, "name"));
        match short {
            "checkout" | "checkout-action" => self.checkout(&with),
            "download-artifact" => {
                let pattern = with.get("pattern").unwrap_or(&artifact);
                self.work.downloads.push(pattern.clone());
            }
            "upload-artifact" => {
                let is_log = has_word(artifact.shown(), "log logs report reports results");
                let kind = if is_log { Kind::Aid } else { Kind::Delivery };
                let what = line([&input(&with, "path"), &"as".into(), &artifact]);
                self.act(kind, "uploads ", &what);
                self.work.uploads.push(artifact);
            }
            _ if has_word(short, WITHOUT_BEARING) && !has_word(short, "apt pkgs request") => {}
            _ if has_word(short, DELIVERING) => self.act(Kind::Delivery, "uses ", &all),
            _ if has_word(short, SETTING_UP) => {
                let is_toolkit = short.contains("msvc") || vendor_named(short).is_some();
                let (kind, all) = match (with.is_empty(), is_toolkit) {
                    (true, false) => (Kind::Aid, all),
                    // The action's version then decides the toolkit's.
                    (true, true) => (Kind::SetUp, uses.into()),
                    (false, _) => (Kind::SetUp, all),
                };
                // These leave variables such as `CONDA_RUN`.
                self.state.has_unseen_variables |= short.contains("conda");
                self.act(kind.unless_toolchain(short), "uses ", &all);
                if !name.starts_with("actions/") {
                    self.gap(GapKind::SetUp, format!("the action {name}"));
                }
            }
            "github-script" => self.act(Kind::Check, "uses ", &all),
            _ => self.remote_call(uses, with, variables, has_word(short, BUILDING)),
        }
    }

    /// The command that one of the well-known actions runs.
    fn as_command(&mut self, name: &str, with: &Variables) -> Option<Vec<Text>> {
        Some(match name {
            "cibuildwheel" => command(name, with, "package-dir"),
            "build-push-action" => {
                // Without a context it builds the repository, even with no checkout.
                if !with.contains_key("context") {
                    self.check_out(&".".into(), true);
                }
                command("docker build", with, "context")
            }
            "docker-run-action" => {
                let mut words = self.fields_of(&with.get("options")?.after("docker run "));
                words.extend([input(with, "image"), "sh".into(), "-c".into()]);
                [words, vec![input(with, "run")]].concat()
            }
            _ => return None,
        })
    }

    /// Shows the repository, or another, at a path in the workspace.
    fn check_out(&mut self, path: &Text, is_own: bool) {
        let mount = (join(WORKSPACE, path), is_own.then(String::new));
        self.state.site().mounts.push(mount);
    }

    fn checkout(&mut self, with: &Variables) {
        let [repository, reference] = ["repository", "ref"].map(|name| input(with, name));
        let is_or_names = |text: &Text, own| text.shown().is_empty() || mentions(text.shown(), own);
        let is_named = self.repository.is_called(repository.shown());
        let is_own = is_named || is_or_names(&repository, "github.");
        // In a clone under another name, what is checked out at the root is most likely this repository.
        self.check_out(&input(with, "path"), is_own || !with.contains_key("path"));
        let this_commit = "github.sha github.ref pull_request.head head_ref";
        if !is_own || !is_or_names(&reference, this_commit) {
            let what = line([&repository, &reference]);
            self.act(Kind::Change, "checks out ", &what);
        }
        if !matches!(input(with, "submodules").shown(), "" | "false") {
            self.act(Kind::Aid, "checks out ", &"submodules".into());
        }
    }

    /// A job that calls a workflow of another repository, which is taken to check this one out.
    pub fn remote_workflow(&mut self, uses: &str, with: Variables) {
        self.depends_on(with.values(), (uses, &with));
        self.check_out(&".".into(), true);
        self.state.has_unseen_variables = true;
        // PyTorch's shared workflows name the toolkit in two inputs.
        let toolkit = ["gpu-arch-type", "gpu-arch-version"].map(|name| with.get(name));
        if let [Some(vendor), Some(version)] = toolkit {
            self.act(Kind::SetUp, "asks for ", &line([vendor, version]));
        }
        let (_, file) = kernfit_archive::split(uses.split('@').next().unwrap_or(uses));
        let builds = match with.keys().any(|name| holds_commands(name)) {
            true => has_word(file, BUILDING),
            false if has_word(file, "matrix doc docs documentation") => false,
            false => has_word(file, BUILDING) || has_word(file, "test tests"),
        };
        self.remote_call(uses, with, &Variables::new(), builds);
    }

    fn remote_call(&mut self, uses: &str, mut with: Variables, env: &Variables, builds: bool) {
        let (name, version) = uses.split_once('@').unwrap_or((uses, ""));
        let what = format!("{name}, whose steps are not in this repository's YAML");
        self.gap(GapKind::MayBuild, what);
        let stage = |name: &str| STAGES.iter().position(|words| has_word(name, words));
        let mut commands = Vec::from_iter(with.clone());
        commands.retain(|(name, _)| holds_commands(name));
        commands.sort_by_key(|(name, _)| stage(name).unwrap_or(2));
        let preparing = commands.partition_point(|(name, _)| stage(name) == Some(0));
        let is_script = |name: &str| holds_commands(name) && name.ends_with("script");
        // A command need not be shell: `test` may be meant for cargo. So it is compared as text too.
        with.retain(|name, _| !has_word(name, "timeout") && !is_script(name));
        self.step_process(env, (uses, commands.clone(), with.clone()), |shell| {
            shell.follow_inputs(&commands[..preparing]);
            if builds {
                with.insert("version".to_owned(), version.into());
                shell.opaque(name, &".".into(), with);
            } else {
                shell.act(Kind::Check, "uses ", &described(uses, &with));
            }
            shell.follow_inputs(&commands[preparing..]);
            DONE
        });
    }

    /// Follows inputs that are a script's path or shell text.
    fn follow_inputs(&mut self, inputs: &[(String, Text)]) {
        for (_, commands) in inputs {
            let path = commands.known().unwrap_or("");
            match path.ends_with("sh") && !path.contains([' ', '\n']) {
                true => self.source(&[path.into()]),
                false => self.evaluate(commands),
            };
        }
    }
}
