//! Running uv so that it can do nothing but choose versions.
//!
//! It gets names with versions, and the address of the relay. It runs in a private, empty folder,
//! with no settings and hardly a variable. In the place of Python it gets a script that only prints
//! a description of one, so there is nothing that it could build a package with.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use kernfit_model::canonical;
use kernfit_scan::Progress;
use pep440_rs::{Version, VersionSpecifiers};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    error::{ResolveError, VERSIONS},
    requirement::Wanted,
};

/// What a version manager's shim for uv needs, and Windows itself.
const PASSED_ON: [&str; 5] = ["PATH", "HOME", "PYENV_VERSION", "SYSTEMROOT", "COMSPEC"];
/// With this, uv has found that no versions fit together. Any other failure has another status.
const NO_SOLUTION: i32 = 1;
const POLL_EVERY: Duration = Duration::from_millis(2);

/// The uv that `UV` names, or that is installed beside this program, or else the one on `PATH`.
pub fn program(named: Option<&Path>) -> PathBuf {
    let name = format!("uv{}", env::consts::EXE_SUFFIX);
    let beside =
        || Some(env::current_exe().ok()?.with_file_name(&name)).filter(|path| path.is_file());
    let program = named.map(Path::to_owned);
    let program = program.or_else(|| env::var_os("UV").map(PathBuf::from));
    match program.or_else(beside) {
        // It runs in another folder.
        Some(path) if path.components().count() > 1 => std::path::absolute(&path).unwrap_or(path),
        program => program.unwrap_or_else(|| name.into()),
    }
}

fn failed(error: io::Error) -> ResolveError {
    ResolveError::Failed(format!("uv could not be run: {error}"))
}

/// What uv asks an interpreter. The values do not matter, since every marker and tag has been
/// evaluated before uv sees a package.
fn description(folder: &Path, script: &Path) -> String {
    let paths = json!({"platlib": "l", "purelib": "l", "include": "i", "scripts": "s", "data": ""});
    let os = json!({"name": "manylinux", "major": 2, "minor": 28});
    let arch = "x86_64";
    let markers = json!({
        "implementation_name": "cpython", "implementation_version": "3.12.0", "os_name": "posix",
        "platform_machine": arch, "platform_python_implementation": "CPython",
        "platform_release": "", "platform_system": "Linux", "platform_version": "",
        "python_full_version": "3.12.0", "python_version": "3.12", "sys_platform": "linux",
    });
    let (folder, script) = (folder.to_string_lossy(), script.to_string_lossy());
    let description = json!({
        "result": "success", "markers": markers, "scheme": paths, "virtualenv": paths,
        "sys_base_prefix": folder, "sys_base_exec_prefix": folder, "sys_prefix": folder,
        "sys_base_executable": script, "sys_executable": script, "stdlib": folder,
        "sys_path": [], "site_packages": [], "extension_suffixes": [], "file_inputs": [],
        "platform": {"os": os, "arch": arch}, "os": os, "arch": arch,
        "cpu_info": {"detected": {"kind": "flags", "flags": ""}},
        "standalone": false, "manylinux_compatible": true, "gil_disabled": false,
        "debug_enabled": false, "pointer_size": "64",
    });
    description.to_string()
}

/// Makes a folder in `parent` that only its owner can enter, with the script in it.
fn private_folder(parent: &Path) -> io::Result<(TempDir, PathBuf)> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    let owner_only = <fs::Permissions as std::os::unix::fs::PermissionsExt>::from_mode(0o700);
    #[cfg(unix)]
    builder.permissions(owner_only.clone());
    fs::create_dir_all(parent)?;
    let folder = builder.prefix("kernfit-").tempdir_in(parent)?;
    let (name, text) = match cfg!(windows) {
        true => ("python.bat", "@type python.json\r\n"),
        false => (
            "python",
            "#!/bin/sh\nread -r line <python.json\nprintf '%s' \"$line\"\n",
        ),
    };
    let script = folder.path().join(name);
    fs::write(&script, text)?;
    fs::write(
        script.with_extension("json"),
        description(folder.path(), &script),
    )?;
    #[cfg(unix)]
    {
        fs::set_permissions(&script, owner_only)?;
        nix::unistd::access(&script, nix::unistd::AccessFlags::X_OK)?;
    }
    Ok((folder, script))
}

/// What uv is asked.
pub(super) struct Question<'a> {
    /// The address of the relay.
    pub index: &'a str,
    pub requirements: &'a [Wanted],
    pub constraints: &'a [Wanted],
    pub resolution: Option<&'static str>,
    /// For pip, the relay lists a pre-release only where that would take it.
    pub takes_any_pre_release: bool,
}

/// A uv of a known release, in its folder.
pub(crate) struct SealedUv {
    program: PathBuf,
    folder: TempDir,
    script: PathBuf,
    progress: Arc<Progress>,
}

