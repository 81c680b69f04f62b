//! What a program amounts to. One that is not listed here may do anything, and is compared word for word.

use super::reader::Reader;
use crate::{
    arguments::{Arguments, is_option, program_name, spelt},
    names::{begins, has_word, is_among, mentions},
    text::{Text, line},
    trace::{Command, Kind, Variables},
};

/// They change nothing that a build or a test reads.
const WITHOUT_BEARING: &str = "ls mkdir chmod chown chgrp cat head tail wc sort uniq cut tr date sleep df du free lscpu sysctl uname \
    hostname whoami printenv env file dirname basename realpath readlink printf ccache sccache ps tree stat dir seq \
    which where command type id nvidia-smi rocminfo rocm-smi sycl-ls lspci lsb_release hipconfig write-host write-output get-childitem";
const FILE_TOOLS: &str = "cp mv rm ln rmdir touch tee sed patch tar zip unzip gzip xz 7z strip copy xcopy del \
    copy-item move-item remove-item new-item expand-archive compress-archive";
const INSTALLERS: &str =
    "apt apt-get yum dnf apk zypper pacman brew choco conda mamba micromamba vcpkg dpkg rpm";
/// Packages that any build may need, and that choose nothing.
const UTILITIES: &str = "cmake ninja ninja-build ccache sccache pip wheel setuptools build git wget curl make pytest pytest-cov";
const FOLLOWED: &str = "cmake ctest make ninja python py pip uv pytest";
const OTHER_BUILDERS: &str = "cargo bazel bazelisk buck2 meson scons xmake msbuild xcodebuild swift gradle gradlew mvn go tox nox maturin \
    hatch poetry pdm conan spack colcon conda-build rattler-build pixi nix dotnet nvcc hipcc icpx gcc g++ cc c++ clang clang++ cl";
const DOCKER_CHORES: &str = "pull ps images stop rm kill login info system";
const UNATTENDED: &str =
    "-y --yes -q -qq --quiet -o --no-install-recommends --noconfirm --no-cache";
const PUBLISHERS: &str = "twine anaconda aws gh gsutil scp";

impl Reader {
    /// Reads one command.
    pub fn program(&mut self, command: &Command) {
        let (name, words) = (program_name(&command.words[0]), &command.words[1..]);
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is = |names| is_among(&name, names);
        let is_plain = || command.words[0].is(&format!("{stem} {stem}3 {stem}.exe"));
        // `python3.9` and `/opt/rocm-6.4/bin/hipcc` are choices.
        if (is_among(stem, FOLLOWED) || is(OTHER_BUILDERS)) && !is_plain() {
            self.step(Kind::Toolchain, &command.words[0].after("uses "));
        }
        match (stem, words.first().map_or("", Text::shown)) {
            (_, "--version" | "-version" | "--help" | "version" | "-V" | "-dM") => {}
            (_, "-v" | "--verbose") if words.len() == 1 && is(OTHER_BUILDERS) => {}
            ("cmake", _) => self.cmake(command, words).unwrap_or_else(|| {
                self.not_followed(command, "whose script, preset or build folder was not read");
            }),
            ("ctest", _) => self.ctest(command, words),
            ("make" | "gmake" | "mingw32-make" | "nmake", _) => self.make(command, "make", words),
            ("ninja", _) => self.make(command, "ninja", words),
            ("uv", "pip") => self.pip(command, &words[1..]),
            ("uv", "build") => self.package(command, &words[1..]),
            ("uv", "sync") | ("conda" | "mamba", "build") => self.other_builder(command, &name),
            ("python" | "py", _) => self.python(command, words),
            ("pip", _) => self.pip(command, words),
            ("pytest" | "unittest" | "lit", _) => {
                let mut words = [&[stem.into()], words].concat();
                words.retain(|word| !word.is("-v -vv -vvv -s -q"));
                words.retain(|word| !begins(word.start(), "--durations --junit --color"));
                self.test(command, None, &line(words));
            }
            ("git", _) => self.git(command, words),
            ("docker", "push") => self.runs(Kind::Delivery, command),
            ("docker", verb) if is_among(verb, DOCKER_CHORES) => {}
            _ if is(WITHOUT_BEARING) => {}
            _ if is(PUBLISHERS) => self.runs(Kind::Delivery, command),
            _ if is(FILE_TOOLS) => {
                for word in words.iter().filter(|_| name == "rm") {
                    self.build_trees.remove(&command.name_of(word));
                }
                self.runs(Kind::Change, command);
            }
            _ if is(INSTALLERS) => self.installer(command, words),
            _ if is(OTHER_BUILDERS) => self.other_builder(command, &name),
            ("bash" | "sh" | "pwsh" | "powershell", _) => {
                let script = words.iter().find(|word| !is_option(word));
                self.foreign_script(command, script.unwrap_or(&command.words[0]));
            }
            _ if name.contains('.') || command.words[0].is_opaque() => {
                self.foreign_script(command, &command.words[0]);
            }
            _ => self.runs(Kind::Check, command),
        }
    }

    fn other_builder(&mut self, command: &Command, tool: &str) {
        let arguments = ("arguments".to_owned(), line(&command.words[1..]));
        self.opaque(command, tool, &".".into(), [arguments].into());
    }

    fn git(&mut self, command: &Command, words: &[Text]) {
        let line = Arguments::parse(words, "-c -C");
        match line.operands.first().map_or("", Text::shown) {
            "submodule" if !line.has("--remote") => {
                self.act(Kind::Aid, "checks out submodules".into())
            }
            "push" => self.runs(Kind::Delivery, command),
            "diff" => self.runs(Kind::Check, command),
            verb if is_among(verb, "config status log show rev-parse describe fetch") => {}
            _ => self.runs(Kind::Change, command),
        }
    }

    fn installer(&mut self, command: &Command, words: &[Text]) {
        let given = Arguments::parse(words, "-n --name -p --prefix -o -c --channel");
        match &given.operands[..] {
            [verb, packages @ ..] if verb.is("install create add") => {
                self.installs(command, packages, &given.others(UNATTENDED));
            }
            [verb, ..] if verb.is("update clean list info init") => {}
            _ => self.runs(Kind::Change, command),
        }
    }

    /// An option, such as an index, may put another package in the place of the usual one.
    pub fn installs(&mut self, command: &Command, packages: &[Text], options: &Variables) {
        for option in options.iter().map(spelt) {
            // A conda channel brings a toolkit. An index of wheels does not.
            let channel = option.start().strip_prefix("-c=").unwrap_or("");
            self.toolkit(&command.site.image).see(channel);
            self.act(Kind::Change, option.after("installs with "));
        }
        for package in packages {
            self.toolkit(&command.site.image).see(package.start());
            let kind = match package.is(UTILITIES) {
                true => Kind::Aid,
                false => Kind::Package.unless_toolchain(package.shown()),
            };
            self.act(kind, package.after("installs "));
        }
    }

    /// A script that is not shell, or is not in the repository. Its name or text says whether it builds.
    pub fn foreign_script(&mut self, command: &Command, path: &Text) {
        let read = |path: String| self.repository.text(&path).ok();
        let Some(text) = command.locate(path).and_then(read) else {
            return self.not_followed(command, "whose program is not in the repository");
        };
        let name = program_name(path);
        if begins(&name, "build compile")
            || mentions(&name, "build. compile.")
            || mentions(&text, "subprocess os.system") && has_word(&text, "cmake nvcc ninja bdist")
        {
            self.other_builder(command, &command.name_of(path));
        } else {
            self.runs(Kind::Check, command);
        }
    }
}
