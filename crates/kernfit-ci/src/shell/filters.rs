//! Files, and the few programs whose output follows from their arguments and input.

use super::{
    expand::number,
    state::{Shell, doubtful},
};
use crate::{
    arguments::Arguments,
    text::Text,
    trace::{Kind, join},
};

impl Shell<'_> {
    /// The repository's path for a path that a script names.
    pub fn locate(&self, path: &Text) -> Option<String> {
        self.state.site.locate(&join(&self.state.folder, path))
    }

    /// What the job wrote there, or else the repository's file, or else a hole.
    pub fn read_file(&mut self, path: &Text) -> Text {
        let written = self.files.get(&join(&self.state.folder, path)).cloned();
        let stored = || {
            Some(Text::from(
                &*self.repository.text(&self.locate(path)?).ok()?,
            ))
        };
        let text = written
            .or_else(stored)
            .unwrap_or_else(|| Text::unknown(&format!("the text of {path}")));
        self.bounded(text)
    }

    /// Writes or appends. Known text in a file that is no log may change a later build.
    pub fn write_file(&mut self, path: &Text, text: &Text, appends: bool) {
        let name = path.shown();
        if name.starts_with("/dev/")
            || number(name).is_some()
            || name.contains("GITHUB_STEP_SUMMARY")
        {
            return;
        }
        let full = join(&self.state.folder, path);
        if !full.starts_with("/github/file_commands/")
            && !text.is_opaque()
            && !name.ends_with(".log")
        {
            self.act(
                Kind::Change,
                Text::join([&text.within("writes `", "` to "), path], ""),
            );
        }
        let mut content = if appends {
            self.files.remove(&full).unwrap_or_default()
        } else {
            Text::default()
        };
        content.push(&if self.doubts() > 0 {
            doubtful(text)
        } else {
            text.clone()
        });
        let content = self.bounded(content);
        self.files.insert(full, content);
    }

    /// The output of a command that does nothing but write it. `None` for any other.
    pub fn filter(&mut self, words: &[Text]) -> Option<Text> {
        let shown: Vec<_> = words.iter().map(Text::shown).collect();
        let line: Text = match shown.as_slice() {
            ["echo", "-n", ..] => return Some(Text::join(&words[2..], " ")),
            ["echo", "-e", ..] => {
                Text::join(&words[2..], " ").map(|text| text.replace("\\n", "\n"))
            }
            ["echo", ..] => Text::join(&words[1..], " "),
            ["printf", _, ..] => return printf(words[1].known()?, &words[2..]),
            ["cat"] => return self.now.input.clone(),
            ["cat", _] => return Some(self.read_file(&words[1])),
            ["tee", .., _] => {
                let input = self.now.input.clone()?;
                self.write_file(&words[words.len() - 1], &input, shown[1] == "-a");
                return Some(input);
            }
            ["seq", first, last] => {
                let numbers = number(first)?..=number(last).filter(|last| *last < 100)?;
                return Some(
                    numbers
                        .map(|number| format!("{number}\n"))
                        .collect::<String>()
                        .into(),
                );
            }
            ["pwd", ..] => self.state.folder.as_str().into(),
            ["realpath", _] | ["readlink", "-f" | "-e", _] => {
                join(&self.state.folder, words.last()?).into()
            }
            ["git", "rev-parse", "--show-toplevel"] => self
                .state
                .site
                .mounts
                .iter()
                .find(|(_, source)| source.as_deref() == Some(""))?
                .0
                .as_str()
                .into(),
            ["dirname", ..] => words
                .last()?
                .known()?
                .rsplit_once('/')
                .map_or(".", |(folder, _)| folder)
                .into(),
            ["basename", _] => words[1]
                .known()?
                .trim_end_matches('/')
                .rsplit('/')
                .next()?
                .into(),
            ["nproc", ..] | ["sysctl", "-n", "hw.ncpu" | "hw.logicalcpu"] => Text::unknown("nproc"),
            ["uname"] | ["uname", "-s"] => self.platform.kernel()?.into(),
            ["uname", "-m"] | ["arch"] => self.platform.processor()?.into(),
            ["tr" | "cut" | "sed" | "awk", ..]
                if words.iter().all(|word| word.known().is_some()) =>
            {
                let input = self.now.input.as_ref()?.known()?.strip_suffix('\n')?;
                edit_line(
                    Some(input).filter(|line| !line.contains('\n'))?,
                    &shown,
                    words,
                )?
                .into()
            }
            _ => return None,
        };
        Some(line.within("", "\n"))
    }
}

/// Only `%s` and `\n`, with as many arguments as the format takes.
fn printf(format: &str, arguments: &[Text]) -> Option<Text> {
    let format = format.replace("\\n", "\n");
    let parts: Vec<_> = format.split("%s").collect();
    let is_plain = parts.len() == arguments.len() + 1 && !parts.concat().contains(['%', '\\']);
    let mut output = Text::from(is_plain.then_some(parts[0])?);
    for (argument, after) in arguments.iter().zip(&parts[1..]) {
        output.push(&argument.within("", after));
    }
    Some(output)
}

/// The forms of `tr`, `cut` and `sed` with which scripts take a version apart.
fn edit_line(line: &str, shown: &[&str], words: &[Text]) -> Option<String> {
    let is_plain = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || " _-,;:".contains(c))
    };
    match shown {
        ["tr", "[:upper:]", "[:lower:]"]
        | ["tr", "A-Z", "a-z"]
        | ["awk", "{print tolower($0)}"] => Some(line.to_ascii_lowercase()),
        ["tr", old, "\\n"] if old.len() == 1 => Some(line.replace(old, "\n")),
        ["tr", "-d", unwanted] if unwanted.len() == 1 => Some(line.replace(unwanted, "")),
        ["tr", old, new] if old.len() == 1 && new.len() == 1 => Some(line.replace(old, new)),
        ["cut", ..] => {
            let arguments = Arguments::parse(&words[1..], "-d -f");
            let (separator, wanted) = (
                arguments.value("-d")?.shown(),
                arguments.value("-f")?.shown(),
            );
            let (first, last) = wanted
                .split_once('-')
                .or(wanted
                    .strip_prefix("1,")
                    .filter(|last| *last == "2")
                    .map(|last| ("1", last)))
                .unwrap_or((wanted, wanted));
            let fields = line
                .split(separator)
                .take(number(last)?)
                .skip(number(first)?.checked_sub(1)?);
            (words.len() <= 5 && line.contains(separator))
                .then(|| fields.collect::<Vec<_>>().join(separator))
        }
        ["sed", script] => match script.split('/').collect::<Vec<_>>()[..] {
            ["s", old, new, flags @ ("" | "g")]
                if !old.is_empty()
                    && is_plain(&old.replace("\\.", ""))
                    && is_plain(&new.replace('.', "")) =>
            {
                Some(line.replacen(
                    &old.replace("\\.", "."),
                    new,
                    if flags == "g" { usize::MAX } else { 1 },
                ))
            }
            _ => None,
        },
        _ => None,
    }
}
