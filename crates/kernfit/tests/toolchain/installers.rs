//! Seeded requirements files and indexes, on which kernfit has to take the very files that the real
//! pip and the real uv take. `KERNFIT_SEEDS=100..400` runs other seeds.

use std::{collections::BTreeSet, env, process::Command};

use serde_json::Value;

use crate::{
    indexes::{GOOD, Wheel, in_folder, index, names_asked},
    making::{Scratch, noise, sha256},
    server::Server,
    support::{each, run},
    tools::{output, root},
};

const NAMES: [&str; 6] = ["app", "base-lib", "core", "data", "ext", "fast"];
const VERSIONS: [&str; 7] = [
    "1.0",
    "1.0+cu118",
    "1.5",
    "2.0rc1",
    "2.0",
    "2.0.post1",
    "3.0a1",
];
const BOUNDS: [&str; 12] = [
    "", "", "", "", "", ">=1", "<2", "==1.0", "~=1.0", "!=2.0", "==2.*", ">=2.0rc1",
];
const TAGS: [&str; 5] = [
    "py3-none-any",
    "py3-none-any",
    "py3-none-manylinux_2_17_x86_64",
    "cp38-abi3-manylinux_2_28_x86_64",
    "py3-none-win_amd64",
];
const MARKERS: [&str; 8] = [
    "",
    "",
    "",
    "",
    "",
    "; python_version >= '3'",
    " ; sys_platform == \"win32\"",
    ";os_name=='posix' and python_version<'4'",
];

/// Seeds of rare cases: pip takes a dependency back, a hash chooses among local versions, an index is
/// named twice, and `--pre` follows `--only-final`.
const RARE: [usize; 5] = [224, 247, 318, 423, 502];

struct Dice(std::vec::IntoIter<u8>);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.0.next().unwrap()) % count
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

/// Three indexes, and what is asked of them.
struct Case {
    scratch: Scratch,
    indexes: Vec<Server>,
    /// Each wheel, with the name by which both answers are compared and its address.
    wheels: Vec<(String, String, Wheel)>,
    variables: Vec<(&'static str, String)>,
}

fn wheel(dice: &mut Dice, position: usize, version: &str, place: usize) -> (String, Wheel) {
    // Both installers take one release to require the same wherever it is found.
    let mut own = Dice(noise(&format!("{position}{version}"), 99).into_iter());
    let mut more = "Provides-Extra: more\n".to_owned();
    for later in NAMES[position + 1..].iter() {
        let condition = own.pick(&["", "", "; extra == 'more'", "; os_name == 'nt'"]);
        let line = format!(
            "Requires-Dist: {later}{}{condition}\n",
            own.pick(&BOUNDS[..7])
        );
        more.extend(own.one_in(3).then_some(line));
    }
    let (name, tag) = (NAMES[position], dice.pick(&TAGS));
    let label = format!("{name}/{version}-{tag}-of-index-{place}.so");
    let mut wheel = Wheel::with(name, version, tag, &more, &[(&label, GOOD)]);
    let odd = ["data-yanked=''", "data-requires-python='&gt;=3.99'"];
    wheel
        .attributes
        .extend(dice.one_in(8).then(|| dice.pick(&odd)));
    (label, wheel)
}

impl Case {
    fn new(seed: usize, is_for_pip: bool) -> Self {
        let dice = &mut Dice(noise(&seed.to_string(), 4000).into_iter());
        let mut case = Self {
            scratch: Scratch::new(),
            indexes: Vec::new(),
            wheels: Vec::new(),
            variables: Vec::new(),
        };
        for place in 0..3 {
            let mut own = Vec::new();
            for position in 0..NAMES.len() {
                let has_it = place == 0 || dice.one_in(2);
                for version in VERSIONS {
                    let is_there = has_it && !dice.one_in(3);
                    own.extend(is_there.then(|| wheel(dice, position, version, place)));
                }
            }
            let server = index(own.iter().map(|(_, wheel)| wheel.clone()).collect());
            let placed = |(label, wheel): (_, Wheel)| (label, server.url(&wheel.file), wheel);
            case.wheels.extend(own.into_iter().map(placed));
            case.indexes.push(server);
        }
        let lines = match is_for_pip {
            true => case.settings_of_pip(dice),
            false => case.settings_of_uv(dice),
        };
        case.write_requirements(dice, lines, is_for_pip);
        case
    }

    fn address(&self, place: usize) -> String {
        self.indexes[place].url("simple")
    }

