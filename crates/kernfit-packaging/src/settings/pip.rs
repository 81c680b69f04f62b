//! pip's settings, from its files and its variables.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use super::{
    files::{MOST_MEGABYTES, settings_folders},
    index::Origin,
    installer::Installer,
    values::Settings,
};

/// How a setting's text is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    One,
    /// Its values are parted by white space.
    Many,
    Switch,
}

struct PipOption {
    name: &'static str,
    variable: &'static str,
    form: Form,
    /// False for one that says only how a server is reached.
    bears_on_choice: bool,
}

const fn option(name: &'static str, variable: &'static str, form: Form) -> PipOption {
    PipOption {
        name,
        variable,
        form,
        bears_on_choice: true,
    }
}

const fn for_access(name: &'static str, variable: &'static str, form: Form) -> PipOption {
    PipOption {
        bears_on_choice: false,
        ..option(name, variable, form)
    }
}

const OPTIONS: [PipOption; 17] = [
    option("index-url", "PIP_INDEX_URL", Form::One),
    option("extra-index-url", "PIP_EXTRA_INDEX_URL", Form::Many),
    option("no-index", "PIP_NO_INDEX", Form::Switch),
    option("find-links", "PIP_FIND_LINKS", Form::Many),
    option("no-binary", "PIP_NO_BINARY", Form::One),
    option("only-binary", "PIP_ONLY_BINARY", Form::One),
    option("prefer-binary", "PIP_PREFER_BINARY", Form::Switch),
    option("pre", "PIP_PRE", Form::Switch),
    option("all-releases", "PIP_ALL_RELEASES", Form::One),
    option("only-final", "PIP_ONLY_FINAL", Form::One),
    option("uploaded-prior-to", "PIP_UPLOADED_PRIOR_TO", Form::One),
    option("constraint", "PIP_CONSTRAINT", Form::Many),
    for_access("trusted-host", "PIP_TRUSTED_HOST", Form::Many),
    for_access("cert", "PIP_CERT", Form::One),
    for_access("client-cert", "PIP_CLIENT_CERT", Form::One),
    for_access("proxy", "PIP_PROXY", Form::One),
    for_access("require-hashes", "PIP_REQUIRE_HASHES", Form::Switch),
];

/// Whether [`Settings::apply`] does anything for this option.
pub(crate) fn is_option(name: &str) -> bool {
    OPTIONS.iter().any(|option| option.name == name)
}

/// In the order in which each overrules the ones before it.
fn files(environment: Option<&Path>) -> Vec<PathBuf> {
    let name = if cfg!(windows) { "pip.ini" } else { "pip.conf" };
    let named = env::var_os("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_deref() == Some(Path::new(if cfg!(windows) { "nul" } else { "/dev/null" })) {
        return Vec::new();
    }
    let (system, user) = settings_folders();
    let system = system.into_iter().map(|folder| folder.join("pip"));
    let system = system.chain(cfg!(unix).then(|| "/etc".into()));
    let in_home = |folder| env::home_dir().map(|home| home.join(folder));
    let user = [
        in_home(if cfg!(windows) { "pip" } else { ".pip" }),
        user.map(|folder| folder.join("pip")),
        in_home("Library/Application Support/pip").filter(|_| cfg!(target_os = "macos")),
    ];
    let is_replaced = named.as_ref().is_some_and(|file| file.exists());
    let user = user.into_iter().flatten().filter(|_| !is_replaced);
    let folders = system.chain(user).chain(environment.map(Path::to_owned));
    folders
        .map(|folder| folder.join(name))
        .chain(named)
        .collect()
}

/// Each section, key and value, as Python's `configparser` reads them. An error is a line's number.
fn entries(text: &str) -> Result<Vec<(String, String, String)>, usize> {
    let (mut entries, mut section, mut indent) = (Vec::<(_, _, String)>::new(), None, None);
    let text = text.replace("\r\n", "\n");
    for (whole, number) in text.split(['\n', '\r']).zip(1usize..) {
        let (line, own_indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        match (entries.last_mut(), line.strip_prefix('[')) {
            (Some((_, _, value)), _) if indent.is_some_and(|indent| own_indent > indent) => {
                value.extend(["\n", line]);
            }
            (_, Some(open)) => {
                (section, indent) = (Some(open.split_once(']').ok_or(number)?.0), None)
            }
            _ => {
                let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
                let key = key.trim().to_lowercase().replace('_', "-");
                let key = key.trim_start_matches("--").to_owned();
                entries.push((section.ok_or(number)?.to_owned(), key, value.to_owned()));
                indent = Some(own_indent);
            }
        }
    }
    Ok(entries)
}

pub(super) fn of_user(environment: Option<&Path>) -> Result<Settings, String> {
    let mut in_files = HashMap::new();
    for file in files(environment).iter().filter(|file| file.is_file()) {
        let name = file.display();
        let text = kernfit_archive::read_text_file(file, MOST_MEGABYTES)
            .map_err(|error| format!("pip's settings in {name} cannot be read: {error}"))?;
        let entries = entries(&text)
            .map_err(|number| format!("line {number} of pip's settings in {name} is damaged"))?;
        for (section, key, value) in entries {
            let place = format!("{key} in {name}");
            in_files.insert((section, key), (value, place));
        }
    }
    let mut settings = Settings::default();
    for option in &OPTIONS {
        let in_variable = env::var(option.variable).ok().map(|value| {
            let origin = Origin::Variable(option.variable);
            (value, option.variable.to_owned(), origin)
        });
        let in_sections = ["install", "global"].map(|section| {
            let (value, place) = in_files.remove(&(section.to_owned(), option.name.to_owned()))?;
            Some((value, place, Origin::FileOf(Installer::Pip)))
        });
        let mut given = [in_variable].into_iter().chain(in_sections).flatten();
        let Some((text, place, origin)) = given.find(|(text, ..)| !text.trim().is_empty()) else {
            continue;
        };
        let values = match (option.form, &*text.trim().to_lowercase()) {
            (Form::One, _) => vec![text.trim()],
            (Form::Many, _) => text.split_whitespace().collect(),
            (Form::Switch, "y" | "yes" | "t" | "true" | "on" | "1") => vec![""],
            (Form::Switch, "n" | "no" | "f" | "false" | "off" | "0") => continue,
            (Form::Switch, _) => return Err(format!("{place} is neither true nor false")),
        };
        for value in values {
            let applied = settings.apply(option.name, value, &origin);
            applied.map_err(|cause| format!("{place} is not understood: {cause}"))?;
        }
        let has_effect = option.name != "find-links" || !settings.links.is_empty();
        settings
            .given
            .extend((option.bears_on_choice && has_effect).then_some(place));
    }
    Ok(settings)
}
