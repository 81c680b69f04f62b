//! What a program amounts to. One that is not listed here may do anything, and is compared word for word.

use super::reader::Reader;
use crate::{
    arguments::{Arguments, has_word, is_among, program_name},
    text::Text,
    trace::{Command, Kind},
};

/// They change nothing that a build or a test reads.
const WITHOUT_BEARING: &str = "ls mkdir chmod chown chgrp cat head tail wc sort uniq cut tr date sleep df du free lscpu sysctl uname \
    hostname whoami printenv env file dirname basename realpath readlink printf tee ccache sccache ps tree stat dir seq trap \
    which where command type id nvidia-smi rocminfo rocm-smi sycl-ls lspci write-host write-output get-childitem";
const FILE_TOOLS: &str = "cp mv rm ln rmdir touch sed awk find patch tar zip unzip gzip xz 7z wget curl rsync strip copy xcopy del \
    copy-item move-item remove-item new-item expand-archive compress-archive invoke-webrequest";
const INSTALLERS: &str =
    "apt apt-get yum dnf apk zypper pacman brew choco conda mamba micromamba vcpkg dpkg rpm";
/// Packages that any build may need, and that choose nothing.
const UTILITIES: &str = "cmake ninja ninja-build ccache sccache pip wheel setuptools build git wget curl make pytest pytest-cov";
const OTHER_BUILDERS: &str = "cargo bazel bazelisk buck2 meson scons xmake xcodebuild swift gradle gradlew mvn go tox nox maturin \
    hatch poetry pdm conan spack colcon conda-build rattler-build pixi nix dotnet nvcc hipcc icpx gcc g++ cc c++ clang clang++ cl";
const PUBLISHERS: &str = "twine anaconda aws gh gsutil scp";