impl SealedUv {
    /// Its folder is a temporary one, or one in `spare` where no program can be run from there.
    pub fn new(
        named: Option<&Path>,
        spare: Option<&Path>,
        progress: &Arc<Progress>,
    ) -> Result<Self, ResolveError> {
        let made = private_folder(&env::temp_dir());
        let made = made.or_else(|error| private_folder(spare.ok_or(error)?));
        let (folder, script) = made.map_err(|error| {
            ResolveError::Failed(format!(
                "uv needs a folder from which programs can be run ({error}); name one in the variable TMPDIR"
            ))
        })?;
        let uv = Self {
            program: program(named),
            folder,
            script,
            progress: Arc::clone(progress),
        };
        let (_, said, _) = uv.run(uv.command().arg("--version"))?;
        let version = said.split_whitespace().nth(1).unwrap_or("of no release");
        let known: VersionSpecifiers = VERSIONS.parse().expect("the range is well formed");
        match version.parse().is_ok_and(|own| known.contains(&own)) {
            true => Ok(uv),
            false => Err(ResolveError::UvUnknown(version.to_owned())),
        }
    }

    fn command(&self) -> Command {
        let (mut uv, folder) = (Command::new(&self.program), self.folder.path());
        let passed_on = PASSED_ON.map(|name| Some((name, env::var_os(name)?)));
        uv.current_dir(folder)
            .env_clear()
            .envs(passed_on.into_iter().flatten())
            .envs(["TMPDIR", "TEMP", "UV_CREDENTIALS_DIR"].map(|name| (name, folder)))
            .env("NETRC", folder.join("no-logins"))
            // The relay has time limits and retries of its own.
            .envs([("UV_HTTP_TIMEOUT", "86400"), ("UV_HTTP_RETRIES", "0")])
            .envs([("UV_CONCURRENT_DOWNLOADS", "24"), ("NO_PROXY", "*")])
            .stdin(Stdio::null());
        uv
    }

    /// Its status, output and errors. Those go to files, so that no full pipe holds it up.
    fn run(&self, uv: &mut Command) -> Result<(Option<i32>, String, String), ResolveError> {
        let files = ["output", "errors"].map(|name| self.folder.path().join(name));
        uv.stdout(fs::File::create(&files[0]).map_err(failed)?);
        uv.stderr(fs::File::create(&files[1]).map_err(failed)?);
        let mut child = uv.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ResolveError::UvMissing,
            _ => failed(error),
        })?;
        loop {
            if let Some(status) = child.try_wait().map_err(failed)? {
                let [output, errors] = files.map(|file| fs::read_to_string(file).map_err(failed));
                return Ok((status.code(), output?, errors?));
            }
            if let Err(cancelled) = self.progress.pause(POLL_EVERY) {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(ResolveError::Failed(cancelled.to_string()));
            }
        }
    }

    /// The version that it chooses of each package.
    pub(super) fn solve(
        &self,
        question: &Question<'_>,
    ) -> Result<BTreeMap<String, Version>, ResolveError> {
        let write = |name, first: String, lines: &[Wanted]| {
            let lines = lines.iter().map(|line| format!("{}\n", **line));
            let text: String = [first].into_iter().chain(lines).collect();
            fs::write(self.folder.path().join(name), text).map_err(failed)
        };
        // Other users of the machine can see a command line, and the address is the relay's key.
        let index = format!("--index-url {}\n", question.index);
        write("requirements.in", index, question.requirements)?;
        write("constraints.in", String::new(), question.constraints)?;
        let mut uv = self.command();
        uv.args([
            "pip",
            "compile",
            "requirements.in",
            "--constraints=constraints.in",
        ])
        .args([
            "--no-config",
            "--no-cache",
            "--no-build",
            "--no-python-downloads",
        ])
        .args([
            "--no-header",
            "--no-annotate",
            "--no-progress",
            "--color=never",
        ])
        .args(
            question
                .takes_any_pre_release
                .then_some("--prerelease=allow"),
        )
        .args(question.resolution.map(|way| format!("--resolution={way}")))
        .arg("--python")
        .arg(&self.script);
        let (status, output, errors) = self.run(&mut uv)?;
        let pin = |line: &str| {
            let version = line.split_once("==")?.1.trim().parse().ok()?;
            Some((canonical(line), version))
        };
        let pins: Option<_> = output.lines().map(pin).collect();
        match (status, pins) {
            (Some(0), Some(pins)) => Ok(pins),
            (Some(NO_SOLUTION), _) => Err(ResolveError::NoSolution(explanation(&errors))),
            _ => Err(ResolveError::Failed(format!(
                "uv failed: {}",
                explanation(&errors)
            ))),
        }
    }
}

/// uv's message on one line. It is shown, and nothing is concluded from it.
fn explanation(errors: &str) -> String {
    let lines = errors.lines().map(str::trim);
    let lines = lines.filter(|line| !line.starts_with("warning:"));
    let words = lines.flat_map(str::split_whitespace);
    let words = words.filter(|word| !["error:", "×", "╰─▶"].contains(word));
    Vec::from_iter(words).join(" ").replace(" cause:", ":")
}
