//! Starting programs: scripts and shells are followed, wrappers are taken off, and the rest is recorded.

use std::{mem::replace, rc::Rc, sync::Arc};

use kernfit_report::Place;

use super::{
    flow::MAX_DEPTH,
    state::{DONE, Flow, Shell, Status},
    syntax::{Cursor, Statement},
    windows::{Language, as_shell},
};
use crate::{
    arguments::{Arguments, has_word, is_among, program_name},
    text::Text,
    trace::{Event, GapKind, Kind, join},
};

/// They are asked for their answer, which depends on the machine.
const PROBES: &str = "grep egrep diff cmp type hash which where command nvidia-smi rocminfo rocm-smi sycl-ls lspci pgrep id jq dpkg-query getent";
/// Programs that run their operands: the words that call one, its options with values, and its own operands.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("sudo", "-u -g", 0),
    ("env", "-u", 0),
    ("timeout", "-s -k --signal", 1),
    ("time", "-f -o", 0),
    ("nice", "-n", 0),
    ("exec", "", 0),
    ("command", "", 0),
    ("call", "", 0),
    ("xvfb-run", "-s", 0),
    ("conda run", "-n -p --name --prefix", 0),
    ("micromamba run", "-n -p --name --prefix", 0),
    ("pipx run", "--spec", 0),
    ("uvx", "--from", 0),
];

