//! Holding the toolchain of a build against its GPUs, before it starts and at each call of nvcc.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use itertools::Itertools;
use kernfit_report::rules;
use kernfit_target::{
    Gpu, Lack, Route, Target, Toolkits, Unit, Vendor, Version, route,
    toolchain::{HostCompiler, Nvcc, Toolchain, Unfit, unfit_for},
};
use lazy_regex::regex_captures;

use crate::{
    call::Call,
    folder::{Folder, Said},
    hook,
    narrowing::Narrowed,
};

/// `program` itself if it is a path, or else the first of that name on `PATH`.
pub fn located(program: &Path) -> Option<PathBuf> {
    let name = program.with_extension(env::consts::EXE_EXTENSION);
    if program.components().count() > 1 {
        return Some(name);
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders)
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
}

/// The CUDA release of the torch in `folder`.
fn cuda_of_torch(folder: &Path) -> Option<Version> {
    let text = fs::read_to_string(folder.join("version.py")).ok()?;
    regex_captures!(r#"(?m)^cuda\b[^=]*= ['"]([\d.]+)"#, &text)?
        .1
        .parse()
        .ok()
}

/// That of the torch whose headers `call` names.
pub fn framework_of(call: &Call) -> Option<Version> {
    call.arguments.iter().find_map(|word| {
        let (_, folder) =
            regex_captures!(r"^(?:-I|-isystem=?)?(.*torch)[/\\]include[/\\]?$", word)?;
        cuda_of_torch(folder.as_ref())
    })
}

/// That of the torch which the calling process has loaded. Its builder asks nvcc for its version, and
/// gives up before any compile.
pub fn framework_of_caller() -> Option<Version> {
    #[cfg(unix)]
    let maps = fs::read_to_string(format!(
        "/proc/{}/maps",
        std::os::unix::process::parent_id()
    ));
    #[cfg(not(unix))]
    let maps = std::io::Result::Ok(String::new());
    cuda_of_torch(
        regex_captures!(r" (/.*/torch)/lib/libc10\.so", &maps.ok()?)?
            .1
            .as_ref(),
    )
}

/// Asks the host compiler of `call`, once for each build.
fn host_compiler(call: &Call, folder: &Folder) -> Option<HostCompiler> {
    let named = call
        .value_of(&["-ccbin", "--compiler-bindir"])
        .map(PathBuf::from);
    let program = match named.or(env::var_os("NVCC_CCBIN").map(PathBuf::from)) {
        Some(folder) if folder.is_dir() => folder.join("gcc"),
        Some(program) => program,
        // nvcc puts its own folder first on PATH.
        None => Some(call.program().with_file_name("gcc"))
            .filter(|beside| beside.is_file())
            .unwrap_or("gcc".into()),
    };
    let mut known = folder.lock("host-compilers").ok()?;
    let lines = std::io::read_to_string(&known).ok()?;
    let mut asked = lines.lines().flat_map(serde_json::from_str::<(PathBuf, _)>);
    if let Some((_, host)) = asked.find(|(asked, _)| *asked == program) {
        return host;
    }
    let mut command = Command::new(&program);
    hook::detach(command.args(["-E", "-dD", "-x", "c++", "-include", "math.h", "-"]));
    let output = command.stdin(Stdio::null()).output().ok()?;
    let host = HostCompiler::of_preprocessed(&String::from_utf8_lossy(&output.stdout));
    writeln!(known, "{}", serde_json::to_string(&(program, &host)).ok()?).ok()?;
    host
}

/// One nvcc, and what it has to suit.
pub struct Fitness<'a> {
    pub nvcc: &'a Nvcc,
    pub fleet: &'a [Gpu],
    /// The CUDA release of the torch that is built against.
    pub framework: Option<Version>,
}

