//! Files, and the few programs whose output follows from their arguments and input.

use std::sync::Arc;

use super::{expand::number, machine::Shell};
use crate::{
    arguments::Arguments,
    names::{begins, has_word},
    text::{Text, line},
    trace::{GapKind, Kind},
};

impl Shell {
    /// The path and the text of a script or a Dockerfile of the repository.
    pub fn program_text(&mut self, path: &Text) -> Option<(String, Arc<str>)> {
        let path = self.locate(path)?;
        let mut text = self.repository.text(&path).ok()?;
        if text.contains('\r') {
            let what = "whose lines end in CR alone, so that bash and Docker read one long line";
            self.gap(GapKind::NotUnderstood, format!("{path}, {what}"));
            text = text.replace('\r', "\n").into();
        }
        Some((path, text))
    }

    /// What the job wrote there, or else the repository's file, or else a hole.
    pub fn read_file(&mut self, path: &Text) -> Text {
        let stored = || Some((*self.repository.text(&self.locate(path)?).ok()?).into());
        let written = self.files.get(&self.absolute(path)).cloned();
        let text = written.or_else(stored);
        self.bounded(text.unwrap_or_else(|| Text::unknown(format!("the text of {path}"))))
    }

    /// Writes or appends. Any file that is no log may change a later build.
    pub fn write_file(&mut self, path: &Text, text: &Text, appends: bool) {
        let (name, full) = (path.shown(), self.absolute(path));
        if begins(name, "/dev/") || number(name).is_some() || name.contains("GITHUB_STEP_SUMMARY") {
            return;
        }
        if !full.starts_with("/github/file_commands/") && !has_word(name, "log logs") {
            // The program that gave the text is compared by itself, so its name is enough here.
            let named = text.is_opaque().then(|| text.shown().into());
            let mut what = named.unwrap_or(text.clone()).and("` to ");
            what.push(path);
            self.act(Kind::Change, "writes `", &what);
        }
        let earlier = self.files.remove(&full).filter(|_| appends);
        let content = self.appended(earlier.unwrap_or_default(), text, 0);
        self.files.insert(full, content);
    }

    /// The output of a command that does nothing but write it. `None` for any other.
    pub fn filter(&mut self, words: &[Text]) -> Option<Text> {
        let (shown, last) = (Vec::from_iter(words.iter().map(Text::shown)), words.last()?);
        let line: Text = match shown[..] {
            ["echo", "-n", ..] => return Some(line(&words[2..])),
            ["echo", "-e", ..] => line(&words[2..]).replace("\\n", "\n"),
            ["echo", ..] => line(&words[1..]),
            ["cat"] => return self.input.clone(),
            ["cat", _] => return Some(self.read_file(last)),
            ["tee", _] | ["tee", "-a", _] => {
                let input = self.input.clone()?;
                self.write_file(last, &input, shown[1] == "-a");
                return Some(input);
            }
            ["pwd", ..] => self.state.folder.as_str().into(),
            ["realpath", _] | ["readlink", "-f" | "-e", _] => self.absolute(last).into(),
            ["git", "rev-parse", "--show-toplevel"] => {
                let mut mounts = self.state.site.mounts.iter();
                (&mounts.find(|own| own.1.as_deref() == Some(""))?.0).into()
            }
            ["dirname", ..] => last.known()?.rsplit_once('/').unwrap_or((".", "")).0.into(),
            ["basename", _] => last.known()?.rsplit_terminator('/').next()?.into(),
            ["nproc", ..] | ["sysctl", "-n", "hw.ncpu" | "hw.logicalcpu"] => Text::unknown("nproc"),
            ["uname"] | ["uname", "-s"] => self.platform.uname()?[0].into(),
            ["uname", "-m"] | ["arch"] => self.platform.uname()?[1].into(),
            ["tr" | "cut" | "sed" | "awk", ..] if line(words).known().is_some() => {
                let input = self.input.as_ref()?.known()?.strip_suffix('\n');
                edit_line(input.filter(|line| !line.contains('\n'))?, &shown, words)?.into()
            }
            _ => return None,
        };
        Some(line.and("\n"))
    }
}

/// The forms of `tr`, `cut` and `sed` with which scripts take a version apart.
fn edit_line(line: &str, shown: &[&str], words: &[Text]) -> Option<String> {
    Some(match *shown {
        ["tr", "[:upper:]", "[:lower:]"] | ["tr", "A-Z", "a-z"] => line.to_ascii_lowercase(),
        ["awk", "{print tolower($0)}"] => line.to_ascii_lowercase(),
        ["tr", old, "\\n"] if old.len() == 1 => line.replace(old, "\n"),
        ["tr", "-d", unwanted] if unwanted.len() == 1 => line.replace(unwanted, ""),
        ["tr", old, new] if old.len() == 1 && new.len() == 1 => line.replace(old, new),
        ["sed", script] => match script.strip_prefix("s/\\./")?.split_once('/')? {
            (new @ ("" | "-" | "_"), "") => line.replacen('.', new, 1),
            (new @ ("" | "-" | "_"), "g") => line.replace('.', new),
            _ => return None,
        },
        ["cut", ..] => {
            let given = Arguments::parse(&words[1..], "-d -f");
            let (separator, wanted) = (given.value("-d")?.shown(), given.value("-f")?.shown());
            let is_plain = given.options.len() == 2 && line.contains(separator);
            let fields = Vec::from_iter(is_plain.then_some(line)?.split(separator));
            match wanted {
                "1,2" | "1-2" => fields.get(..2)?.join(separator),
                _ => (*fields.get(number(wanted)?.checked_sub(1)?)?).to_owned(),
            }
        }
        _ => return None,
    })
}