impl Shell<'_> {
    /// Follows shell text in this process.
    pub fn evaluate(&mut self, text: &Text) -> Flow {
        self.fuel_spent += text.shown().len() as u64 / 16;
        self.run_at(&Cursor::new(text, 0, 0).script(), self.place())
    }

    /// Starts a program.
    pub fn launch(&mut self, words: &[Text]) -> Flow {
        let Some(first) = words.first() else {
            return DONE;
        };
        if let Some(output) = self.filter(words) {
            self.write(&output);
            return DONE;
        }
        // Wrappers start wrappers, without a statement in between.
        if self.now.depth > MAX_DEPTH {
            return self.not_understood(words);
        }
        self.now.depth += 1;
        let followed = match program_name(first).as_str() {
            "bash" | "sh" | "zsh" => self.new_shell(&words[1..]),
            "docker" | "podman" => self.docker(&words[1..]),
            "cibuildwheel" => self.cibuildwheel(&words[1..]),
            name if name.starts_with("python")
                && words.len() > 2
                && words[2].shown() == "cibuildwheel" =>
            {
                self.cibuildwheel(&words[3..])
            }
            _ => self.wrapped(words).or_else(|| {
                first
                    .shown()
                    .contains(['/', '.'])
                    .then(|| self.script_process(words, None))?
            }),
        };
        self.now.depth -= 1;
        followed.unwrap_or_else(|| self.record(words))
    }

    fn record(&mut self, words: &[Text]) -> Flow {
        let mut command = self.command(words);
        let name = program_name(&words[0]);
        // A program may be handed its code, or the list of what to act on.
        if name.starts_with("python") || is_among(&name, "xargs patch bash sh") {
            command.words.extend(self.now.input.clone());
        }
        self.write(&Text::unknown(&format!("$({})", Text::join(words, " "))).within("", "\n"));
        self.emit(Event::Run(command));
        let is_question = is_among(&name, PROBES)
            || words.get(1).is_some_and(|flag| flag.shown() == "-c") && self.now.may_fail;
        Flow::Next(if is_question {
            Status::Undecided
        } else {
            Status::Presumed
        })
    }

    fn wrapped(&mut self, words: &[Text]) -> Option<Flow> {
        let name = program_name(&words[0]);
        let with_verb = format!("{name} {}", words.get(1)?);
        // A variable that set-up has left, as in `$CONDA_RUN pip install .`.
        let is_prefix = words[0].is_opaque()
            && words[0].is_same_in_every_job()
            && !words[0].shown().contains('/')
            && !words[1].start().starts_with('-');
        let known = WRAPPERS
            .into_iter()
            .find(|(wrapper, ..)| *wrapper == name || *wrapper == with_verb);
        let (wrapper, valued, operands) = known.or(is_prefix.then_some(("", "", 0)))?;
        let (arguments, rest) = Arguments::leading(&words[wrapper.split(' ').count()..], valued);
        let mut rest = rest
            .get(operands..)
            .filter(|_| !arguments.has("-v -V") || wrapper != "command")?;
        Some(self.subshell(|shell| {
            // These change what the program is given, in ways that are not worked out.
            if is_among(wrapper, "sudo env") && (wrapper == "sudo" || !arguments.options.is_empty())
                || is_prefix
            {
                shell.state.export(
                    "run through",
                    Text::join(&words[..words.len() - rest.len()], " "),
                );
            }
            while let Some((name, value)) = rest.first().and_then(Text::setting) {
                shell.see_variable(name, &value);
                shell.state.export(name, value);
                rest = &rest[1..];
            }
            shell.launch(rest)
        }))
    }

    fn new_shell(&mut self, words: &[Text]) -> Option<Flow> {
        let is_flag = |word: &&Text| word.start().starts_with('-') || word.shown() == "pipefail";
        let flags: Vec<_> = words.iter().take_while(is_flag).map(Text::shown).collect();
        let has = |letter| {
            flags.iter().any(|flag| {
                !flag.starts_with("--") && flag.starts_with('-') && flag.contains(letter)
            })
        };
        let (text, arguments) = match &words[flags.len()..] {
            [text, rest @ ..] if has('c') => (text.clone(), rest.get(1..).unwrap_or(&[])),
            rest if rest.is_empty() || has('s') => (self.now.input.take()?, rest),
            script => return self.script_process(script, Some(&flags)),
        };
        (!text.is_opaque()).then(|| self.process(&flags, arguments, |shell| shell.evaluate(&text)))
    }

    fn process(
        &mut self,
        flags: &[&str],
        arguments: &[Text],
        body: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.subshell(|shell| {
            shell.state = shell.state.child();
            shell.state.arguments = arguments.to_vec();
            if shell.set(flags).is_none() {
                return shell.not_understood(&["bash".into(), flags.join(" ").into()]);
            }
            let calls = replace(&mut shell.now.calls, 0);
            let flow = body(shell);
            shell.now.calls = calls;
            flow
        })
    }

    /// A script that the job wrote or the repository has. `is_shell` says that a shell is to read it.
    fn script(&mut self, path: &Text, is_shell: bool) -> Option<(Arc<Statement>, Place)> {
        if let Some(text) = self.files.get(&join(&self.state.folder, path)) {
            self.fuel_spent += text.shown().len() as u64 / 16;
            return (!text.is_opaque())
                .then(|| (Cursor::new(text, 0, 0).script().into(), self.place()));
        }
        let file = self.locate(path)?;
        let text = self.repository.text(&file).ok()?;
        let first_line = text.lines().next().unwrap_or("");
        let language = match file.rsplit('.').next()? {
            "ps1" => Some(Language::PowerShell),
            "bat" | "cmd" => Some(Language::Cmd),
            "sh" | "bash" => None,
            _ => (is_shell || first_line.starts_with("#!") && has_word(first_line, "sh bash"))
                .then_some(None)?,
        };
        let script = self.scripts.get(&file, || {
            let text = Text::from(&*text);
            Cursor::new(
                &language.map_or_else(|| text.clone(), |language| as_shell(&text, language)),
                0,
                0,
            )
            .script()
            .into()
        });
        Some((
            script,
            Place {
                file: file.into(),
                line: 1,
            },
        ))
    }

    fn script_process(&mut self, words: &[Text], flags: Option<&[&str]>) -> Option<Flow> {
        let (script, origin) = self.script(&words[0], flags.is_some())?;
        Some(self.process(flags.unwrap_or(&[]), &words[1..], |shell| {
            shell.state.script = words[0].clone();
            shell.run_at(&script, origin)
        }))
    }

    /// `source FILE ARGUMENTS`.
    pub fn source(&mut self, words: &[Text]) -> Flow {
        let Some((script, origin)) = self.script(&words[0], true) else {
            let line = Text::join(words, " ");
            self.gap(
                GapKind::SetUp,
                &format!(
                    "the sourced script {}, which is not in the repository",
                    words[0]
                ),
            );
            self.act(
                Kind::Aid.unless_toolchain(line.shown()),
                line.within("sources ", ""),
            );
            return Flow::Next(Status::Presumed);
        };
        // Libraries of functions source each other over and over.
        if words.len() == 1 && self.state.settled.get(&origin) == Some(&self.state.variables) {
            return DONE;
        }
        let before = (
            self.state.variables.clone(),
            self.state.folder.clone(),
            self.events.len(),
        );
        let outer = replace(&mut self.state.script, words[0].clone());
        let arguments =
            (words.len() > 1).then(|| replace(&mut self.state.arguments, words[1..].to_vec()));
        let flow = self.run_at(&script, origin.clone());
        if before
            == (
                self.state.variables.clone(),
                self.state.folder.clone(),
                self.events.len(),
            )
        {
            Rc::make_mut(&mut self.state.settled).insert(origin, before.0);
        }
        self.state.script = outer;
        if let Some(arguments) = arguments {
            self.state.arguments = arguments;
        }
        flow
    }
}