impl Fitness<'_> {
    fn said(&self, unfit: &Unfit, gpu: Option<&Gpu>) -> Said {
        let words =
            kernfit_check::unfit_words(unfit, self.nvcc.cuda, gpu, self.fleet, self.framework);
        Said {
            rule: rules::TOOLCHAIN_UNFIT.name.to_owned(),
            message: words.message,
            advice: words.advice,
            command: words.command,
            gpu: gpu.map(|gpu| gpu.name.clone()),
        }
    }

    /// What no flag can mend. A GPU that is newer than nvcc may still get PTX.
    pub fn whatever_the_flags(&self) -> Option<Said> {
        let nvidia = self
            .fleet
            .iter()
            .filter(|gpu| gpu.vendor() == Vendor::Nvidia);
        let mut unfit =
            nvidia.filter_map(|gpu| Some((unfit_for(self.nvcc.cuda, &gpu.device)?, Some(gpu))));
        let is_certain = |(unfit, _): &(Unfit, _)| {
            matches!(unfit, Unfit::Driver(_) | Unfit::Gpu(Lack::DroppedIn(_)))
        };
        let other = self
            .framework
            .filter(|own| own.major != self.nvcc.cuda.major);
        let (unfit, gpu) = unfit
            .find(is_certain)
            .or(other.map(|own| (Unfit::Framework(own), None)))?;
        Some(self.said(&unfit, gpu))
    }

    pub fn with_host_compiler(&self, call: &Call, folder: &Folder) -> Option<Said> {
        let toolchain = Toolchain {
            nvcc: self.nvcc.clone(),
            host: host_compiler(call, folder),
        };
        let takes_any = call.has(&[
            "-allow-unsupported-compiler",
            "--allow-unsupported-compiler",
        ]);
        let mut unfit = toolchain.unfit_in_itself(takes_any)?;
        // These hide the newer functions of glibc, or replace its headers.
        let hides = |word: &String| word.contains("-U_GNU_SOURCE") || word.contains("sysroot");
        if call.arguments.iter().any(hides) {
            unfit = Some(unfit).filter(|unfit| !matches!(unfit, Unfit::Library(_)))?;
        }
        Some(self.said(&unfit, None))
    }

    /// What the kept targets of one compile show. Only the `is_first` list is sure to be the general one.
    pub fn with_targets(&self, narrowed: &Narrowed<'_>, is_first: bool) -> Option<Said> {
        let cuda = self.nvcc.cuda;
        let toolkits = Toolkits {
            cuda: Some(cuda),
            rocm: None,
        };
        let targets: Vec<Target> = narrowed
            .kept
            .iter()
            .map(|asked| asked.target.clone())
            .collect_vec();
        let unit = Unit::planned(&targets, Some(cuda));
        let of_served = narrowed.served.iter().find_map(|gpu| {
            let choice = route(&unit, &gpu.device);
            let lack = choice
                .images
                .iter()
                .find_map(|at| toolkits.lack(&targets[*at]));
            let known = gpu
                .device
                .newest_cuda()
                .filter(|known| choice.route == Route::Blocked && *known < cuda);
            Some((lack.map(Unfit::Gpu).or(known.map(Unfit::Driver))?, *gpu))
        });
        let mut left_out = narrowed.left_out.iter().filter(|_| is_first);
        let (unfit, gpu) = of_served
            .or_else(|| left_out.find_map(|gpu| Some((unfit_for(cuda, &gpu.device)?, *gpu))))?;
        Some(self.said(&unfit, Some(gpu)))
    }
}

/// The refusal that is certain before `program` starts: it is nvcc, or the variables name just one toolkit.
pub fn before_the_start(program: &Path, fleet: &[Gpu]) -> Option<Said> {
    let itself =
        located(program).filter(|_| program.file_stem().is_some_and(|name| name == "nvcc"));
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
    let named = toolkits
        .map(|top| top.join("bin/nvcc"))
        .chain(["CUDACXX", "PYTORCH_NVCC"].into_iter().filter_map(variable));
    let named = named.collect_vec();
    // Make and CMake take the one on PATH, whatever torch's variables say.
    let on_path = located("nvcc".as_ref()).filter(|_| !named.is_empty());
    let candidates = itself.map_or(named.into_iter().chain(on_path).collect(), |nvcc| {
        vec![nvcc]
    });
    let all = candidates
        .iter()
        .map(|nvcc| kernfit_host::nvcc_at(&located(nvcc)?));
    let nvcc = all.into_iter().all_equal_value().ok()??;
    let is_for_nvidia = fleet.iter().all(|gpu| gpu.vendor() == Vendor::Nvidia);
    let fitness = Fitness {
        nvcc: &nvcc,
        fleet,
        framework: None,
    };
    fitness.whatever_the_flags().filter(|_| is_for_nvidia)
}
