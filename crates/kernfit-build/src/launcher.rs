//! One call of a compiler within a build: refused, narrowed, admitted, run and told.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    path,
    process::Command,
};

use itertools::Itertools;
use kernfit_config::Config;
use kernfit_report::{rules, words};
use kernfit_target::{Gpu, Target, Toolkits, list::spell};
use kernfit_time::{record::is_gpu_file, run};

use crate::{
    Error, about,
    call::{Asked, Call},
    fitness::{self, Fitness},
    folder::{Cost, Event, Folder, Orders, Said, Seen},
    hook,
    memory::{self, Class},
    narrowing::{Compile, component_of},
    rehearsal,
};

const REFUSALS: &str = "refusals";
const LISTS: &str = "lists";
/// The status of a process that was ended by `SIGKILL`.
const KILLED: u8 = 137;

/// Whether a `kernfit build` above this process wants its compiles.
pub fn is_within_a_build() -> bool {
    Folder::above().is_some()
}

/// Runs the compiler that `words` name as the build above wants it, and gives its exit status.
pub fn launch(words: &[OsString]) -> Result<u8, Error> {
    let (Some(folder), [_, ..]) = (Folder::above(), words) else {
        return Ok(run::launch(words, None)?);
    };
    let launcher = Launcher {
        orders: folder.orders()?,
        call: Call::new(words),
        folder,
    };
    launcher.launch()
}

struct Launcher {
    folder: Folder,
    orders: Orders,
    call: Call,
}

fn targets(asked: &[Asked]) -> Vec<Target> {
    Target::in_order(asked.iter().map(|asked| &asked.target))
}

impl Launcher {
    fn launch(&self) -> Result<u8, Error> {
        let Self {
            call,
            orders,
            folder,
        } = self;
        if call.is_wrapper() {
            let mut command = call.command();
            hook::pass_through(&mut command);
            // A dry run's links fail, and the files after them are still to be seen.
            command.args(
                call.is_ninja()
                    .then_some("-k0")
                    .filter(|_| !call.has(&["-t"])),
            );
            return Ok(run::run(&mut command)?.status);
        }
        let nvcc = call
            .is_nvcc()
            .then(|| kernfit_host::nvcc_at(&fitness::located(call.program())?));
        let nvcc = nvcc.flatten();
        let fitness = nvcc
            .as_ref()
            .filter(|_| !orders.ignores_toolchain)
            .map(|nvcc| Fitness {
                nvcc,
                fleet: &orders.gpus,
                framework: fitness::framework_of(call).or_else(fitness::framework_of_caller),
            });
        if call.is_question() {
            let suspected = fitness.and_then(|fitness| fitness.whatever_the_flags());
            suspected
                .map(|said| folder.tell(&Event::Suspected(said)))
                .transpose()?;
            let mut command = call.command();
            hook::detach(&mut command);
            return Ok(run::run(&mut command)?.status);
        }
        if folder.has(REFUSALS) && !call.is_probe() {
            return Ok(1);
        }
        let is_cuda = is_gpu_file(&call.source) || call.value_of(&["-x", "--x"]) == Some("cu");
        let fitness = fitness.filter(|_| is_cuda);
        let unfit = fitness.as_ref().and_then(|fitness| {
            fitness
                .whatever_the_flags()
                .or_else(|| fitness.with_host_compiler(call, folder))
        });
        match unfit {
            // CMake may go on to try other flags, or another compiler.
            Some(said) if call.is_probe() => folder.tell(&Event::Suspected(said))?,
            Some(said) => return self.refuse(said),
            None => {}
        }
        if call.is_probe() {
            let mut command = call.command();
            hook::detach(&mut command);
            return Ok(run::run(&mut command)?.status);
        }
        let toolkits = Toolkits {
            cuda: nvcc.as_ref().map(|nvcc| nvcc.cuda),
            rocm: None,
        };
        let asked = call.asked(toolkits.cuda).unwrap_or_default();
        let mut kept = None;
        if !asked.is_empty() && !call.writes_loose_code() {
            let config = orders.config.as_deref().map(Config::load).transpose()?;
            let config = config.unwrap_or_default();
            let paths = [&*call.source, &call.output.to_string_lossy()];
            let compile = Compile {
                asked: &asked,
                is_nvcc: call.is_nvcc(),
                is_relocatable: call.is_relocatable(),
                toolkits,
                component: component_of(&config, &paths),
            };
            let narrowed = compile.narrow(&orders.gpus, orders.adds_targets);
            let is_first = folder.count(LISTS)? == 0;
            if let Some(said) =
                fitness.and_then(|fitness| fitness.with_targets(&narrowed, is_first))
            {
                return self.refuse(said);
            }
            for gpu in narrowed.left_out.iter().filter(|_| !call.source.is_empty()) {
                folder.tell(&Event::Warned(self.left_out(gpu, &asked, toolkits)))?;
            }
            kept = Some(narrowed.kept).filter(|kept| *kept != asked);
        }
        let is_for_gpus = !call.source.is_empty() && (is_cuda || !asked.is_empty());
        let absolute = |path| path::absolute(path).unwrap_or_default();
        let seen = is_for_gpus.then(|| Seen {
            file: call.source.clone(),
            output: absolute(&*call.output),
            folder: env::current_dir().unwrap_or_default(),
            asked: targets(&asked),
            built: targets(kept.as_ref().unwrap_or(&asked)),
            cost: None,
            full_cost: None,
        });
        if orders.is_dry_run && (is_for_gpus || rehearsal::takes_a_stub(call, folder)) {
            let compile = |command: &dyn Fn() -> Command, list: &[Target]| {
                Ok(self.compile(command, Some(list), false)?.1)
            };
            return rehearsal::rehearse(call, folder, compile, kept.as_deref(), seen);
        }
        let built = seen.as_ref().map(|seen| &seen.built[..]);
        let (status, cost) = self.compile(|| call.changed(kept.as_deref(), None), built, true)?;
        if let Some(seen) = seen {
            folder.tell(&Event::Compiled(Seen { cost, ..seen }))?;
        }
        if status == 0 && call.links() && folder.has(LISTS) {
            self.keep_linked()?;
        }
        Ok(status)
    }

