//! Starting programs: scripts and shells are followed, wrappers are taken off, and the rest is recorded.

use std::{mem::replace, sync::Arc};

use super::{
    flow::{Body, MAX_DEPTH},
    grammar::parse,
    machine::Shell,
    state::{DONE, Flow, PRESUMED, UNDECIDED},
    syntax::Statement,
    windows::as_shell,
};
use crate::{
    arguments::{Arguments, is_option, program_name},
    names::{has_word, is_among},
    text::{Text, line},
    trace::{GapKind, Kind, start_of},
};

/// They are asked for their answer, which depends on the machine.
const PROBES: &str = "grep egrep diff cmp type hash which where command nvidia-smi rocminfo rocm-smi sycl-ls lspci pgrep id jq dpkg-query getent";
/// Wrappers whose options choose an environment.
const CHOOSING: &str = "env conda micromamba pipx uvx";

impl Shell {
    /// Follows shell text in this process.
    pub fn evaluate(&mut self, text: &Text) -> Flow {
        self.fuel_spent += text.shown().len() as u64 / 16;
        self.run_to_return(&parse(text, self.at.clone()))
    }

    /// Starts a program.
    pub fn launch(&mut self, words: &[Text]) -> Flow {
        let [first, rest @ ..] = words else {
            return DONE;
        };
        if let Some(output) = self.filter(words) {
            self.write(&output);
            return DONE;
        }
        let (name, is_path) = (program_name(first), first.shown().contains(['/', '.']));
        self.depth += 1;
        let followed = match (name.as_str(), rest) {
            // Wrappers start wrappers, without a statement in between.
            _ if self.depth > MAX_DEPTH => Some(self.not_understood(words)),
            ("bash" | "sh" | "zsh", _) => self.new_shell(rest),
            ("docker" | "podman", _) => self.docker(rest),
            ("cibuildwheel", _) => Some(self.cibuildwheel(rest)),
            (_, [flag, module, ..]) if flag.is("-m") && module.is("cibuildwheel") => {
                Some(self.cibuildwheel(&rest[2..]))
            }
            _ => self.wrapped(&name, words),
        };
        let followed = followed.or_else(|| is_path.then(|| self.script_process(words, None))?);
        self.depth -= 1;
        followed.unwrap_or_else(|| self.record(&name, words))
    }

    fn record(&mut self, name: &str, words: &[Text]) -> Flow {
        let (command, text) = (self.command(words), line(words.iter().chain(&self.input)));
        let output = match text.is_same_in_every_job() {
            true => format!("$({})", text.shown().trim_end()),
            false => format!("the output of {text}"),
        };
        self.write(&Text::unknown(output).and("\n"));
        self.tell(move |reader| reader.program(&command));
        let tries_code = self.may_fail && words.get(1).is_some_and(|flag| flag.is("-c"));
        let is_question = tries_code || is_among(name, PROBES);
        if is_question { UNDECIDED } else { PRESUMED }
    }

    /// Follows a program that runs its operands. `None` for any other.
    fn wrapped(&mut self, name: &str, words: &[Text]) -> Option<Flow> {
        let (first, second) = (&words[0], words.get(1)?);
        // A variable that set-up has left, as in `$CONDA_RUN pip install .`.
        let is_prefix =
            first.is_opaque() && first.is_same_in_every_job() && !first.shown().contains('/');
        let (own_words, valued) = match (name, second.shown()) {
            ("sudo" | "env", _) => (1, "-u -g"),
            ("timeout" | "time" | "nice" | "xvfb-run", _) => (1, "-s -k --signal -f -o -n"),
            ("conda" | "micromamba" | "pipx", "run") => (2, "-n -p --name --prefix --spec"),
            ("exec" | "command" | "call" | "uvx", _) if !second.is("-v -V") => (1, "--from"),
            _ if is_prefix && !is_option(second) => (1, ""),
            _ => return None,
        };
        let mut given = Arguments::default();
        let rest = given.take_options(&words[own_words..], valued);
        let mut rest = rest.get(usize::from(name == "timeout")..)?;
        Some(self.subshell(|shell| {
            // These change what the program is given, in ways that are not worked out.
            let chooses = is_among(name, CHOOSING) && !given.options.is_empty();
            if is_prefix || name == "sudo" || chooses {
                let wrapper = line(&words[..words.len() - rest.len()]);
                shell.state.export("run through", wrapper);
            }
            while let Some((name, value)) = rest.first().and_then(Text::setting) {
                shell.export(name, value);
                rest = &rest[1..];
            }
            shell.launch(rest)
        }))
    }