    /// Gives the lines of options for the requirements file.
    fn settings_of_pip(&mut self, dice: &mut Dice) -> Vec<String> {
        let [main, second, third] = [0, 1, 2].map(|place| self.address(place));
        let section = dice.pick(&["global", "install"]);
        let mut file = format!("[{section}]\n");
        match dice.one_in(2) {
            true => self.variables.push(("PIP_INDEX_URL", main.clone())),
            false => file += &format!("{} = {main}\n", dice.pick(&["index-url", "index_url"])),
        }
        match dice.below(5) {
            0 => self.variables.push(("PIP_EXTRA_INDEX_URL", second.clone())),
            1 => file += &format!("extra-index-url =\n    {second}\n    {third}\n"),
            _ => {}
        }
        let ending = ["\n", "\r\n", "\r"][file.len() % 3];
        self.scratch
            .file(".config/pip/pip.conf", file.replace('\n', ending));
        let name = dice.pick(&NAMES);
        let options = [
            format!("--extra-index-url {second}"),
            format!("--extra-index-url={third}/"),
            format!("--trusted-host 127.0.0.1 --extra-index-url {third}"),
            format!("--extra-index '{second}'"),
            format!("--index {main}"),
            format!("--pre --index-url {main}"),
            format!("-i{main} --extra-index-url {second}"),
            format!("-f {third}/{name}/"),
            "--pre".to_owned(),
            "--prefer-binary".to_owned(),
            "--only-binary :all:".to_owned(),
            format!("--all-releases {name}"),
            format!("--only-final {name}"),
        ];
        (0..dice.below(4)).map(|_| dice.pick(&options)).collect()
    }

    fn settings_of_uv(&mut self, dice: &mut Dice) -> Vec<String> {
        let [main, second, third] = [0, 1, 2].map(|place| self.address(place));
        let strategies = ["first-index", "first-index", "unsafe-best-match"];
        let mut file = format!("index-strategy = '{}'\n", dice.pick(&strategies));
        file.extend(dice.one_in(5).then_some("prerelease = 'allow'\n"));
        match dice.one_in(2) {
            true => self.variables.push(("UV_DEFAULT_INDEX", main)),
            false => file += &format!("[[index]]\nurl = '{main}'\ndefault = true\n"),
        }
        let mut lines = Vec::new();
        for address in [second, third] {
            match dice.below(4) {
                0 if !self.variables.iter().any(|(name, _)| *name == "UV_INDEX") => {
                    self.variables.push(("UV_INDEX", address));
                }
                1 => file += &format!("[[index]]\nurl = '{address}'\n"),
                2 => lines.push(format!("--extra-index-url {address}")),
                _ => {}
            }
        }
        self.scratch.file("uv.toml", file);
        lines
    }

    fn write_requirements(&mut self, dice: &mut Dice, mut lines: Vec<String>, is_for_pip: bool) {
        let requirement = |dice: &mut Dice, extras: &[&str]| {
            let name = dice.pick(&NAMES);
            let name = dice.pick(&[name.to_owned(), name.replace('-', "_").to_uppercase()]);
            let (extras, space) = (dice.pick(extras), dice.pick(&["", " ", " \\\n  "]));
            let (bounds, marker) = (dice.pick(&BOUNDS), dice.pick(&MARKERS));
            // uv refuses a line that is continued within a requirement.
            let space = if bounds.is_empty() || !is_for_pip {
                ""
            } else {
                space
            };
            let comment = dice.pick(&["", "  # why", "\n", "\n# -e ."]);
            format!("{name}{extras}{space}{bounds}{marker}{comment}")
        };
        lines.push(dice.pick(&NAMES).to_owned());
        lines.extend((0..dice.below(3)).map(|_| requirement(dice, &["", "", "[more]"])));
        let mut inner = requirement(dice, &[""]);
        inner.extend((is_for_pip && dice.one_in(2)).then_some("\n-r last.txt"));
        self.scratch.file("more/inner.txt", inner);
        self.scratch.file("more/last.txt", requirement(dice, &[""]));
        let includes = [
            "-r more/inner.txt",
            "-c more/inner.txt",
            "--constraint=more/inner.txt",
        ];
        lines.extend(dice.one_in(2).then(|| dice.pick(&includes).to_owned()));
        let (_, address, wheel) = dice.pick(&self.wheels);
        let named = [address.clone(), format!("{} @ {address}", wheel.name)];
        lines.extend(
            // Unlike `uv pip install`, `uv pip compile` takes a named wheel of any platform.
            (dice.one_in(10) && (is_for_pip || !address.contains("win")))
                .then(|| dice.pick(&named)),
        );
        if is_for_pip && dice.one_in(8) {
            let digest = dice.pick(&[sha256(&wheel.bytes), sha256(&wheel.bytes), "0".repeat(64)]);
            let version = wheel.file.split('-').nth(1).unwrap();
            lines.retain(|line| line.starts_with('-') && !line.contains("inner"));
            lines.push(format!(
                "{}=={version} \\\n  --hash=sha256:{digest}",
                wheel.name
            ));
        }
        let turn = dice.below(lines.len());
        lines.rotate_left(turn);
        let text = lines
            .join("\n")
            .replace('\n', dice.pick(&["\n", "\n", "\r\n"]));
        let mark = dice.pick(&["", "", "", "\u{feff}"]);
        self.scratch
            .file("requirements.txt", format!("{mark}{text}"));
    }