    fn refuse(&self, said: Said) -> Result<u8, Error> {
        let _ = writeln!(io::stderr(), "kernfit: {}", words::printable(&said.message));
        self.folder.count(REFUSALS)?;
        self.folder.tell(&Event::Refused(said)).map(|()| 1)
    }

    fn left_out(&self, gpu: &Gpu, asked: &[Asked], toolkits: Toolkits) -> Said {
        let (call, vendor) = (&self.call, gpu.vendor());
        let own = [kernfit_plan::own_target(gpu, toolkits)];
        let is_torchs = call
            .arguments
            .iter()
            .any(|word| word.starts_with("-DTORCH_EXTENSION_NAME"));
        let setting = match (
            is_torchs,
            call.output.to_string_lossy().contains("CMakeFiles"),
        ) {
            (true, _) => spell::torch(&own, vendor)
                .ok()
                .map(|list| format!("{}={list}", spell::torch_variable(vendor))),
            (_, true) => spell::cmake_variable(vendor)
                .zip(spell::cmake(&own, vendor).ok())
                .map(|(variable, list)| format!("-D{variable}={list}")),
            _ => None,
        };
        let by_variable = setting
            .map(|setting| format!("Build with {setting}. If the project ignores that, add"));
        Said {
            rule: rules::LIST_LACKS_GPU.name.to_owned(),
            message: format!(
                "The build's list has no code for {gpu}: it is {}.",
                targets(asked).iter().join(", ")
            ),
            advice: format!(
                "{} --add-targets to `kernfit build`, which compiles for {} too.",
                by_variable.as_deref().unwrap_or("Add"),
                own[0]
            ),
            command: None,
            gpu: Some(gpu.name.clone()),
        }
    }

    /// Runs a compile once there is room, and again alone if the system kills it. `built` is `None`
    /// for the host's code. The cost is `None` unless it succeeds.
    fn compile(
        &self,
        command: impl Fn() -> Command,
        built: Option<&[Target]>,
        is_recorded: bool,
    ) -> Result<(u8, Option<Cost>), Error> {
        let Self { call, folder, .. } = self;
        let threads = call
            .value_of(&["-t", "--threads"])
            .and_then(|count| count.parse().ok());
        let class = built.map_or(Class::Host, |built| {
            let most = built.len().max(1) as u64;
            Class::Gpu(threads.map_or(1, |threads: u64| {
                if threads == 0 {
                    most
                } else {
                    threads.min(most)
                }
            }))
        });
        let attempt = |room: Option<Class>| -> Result<_, Error> {
            let _room = about(&folder.0, memory::admit(folder, room))?;
            let (mut command, kills) = (command(), memory::kills());
            hook::detach(&mut command);
            let (ended, record) = run::measure(&mut command)?;
            if let Some(peak) = ended.peak_bytes.filter(|_| !call.source.is_empty()) {
                about(&folder.0, class.learn(folder, peak))?;
            }
            let was_killed =
                ended.status == KILLED || (ended.status != 0 && memory::kills() > kills);
            Ok((ended, record, was_killed))
        };
        let (mut ended, mut record, was_killed) = attempt(Some(class))?;
        if was_killed {
            folder.tell(&Event::Killed(call.output.display().to_string()))?;
            (ended, record, _) = attempt(None)?;
        }
        if is_recorded {
            run::keep(&record, None)?;
        }
        let logged: f64 = record
            .compiles
            .iter()
            .map(|compile| compile.seconds())
            .sum();
        let shared: f64 = record
            .compiles
            .iter()
            .map(|compile| compile.shared_seconds)
            .sum();
        let seconds = ended.usage.cpu_seconds.unwrap_or(logged);
        let shared = if logged > 0.0 {
            seconds * shared / logged
        } else {
            seconds
        };
        let cost = Cost {
            shared,
            device: seconds - shared,
        };
        Ok((ended.status, (ended.status == 0).then_some(cost)))
    }

    /// An installer deletes its build folder, so the file gets a second name.
    fn keep_linked(&self) -> Result<(), Error> {
        let Self { call, folder, .. } = self;
        let place = folder.0.join(format!("linked-{}", folder.count("links")?));
        let second = place.join(call.output.file_name().unwrap_or_default());
        let linked = fs::create_dir(&place).and_then(|()| fs::hard_link(&call.output, &second));
        let output = about(&call.output, path::absolute(&call.output))?;
        folder.tell(&Event::Linked(output, linked.ok().map(|()| second)))
    }
}