    fn new_shell(&mut self, words: &[Text]) -> Option<Flow> {
        let is_flag = |word: &&Text| word.start().starts_with('-') || word.is("pipefail");
        let flags: Vec<_> = words.iter().take_while(is_flag).map(Text::shown).collect();
        let short = || flags.iter().filter(|flag| !flag.starts_with("--"));
        let has = |letter| short().any(|flag| flag.contains(letter));
        let (text, arguments) = match &words[flags.len()..] {
            [text, rest @ ..] if has('c') => (text.clone(), rest.get(1..).unwrap_or(&[])),
            rest if rest.is_empty() || has('s') => (self.input.take()?, rest),
            script => return self.script_process(script, Some(&flags)),
        };
        (!text.is_opaque()).then(|| self.process(&flags, arguments, |shell| shell.evaluate(&text)))
    }

    fn process(&mut self, flags: &[&str], arguments: &[Text], body: impl Body) -> Flow {
        self.subshell(|shell| {
            shell.state.become_child();
            (shell.state.arguments, shell.hidden) = (arguments.to_vec(), None);
            match shell.set(flags) {
                Some(()) => body(shell),
                None => shell.not_understood(&["bash".into(), flags.join(" ").into()]),
            }
        })
    }

    /// A script that the job wrote or the repository has. `is_shell` says that a shell is to read it.
    fn script(&mut self, path: &Text, is_shell: bool) -> Option<Arc<Statement>> {
        if let Some(text) = self.files.get(&self.absolute(path)) {
            self.fuel_spent += text.shown().len() as u64 / 16;
            return (!text.is_opaque()).then(|| parse(text, self.at.clone()).into());
        }
        let (file, text) = self.program_text(path)?;
        let interpreter = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
        let is_shell = is_shell || has_word(interpreter.unwrap_or(""), "sh bash");
        let ending = file.rsplit('.').next()?;
        (is_shell || is_among(ending, "sh bash ps1 bat cmd")).then_some(())?;
        let read = || Arc::new(parse(&as_shell((*text).into(), ending), start_of(&file)));
        Some(self.repository.cached(&file, read))
    }

    fn script_process(&mut self, words: &[Text], flags: Option<&[&str]>) -> Option<Flow> {
        let script = self.script(&words[0], flags.is_some())?;
        Some(self.process(flags.unwrap_or(&[]), &words[1..], |shell| {
            shell.state.script = words[0].clone();
            shell.run_to_return(&script)
        }))
    }

    /// `source FILE ARGUMENTS`.
    pub fn source(&mut self, words: &[Text]) -> Flow {
        let (path, given) = (&words[0], &words[1..]);
        let Some(script) = self.script(path, true) else {
            let what = format!("the sourced script {path}, which is not in the repository");
            self.gap(GapKind::SetUp, what);
            let kind = Kind::SetUp.unless_toolchain(line(words).shown());
            self.act(kind, "sources ", &line(words));
            return PRESUMED;
        };
        let outer = replace(&mut self.state.script, path.clone());
        let hidden = (!given.is_empty()).then(|| replace(&mut self.state.arguments, given.into()));
        let flow = self.once((), |shell| shell.run_to_return(&script));
        self.state.script = outer;
        if let Some(arguments) = hidden {
            self.state.arguments = arguments;
        }
        flow
    }
}
