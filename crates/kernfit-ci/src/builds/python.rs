//! `pip`, `python -m build`, `setup.py` and `uv`.

use super::{options::option, reader::Reader};
use crate::{
    arguments::{Arguments, program_name},
    names::{is_among, mentions},
    text::Text,
    trace::{Command, Kind, Variables},
};

const SETTINGS: &str = "-C --config-setting --config-settings --build-option --global-option";
/// What setuptools and scikit-build want around a setting.
const WRAPPERS: &str = "--build-option= --global-option= cmake.define. cmake.args= -D";
const LISTS: &str = "-r --requirement --group";
/// Where pip finds other packages.
const SOURCES: &str = "-c --constraint -i --index-url --extra-index-url -f --find-links";
/// Where the result goes, and how long to wait.
const PLACES: &str = "-w --wheel-dir -o --outdir --out-dir -d --dist-dir --timeout --default-timeout --retries --cache-dir --progress-bar -j";
const QUIET: &str = "-v -vv -vvv --verbose -q --quiet -U --upgrade --user --system --no-cache-dir --break-system-packages --force-reinstall --wheel";

impl Reader {
    /// The words after `python`.
    pub fn python(&mut self, command: &Command, words: &[Text]) {
        match words {
            // Each `-u` and each `-m python` is one call deeper.
            _ if words.len() > 1000 => self.runs(Kind::Check, command),
            [flag, rest @ ..] if flag.is("-u -B -I") => self.python(command, rest),
            [flag, module, rest @ ..] if flag.is("-m") => match module.shown() {
                "venv" | "ensurepip" | "torch.utils.collect_env" => {}
                "build" => self.package(command, rest),
                _ => {
                    let mut inner = command.clone();
                    inner.words = words[1..].to_vec();
                    self.program(&inner);
                }
            },
            [script, rest @ ..] if program_name(script) == "setup.py" => {
                self.setup_py(command, &script.and("/.."), rest);
            }
            [file, ..] if !file.start().starts_with('-') => self.foreign_script(command, file),
            _ => self.runs(Kind::Check, command),
        }
    }

    /// The words after `pip`.
    pub fn pip(&mut self, command: &Command, words: &[Text]) {
        let own = "-e --editable --target --prefix --python --no-binary --only-binary";
        let valued = format!("{SETTINGS} {LISTS} {SOURCES} {PLACES} {own}");
        let given = Arguments::parse(words, &valued);
        let requirements = match &given.operands[..] {
            [action, rest @ ..] if action.is("install wheel") => rest,
            [action, ..] if action.is("list show freeze check cache debug") => return,
            _ => return self.runs(Kind::Change, command),
        };
        let requirements = requirements.iter().chain(given.values("-e --editable"));
        let (folders, named): (Vec<_>, Vec<_>) = requirements.partition(|own| is_folder(own));
        // `torch==2.3.1` and `torch~=2.3.1.dev0` ask for the same release.
        let release = |own: &Text| match own.shown().ends_with(".dev0") {
            true => own.replace("~=", "==").replace(".dev0", ""),
            false => own.clone(),
        };
        let mut packages = Vec::from_iter(named.into_iter().map(release));
        packages.extend(given.values(LISTS).map(|list| list.after("from ")));
        let mut choices = settings(&given, &format!("{LISTS} -e --editable"));
        let mut options = choices.clone();
        options.retain(|name, _| !is_among(name, SOURCES));
        choices.retain(|name, _| match name.as_str() {
            "--pre" => !packages.iter().all(|own| own.shown().contains("==")),
            _ => !packages.is_empty() || is_among(name, SOURCES),
        });
        self.installs(command, &packages, &choices);
        if given.has("-e --editable") {
            options.insert("--editable".to_owned(), Text::default());
        }
        for parts in folders.iter().map(|folder| folder.split("[")) {
            let extras = Vec::from_iter(parts.get(1).map(|rest| rest.after("the extras [")));
            self.installs(command, &extras, &Variables::new());
            let source = command.name_of(&parts[0]);
            self.build(command, "python", &source, options.clone());
        }
    }

    /// The words after `python -m build` or `uv build`.
    pub fn package(&mut self, command: &Command, words: &[Text]) {
        let valued = format!("{SETTINGS} -o --outdir --out-dir --installer --python");
        let mut given = Arguments::parse(words, &valued);
        if given.has("-s --sdist") && !given.has("-w --wheel") {
            return self.runs(Kind::Check, command);
        }
        let mut options = settings(&given, "");
        let opaque = given.operands.extract_if(.., |word| word.is_opaque());
        options.extend(opaque.map(|word| option(&word)));
        let source = command.name_of(given.operands.first().unwrap_or(&".".into()));
        let build = self.build(command, "python", &source, options);
        if let Some(build) = build.filter(|_| given.has("-s --sdist") || !given.has("-w --wheel")) {
            build.products.insert("sdist".to_owned());
        }
    }

    fn setup_py(&mut self, command: &Command, folder: &Text, words: &[Text]) {
        let valued = format!("{PLACES} --plat-name --python-tag --prefix -D");
        let given = Arguments::parse(words, &valued);
        let builds = |word: &Text| word.is("build build_ext install develop bdist_wheel");
        let verbs = || given.operands.iter();
        if !verbs().any(|word| builds(word) || word.is_opaque()) {
            return self.runs(Kind::Check, command);
        }
        let mut options = settings(&given, "-D");
        let others = verbs().filter(|word| !word.is("build install bdist_wheel clean"));
        options.extend(given.values("-D").chain(others).map(option));
        self.build(command, "python", &command.name_of(folder), options);
    }
}

fn is_folder(requirement: &Text) -> bool {
    let name = requirement.shown();
    (name.starts_with('.') || name.contains('/')) && !mentions(name, ":// * .whl .tar.gz")
}

/// The back end's settings, and every flag that is not understood.
fn settings(given: &Arguments, understood: &str) -> Variables {
    let mut options = given.others(&format!("{SETTINGS} {PLACES} {QUIET} {understood}"));
    if let Some(switch) = options.remove("--no-isolation") {
        options.insert("--no-build-isolation".to_owned(), switch);
    }
    let unwrapped = |setting: Text, start| setting.without(start);
    let bare = |setting: &Text| WRAPPERS.split(' ').fold(setting.clone(), unwrapped);
    options.extend(given.values(SETTINGS).map(|own| option(&bare(own))));
    options
}