impl Reader<'_> {
    /// Reads one command.
    pub fn program(&mut self, command: &Command) {
        let (name, words) = (program_name(&command.words[0]), &command.words[1..]);
        let first = words.first().map_or("", Text::shown);
        let is_versioned = |stem: &str| {
            name.strip_prefix(stem)
                .is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
        };
        match (name.as_str(), first) {
            (_, "--version" | "-version" | "--help" | "version" | "-V") => {}
            // A compiler is asked for its version or its macros.
            (_, "-v" | "--verbose" | "-dM")
                if (words.len() == 1 || first == "-dM") && is_among(&name, OTHER_BUILDERS) => {}
            ("cmake" | "cmake3", _) => self.cmake(command, words).unwrap_or_else(|| {
                self.not_followed(
                    command,
                    ", whose script, preset or configuration was not found",
                )
            }),
            ("ctest", _) => self.ctest(command, words),
            ("make" | "gmake" | "mingw32-make" | "nmake", _) => self.make(command, "make", words),
            ("ninja", _) => self.make(command, "ninja", words),
            ("msbuild", _) => self
                .msbuild(command, words)
                .unwrap_or_else(|| self.other_builder(command, &name)),
            ("uv", "pip") => self.pip(command, &words[1..]),
            ("uv", "build") => self.package(command, &words[1..]),
            ("uv", "sync") | ("conda" | "mamba", "build" | "mambabuild") => {
                self.other_builder(command, &name)
            }
            _ if is_versioned("python") || name == "py" => self.python(command, words),
            _ if is_versioned("pip") => self.pip(command, words),
            ("pytest" | "py.test" | "unittest" | "lit", _) => {
                let is_about_output = |word: &Text| {
                    is_among(word.shown(), "-v -vv -vvv -s -q")
                        || ["--durations", "--junit", "--color"]
                            .iter()
                            .any(|flag| word.start().starts_with(flag))
                };
                let line: Vec<_> = [name.as_str().into()]
                    .into_iter()
                    .chain(words.iter().filter(|word| !is_about_output(word)).cloned())
                    .collect();
                self.test(command, None, &Text::join(&line, " "));
            }
            ("git", _) => self.git(command, words),
            (
                "docker",
                "pull" | "ps" | "images" | "stop" | "rm" | "kill" | "login" | "info" | "system",
            ) => {}
            ("docker", "push") => self.runs(Kind::Delivery, command),
            _ if is_among(&name, WITHOUT_BEARING) => {}
            _ if is_among(&name, PUBLISHERS) => self.runs(Kind::Delivery, command),
            _ if is_among(&name, FILE_TOOLS) => {
                if name == "rm" {
                    let removed: Vec<_> = words.iter().map(|word| command.name_of(word)).collect();
                    self.build_trees
                        .retain(|folder, _| !removed.contains(folder));
                }
                self.runs(Kind::Change, command);
            }
            _ if is_among(&name, INSTALLERS) => self.installer(command, words),
            _ if is_among(&name, OTHER_BUILDERS) => self.other_builder(command, &name),
            ("bash" | "sh" | "pwsh" | "powershell", _) if !words.is_empty() => self.foreign_script(
                command,
                &words[words.len().min(
                    words
                        .iter()
                        .take_while(|word| word.start().starts_with('-'))
                        .count()
                        + 1,
                ) - 1],
            ),
            _ if name.contains('.') || command.words[0].is_opaque() => {
                self.foreign_script(command, &command.words[0])
            }
            _ => self.runs(Kind::Check, command),
        }
    }

    fn other_builder(&mut self, command: &Command, tool: &str) {
        let arguments = ("arguments".to_owned(), Text::join(&command.words[1..], " "));
        self.opaque(command, tool, None, [arguments].into());
    }

    fn git(&mut self, command: &Command, words: &[Text]) {
        match Arguments::leading(words, "-c -C")
            .1
            .first()
            .map_or("", Text::shown)
        {
            "submodule" => self.act(Kind::Aid, "checks out submodules".into()),
            "push" => self.runs(Kind::Delivery, command),
            verb if is_among(
                verb,
                "config status log show rev-parse describe branch remote fetch",
            ) => {}
            verb => self.runs(
                if verb == "diff" {
                    Kind::Check
                } else {
                    Kind::Change
                },
                command,
            ),
        }
    }

    fn installer(&mut self, command: &Command, words: &[Text]) {
        let line = Arguments::parse(words, "-n --name -p --prefix -o");
        match line.operands.split_first() {
            Some((verb, packages)) if is_among(verb.shown(), "install create add") => packages
                .iter()
                .for_each(|package| self.installs(command, package)),
            Some((verb, _))
                if is_among(
                    verb.shown(),
                    "update clean list info activate deactivate init",
                ) => {}
            _ => self.runs(Kind::Change, command),
        }
    }

    /// Records one package.
    pub fn installs(&mut self, command: &Command, package: &Text) {
        self.toolkit(&command.site.image).see(package.start());
        let kind = if is_among(package.shown(), UTILITIES) {
            Kind::Aid
        } else {
            Kind::Package
        };
        self.act(
            kind.unless_toolchain(package.shown()),
            package.within("installs ", ""),
        );
    }

    /// A script that is not shell, or is not in the repository. Its name or text says whether it builds.
    pub fn foreign_script(&mut self, command: &Command, path: &Text) {
        let text = command
            .locate(path)
            .and_then(|path| self.repository.text(&path).ok());
        let starts_a_tool = |text: &str| {
            ["subprocess", "os.system"]
                .iter()
                .any(|call| text.contains(call))
                && has_word(text, "cmake nvcc ninja bdist")
        };
        let name = program_name(path);
        let is_named_so = ["build", "compile"]
            .iter()
            .any(|word| name.starts_with(word) || name.contains(&format!("{word}.")));
        if is_named_so && text.is_some() || text.as_deref().is_some_and(starts_a_tool) {
            let tool = command.name_of(path);
            self.other_builder(command, &tool);
        } else if text.is_some() {
            self.runs(Kind::Check, command);
        } else {
            self.not_followed(command, ", whose program is not in the repository");
        }
    }
}
