//! `pip`, `python -m build`, `setup.py` and `uv`.

use super::reader::{Reader, option};
use crate::{
    arguments::{Arguments, is_among, program_name, spelt},
    text::Text,
    trace::{Command, Kind, Variables},
};

const SETTINGS: &str = "-C --config-setting --config-settings --build-option --global-option";
/// Where pip finds other packages.
const SOURCES: &str =
    "-r --requirement -c --constraint -i --index-url --extra-index-url -f --find-links --group";
/// Where the result goes, and how long to wait.
const PLACES: &str = "-w --wheel-dir -o --outdir --out-dir -d --dist-dir --timeout --default-timeout --retries --cache-dir --progress-bar -j";
const QUIET: &str = "-v -vv -vvv --verbose -q --quiet -U --upgrade --user --system --no-cache-dir --break-system-packages --force-reinstall --wheel";

impl Reader<'_> {
    /// The words after `python`.
    pub fn python(&mut self, command: &Command, words: &[Text]) {
        match &words[words
            .iter()
            .take_while(|word| is_among(word.shown(), "-u -B -I"))
            .count()..]
        {
            [flag, module, ..]
                if flag.shown() == "-m"
                    && is_among(module.shown(), "venv ensurepip torch.utils.collect_env") => {}
            [flag, module, rest @ ..] if flag.shown() == "-m" && module.shown() == "build" => {
                self.package(command, rest)
            }
            [flag, rest @ ..] if flag.shown() == "-m" && !rest.is_empty() => {
                self.program(&Command {
                    words: rest.to_vec(),
                    ..command.clone()
                })
            }
            [script, rest @ ..] if program_name(script) == "setup.py" => {
                self.setup_py(command, &script.within("", "/.."), rest)
            }
            [script, ..] if !script.start().starts_with('-') => {
                self.foreign_script(command, script)
            }
            _ => self.runs(Kind::Check, command),
        }
    }

    /// The words after `pip`.
    pub fn pip(&mut self, command: &Command, words: &[Text]) {
        let line = Arguments::parse(
            words,
            &format!(
                "{SETTINGS} {SOURCES} {PLACES} -e --editable --target --prefix --python --no-binary --only-binary"
            ),
        );
        let requirements = match line.operands.split_first() {
            Some((action, requirements)) if is_among(action.shown(), "install wheel") => {
                requirements
            }
            Some((action, _)) if is_among(action.shown(), "list show freeze check cache debug") => {
                return;
            }
            _ => return self.runs(Kind::Change, command),
        };
        let mut options = settings(&line, &format!("{SOURCES} -e --editable"));
        options.extend(
            line.has("-e --editable")
                .then(|| ("--editable".to_owned(), Text::default())),
        );
        for requirement in requirements.iter().chain(line.values("-e --editable")) {
            let (path, name) = (requirement.split("[").remove(0), requirement.shown());
            let is_path = (name.starts_with('.') || name.contains('/'))
                && !name.contains("://")
                && !name.contains('*');
            if is_path && !name.contains(".whl") && !name.contains(".tar.gz") {
                let mut options = options.clone();
                options.extend(
                    requirement
                        .strip_prefix(path.shown())
                        .filter(|extras| !extras.shown().is_empty())
                        .map(|extras| ("extras".to_owned(), extras)),
                );
                self.build(command, "python", &command.name_of(&path), options);
            } else {
                // `torch==2.3.1` and `torch~=2.3.1.dev0` ask for the same release.
                self.installs(
                    command,
                    &requirement.map(|text| text.replace("~=", "==").replace(".dev0", "")),
                );
                let flags: Vec<_> = options
                    .iter()
                    .map(|(name, value)| spelt(name, value))
                    .collect();
                if !flags.is_empty() || name.contains("~=") {
                    self.act(
                        Kind::Aid,
                        Text::join([requirement].into_iter().chain(&flags), " ")
                            .within("asks pip for ", ""),
                    );
                }
            }
        }
        for (name, value) in line
            .options
            .iter()
            .filter(|(name, _)| is_among(name, SOURCES))
        {
            self.act(
                Kind::Package,
                spelt(name, value).within("installs from ", ""),
            );
        }
    }

    /// The words after `python -m build` or `uv build`.
    pub fn package(&mut self, command: &Command, words: &[Text]) {
        let line = Arguments::parse(
            words,
            &format!("{SETTINGS} -o --outdir --out-dir --installer --python"),
        );
        if line.has("-s --sdist") && !line.has("-w --wheel") {
            return self.runs(Kind::Check, command);
        }
        let (opaque, paths): (Vec<_>, Vec<_>) =
            line.operands.iter().partition(|word| word.is_opaque());
        let mut options = settings(&line, "");
        options.extend(opaque.into_iter().map(option));
        self.build(
            command,
            "python",
            &command.name_of(paths.first().unwrap_or(&&".".into())),
            options,
        );
    }

    fn setup_py(&mut self, command: &Command, folder: &Text, words: &[Text]) {
        const BUILDING: &str = "build build_ext install develop bdist_wheel";
        let line = Arguments::parse(
            words,
            &format!("{PLACES} --plat-name --python-tag --prefix -D"),
        );
        if !line
            .operands
            .iter()
            .any(|word| is_among(word.shown(), BUILDING) || word.is_opaque())
        {
            return self.runs(Kind::Check, command);
        }
        let mut options = settings(&line, "-D");
        let others = line
            .operands
            .iter()
            .filter(|word| !is_among(word.shown(), "build install bdist_wheel clean"));
        options.extend(line.values("-D").chain(others).map(option));
        self.build(command, "python", &command.name_of(folder), options);
    }
}

/// The back end's settings, without the wrappers of setuptools and scikit-build, and every flag that is not understood.
fn settings(line: &Arguments, understood: &str) -> Variables {
    let wrappers = [
        "--build-option=",
        "--global-option=",
        "cmake.define.",
        "cmake.args=",
        "-D",
    ];
    let bare = |setting: &Text| {
        option(&wrappers.iter().fold(setting.clone(), |setting, wrapper| {
            setting.strip_prefix(wrapper).unwrap_or(setting)
        }))
    };
    let others = line
        .others(&format!("{SETTINGS} {PLACES} {QUIET} {understood}"))
        .into_iter();
    let others = others.map(|(name, value)| {
        (
            name.replace("--no-isolation", "--no-build-isolation"),
            value,
        )
    });
    line.values(SETTINGS).map(bare).chain(others).collect()
}
