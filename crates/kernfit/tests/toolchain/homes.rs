//! A real environment to mend, beside an index on the loopback address.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use serde_json::Value;

use crate::{
    indexes::{BAD, GOOD, Wheel, in_folder, index},
    making::Scratch,
    server::Server,
    tools::{output, root},
    trying::build_runtime,
};

pub struct Home {
    pub scratch: Scratch,
    pub server: Server,
}

pub fn wheel(name: &str, version: &str, requires: &str, module: &str, library: &str) -> Wheel {
    let files = [
        (format!("{module}/__init__.py"), ""),
        (format!("{module}/lib.so"), library),
    ];
    Wheel::of(
        name,
        version,
        requires,
        &files.each_ref().map(|(path, text)| (path.as_str(), *text)),
    )
}

pub fn plain(name: &str, version: &str, requires: &str) -> Wheel {
    Wheel::of(name, version, requires, &[(&format!("{name}.py"), "")])
}

/// Of `ops`, 2, 3, 7 and 8 work on a T4.
pub fn wheels() -> Vec<Wheel> {
    let ops = |version: u32| {
        let library = if [2, 3, 7, 8].contains(&version) {
            GOOD
        } else {
            BAD
        };
        wheel(
            "ops",
            &version.to_string(),
            if version == 3 { "small>=2" } else { "small" },
            "ops",
            library,
        )
    };
    let others = [
        plain("small", "1", ""),
        plain("small", "2", ""),
        plain("limit", "1", "ops>=4"),
        plain("user", "1", "ops<4"),
        plain("user", "2", "ops>=9"),
        wheel("array-cu13", "1", "", "array_module", BAD),
        wheel("array-cu12", "1", "", "array_module", GOOD),
        wheel("hopeless", "1", "", "hopeless", BAD),
    ];
    (1..=9).map(ops).chain(others).collect()
}

impl Home {
    /// With the environment `.venv`, which has `packages` and nothing that they require.
    pub fn new(wheels: Vec<Wheel>, packages: &str, venv: &[&str]) -> Self {
        let home = Self {
            scratch: Scratch::new(),
            server: index(wheels),
        };
        build_runtime(Path::new(&home.scratch.path("")), "runtime.so");
        home.tool(venv);
        for package in packages.split_whitespace() {
            home.tool(&["uv", "pip", "install", "--no-deps", package]);
        }
        home
    }

    pub fn of_uv(packages: &str) -> Self {
        Self::new(wheels(), packages, &["uv", "venv", "--python", "python3"])
    }

    fn prepared(&self, mut command: Command) -> Command {
        let (index, path) = (self.server.url("simple"), std::env::var("PATH").unwrap());
        command
            .current_dir(self.scratch.path(""))
            .env_remove("VIRTUAL_ENV")
            .env_remove("PIP_FIND_LINKS")
            // Tests change installed files, and a link would change uv's cache with them.
            .env("UV_LINK_MODE", "copy");
        command.envs([
            ("PIP_INDEX_URL", &index),
            ("UV_DEFAULT_INDEX", &index),
            ("UV_CACHE_DIR", &self.scratch.path("cache")),
        ]);
        command
            .env(
                "PATH",
                format!("{}:{path}", root().join("uv/bin").display()),
            )
            .env("LD_PRELOAD", self.scratch.path("runtime.so"));
        command
    }

    pub fn tool(&self, words: &[&str]) -> String {
        output(self.prepared(Command::new(words[0])).args(&words[1..]))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.prepared(in_folder(&self.scratch));
        command
            .args(arguments.split(' '))
            .args("--gpu T4 --format json".split(' '));
        command
    }

    pub fn kernfit(&self, arguments: &str) -> (i32, Value) {
        let done = self.command(arguments).output().unwrap();
        (
            done.status.code().unwrap(),
            serde_json::from_slice(&done.stdout).unwrap(),
        )
    }

    pub fn installed(&self) -> String {
        let listed = self.tool(&["uv", "pip", "freeze", "--quiet"]);
        Vec::from_iter(
            listed
                .lines()
                .filter(|line| !line.starts_with("pip") && !line.starts_with("setuptools")),
        )
        .join(" ")
    }

    /// Every file of the environment and of the project, with its bytes.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let listed = output(
            Command::new("find")
                .args([".venv", "pyproject.toml", "uv.lock"])
                .current_dir(self.scratch.path("")),
        );
        let bytes = |path: &str| {
            fs::read(self.scratch.path(path))
                .ok()
                .filter(|_| !path.contains("bin/python"))
                .unwrap_or_default()
        };
        listed
            .lines()
            .filter(|path| !path.contains("__pycache__"))
            .map(|path| (path.to_owned(), bytes(path)))
            .collect()
    }

    pub fn with_project(self, dependencies: &str) -> Self {
        let text = format!(
            "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n# What it needs.\ndependencies = [{dependencies}]\n"
        );
        self.scratch.file("pyproject.toml", text.as_bytes());
        self.tool(&["uv", "sync"]);
        self
    }
}