    /// What `command` printed, and which names it asked each index for.
    fn ask(&self, command: &mut Command) -> (Result<String, String>, Vec<BTreeSet<String>>) {
        let before: Vec<_> = self
            .indexes
            .iter()
            .map(|one| one.requests().len())
            .collect();
        command.current_dir(self.scratch.path(""));
        let run = run(command
            .env("HOME", self.scratch.path(""))
            .envs(self.variables.clone()));
        let asked = self.indexes.iter().zip(before);
        let asked = asked.map(|(index, first)| names_asked(index, first));
        let answer = match run.status {
            0 => Ok(run.stdout),
            _ => Err((run.stdout + &run.stderr).chars().take(700).collect()),
        };
        (answer, asked.collect())
    }

    fn label_at(&self, address: &str) -> String {
        let address = address.replace("%2B", "+");
        let mut wheels = self.wheels.iter();
        wheels
            .find(|(_, own, _)| address.starts_with(own))
            .unwrap()
            .0
            .clone()
    }
}

/// `installer` gives the command that installs, and the addresses of the files in what that prints.
fn compare(name: &str, installer: impl Fn(&str) -> Command, taken: impl Fn(&str) -> Vec<String>) {
    let script = "import sys; print(sys.executable, '%d.%d' % sys.version_info[:2])";
    let about = output(Command::new("python3").args(["-c", script]));
    let (python, version) = about.trim().rsplit_once(' ').unwrap();
    let seeds = env::var("KERNFIT_SEEDS").unwrap_or("0..40".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let (mut differences, mut solved) = (Vec::new(), 0);
    for seed in seeds.clone().chain(RARE) {
        let case = Case::new(seed, name == "pip");
        let (answer, its_names) = case.ask(&mut installer(python));
        let expected = answer.map(|text| {
            BTreeSet::from_iter(taken(&text).iter().map(|address| case.label_at(address)))
        });
        let flags = [
            "inspect",
            "-r",
            "requirements.txt",
            "--format",
            "json",
            "--python",
        ];
        let (answer, own_names) = case.ask(in_folder(&case.scratch).args(flags).arg(version));
        let found = answer.map(|text| {
            let report: Value = serde_json::from_str(&text).unwrap();
            BTreeSet::from_iter(
                each(&report["files"], "member")
                    .into_iter()
                    .map(str::to_owned),
            )
        });
        let asked_anywhere: BTreeSet<_> = its_names.iter().flatten().collect();
        let is_discreet = own_names.iter().zip(&its_names).all(|(own, its)| {
            own.iter()
                .all(|name| its.contains(name) || !asked_anywhere.contains(name))
        });
        solved += usize::from(expected.is_ok());
        if found.as_ref().ok() != expected.as_ref().ok() || (expected.is_ok() && !is_discreet) {
            let files = [
                "requirements.txt",
                "more/inner.txt",
                "uv.toml",
                ".config/pip/pip.conf",
            ];
            let files = files.map(|file| std::fs::read_to_string(case.scratch.path(file)).ok());
            differences.push(format!(
                "seed {seed}: {files:?} {:?}\n  {name} takes {expected:?}, and asks for {its_names:?}\n  kernfit takes {found:?}, and asks for {own_names:?}",
                case.variables
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(solved * 2 > seeds.len() && solved < seeds.len() + RARE.len());
}

#[test]
#[ignore = "needs pip and uv"]
fn a_requirements_file_means_what_it_means_to_pip() {
    let pip = |python: &str| {
        let mut pip = Command::new(python);
        let flags = "-m pip install --dry-run --ignore-installed --quiet --report - --no-cache-dir --disable-pip-version-check -r requirements.txt";
        pip.env_clear()
            .env("PYTHONPATH", root().join("pip"))
            .args(flags.split(' '));
        pip
    };
    compare("pip", pip, |text| {
        let report: Value = serde_json::from_str(text).unwrap();
        let taken = report["install"].as_array().unwrap().iter();
        taken
            .map(|one| one["download_info"]["url"].as_str().unwrap().to_owned())
            .collect()
    });
}

#[test]
#[ignore = "needs uv"]
fn in_a_project_of_uvs_the_files_are_those_that_uv_takes() {
    let uv = |python: &str| {
        let mut uv = Command::new(root().join("uv/bin/uv"));
        let flags = "pip compile requirements.txt --no-cache --format pylock.toml --python";
        uv.env_clear().args(flags.split(' ')).arg(python);
        uv
    };
    compare("uv", uv, |text| {
        let lock: toml::Table = text.parse().unwrap();
        let address = |package: &toml::Value| {
            let file = package
                .get("archive")
                .unwrap_or_else(|| &package["wheels"][0]);
            file["url"].as_str().unwrap().to_owned()
        };
        lock["packages"]
            .as_array()
            .unwrap()
            .iter()
            .map(address)
            .collect()
    });
}
