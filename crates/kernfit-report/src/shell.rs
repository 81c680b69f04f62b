//! Command lines that a reader can paste.

use crate::words::printable;

/// The shells that a printed line is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    /// sh and its kin.
    Posix,
    /// Both cmd and PowerShell, since a program cannot tell which it was started from.
    Windows,
}

impl Shell {
    /// That of this system.
    pub const HERE: Self = if cfg!(windows) {
        Self::Windows
    } else {
        Self::Posix
    };

    /// `word` as one argument. Double quotes mean the same in sh, cmd and PowerShell.
    pub fn quoted(self, word: &str) -> String {
        // A line break would begin another command.
        let word = &*printable(word);
        let is_plain = |letter: char| {
            letter.is_alphanumeric()
                || "_-+=./:".contains(letter)
                || (self == Self::Windows && letter == '\\')
        };
        match self {
            _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
            Self::Posix
                if word.contains(['"', '$', '`', '!'])
                    || word.contains("\\\\")
                    || word.ends_with('\\') =>
            {
                format!("'{}'", word.replace('\'', r"'\''"))
            }
            // No quoting keeps these as they are in both, so each shell gets the quotes that make them harmless.
            Self::Windows if word.contains(['"', '$', '`', '“', '”', '„']) => format!(
                "'\"{}\"'",
                word.replace(['"', '\'', '‘', '’', '‚', '‛'], "")
            ),
            Self::Windows => format!("\"{}\"", word.trim_end_matches('\\')),
            Self::Posix => format!("\"{word}\""),
        }
    }

    /// A program with its arguments.
    pub fn line(self, words: &[String]) -> String {
        let word = |(at, word): (usize, &String)| {
            if self == Self::Posix || at > 0 {
                return self.quoted(word);
            }
            // cmd takes a slash for an option, and PowerShell takes a line that begins with a quote for a string.
            let path = word.replace('/', "\\");
            let (start, rest) = match path.find('\\') {
                Some(at)
                    if at == 0
                        || path.get(1..at) == Some(":")
                        || path[..at].bytes().all(|byte| byte == b'.') =>
                {
                    path.split_at(at + 1)
                }
                Some(_) => (".\\", &*path),
                None => ("", &*path),
            };
            format!("{start}{}", self.quoted(rest))
        };
        Vec::from_iter(words.iter().enumerate().map(word)).join(" ")
    }

    /// What stands between two commands. Windows' own PowerShell lacks `&&`, and cmd lacks `;`.
    pub fn and_then(self) -> &'static str {
        match self {
            Self::Posix => " && ",
            Self::Windows => "\n",
        }
    }
}

/// `word` as one argument of a command line on this system.
pub fn quoted(word: &str) -> String {
    Shell::HERE.quoted(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_one_word_in_sh() {
        assert_eq!(
            ["torch==2.7.1", "torch<2.8", "it's $(x)"].map(|word| Shell::Posix.quoted(word)),
            ["torch==2.7.1", "\"torch<2.8\"", r"'it'\''s $(x)'"]
        );
    }

    /// The rules are those of PowerShell's about_Parsing and of `cmd /?`.
    #[test]
    fn a_line_for_windows_suits_both_of_its_shells() {
        let line = |words: &[&str]| {
            Shell::Windows.line(&Vec::from_iter(words.iter().map(|word| word.to_string())))
        };
        assert_eq!(
            line(&[r".venv/Scripts\python.exe", "torch<2.8"]),
            r#".\.venv\Scripts\python.exe "torch<2.8""#
        );
        assert_eq!(
            line(&[r"C:\My env\python.exe", r"D:\a b\"]),
            r#"C:\"My env\python.exe" "D:\a b""#
        );
        assert_eq!(line(&["pip", "a\"&$(b)'\nc"]), r#"pip '"a&$(b)\nc"'"#);
    }
}
