//! Lock files, which name the very files of an environment.

mod by_name;
mod parts;
mod pylock;
mod selection;
mod uv_lock;

use lazy_regex::regex;
pub(super) use parts::parse_toml;
pub(crate) use selection::Selection;

use crate::{conda, locked::Locked, options::Options};

#[derive(Clone, Copy)]
enum Form {
    Pylock,
    Uv,
    /// Poetry's and PDM's.
    ByName,
    Pixi,
    CondaLock,
}

fn form_of(text: &str) -> Option<Form> {
    let lines = text.lines().map(str::trim);
    let heading = lines.take_while(|line| !line.starts_with('['));
    let keys = heading.filter_map(|line| Some(line.split_once('=')?.0));
    let has_key = |key| keys.clone().any(|own| own.trim().trim_matches('"') == key);
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    if has_line("version:") {
        let pixi = has_line("environments:").then_some(Form::Pixi);
        pixi.or(has_line("package:").then_some(Form::CondaLock))
    } else if has_key("lock-version") {
        Some(Form::Pylock)
    } else if has_key("version")
        && text
            .lines()
            .any(|line| regex!(r"^\s*version\s*=\s*\d+\s*$").is_match(line))
    {
        Some(Form::Uv)
    } else {
        (has_line("[metadata]") || has_line("[[package]]")).then_some(Form::ByName)
    }
}

pub(crate) fn is_lock(text: &str) -> bool {
    form_of(text).is_some()
}

/// What a lock file installs.
pub(crate) fn read(
    text: &str,
    selection: &Selection<'_>,
    options: &Options,
) -> Result<Vec<Locked>, String> {
    match form_of(text).ok_or("it is no lock file")? {
        Form::Pylock => pylock::read(text, selection),
        Form::Uv => uv_lock::read(text, selection),
        Form::ByName => by_name::read(text, selection, options),
        Form::Pixi => conda::locks::of_pixi(text, selection),
        Form::CondaLock => conda::locks::of_conda_lock(text, selection),
    }
}
