//! The commands, with the examples of their help. Their flags are the fields of their options.

use super::{cache, catalogue, generate, output::Reported};
use crate::commands::{
    BuildOptions, CheckOptions, CiOptions, DiffOptions, FindOptions, FixOptions, GpusOptions,
    InitOptions, InspectOptions, PlanOptions, RulesOptions, SlimOptions, SupportOptions,
    TimeOptions, UnusedFunctionsOptions, UnusedKernelsOptions,
};

/// What plain `kernfit` says on a terminal.
pub const WHERE_TO_START: &str = "\
Start with the line that fits you.

  My GPU program fails    kernfit check, and then kernfit fix
  I build GPU code        kernfit build -- pip install .
  I run a cluster         kernfit check docker://IMAGE --gpus-from nodes.json

`kernfit --help` lists every command.";

/// clap cannot put commands under headings. A test sees that none is left out.
const HELP: &str = "\
{about-with-newline}
{usage-heading} {usage}

My GPU program fails:
  check      Say whether it will run on a GPU and driver, and if not, why
  fix        Mend an environment or a project with the least change, and prove it
  find       Give the command that installs the versions which work

I build GPU code:
  build      Run any build from source for my GPUs only
  plan       Choose the targets to build
  time       Show what each target costs in build time
  inspect    Show the GPU code in a file, and where its bytes go
  diff       Show the GPUs, kernels and bytes that a release lost or gained
  ci         Show what each CI job builds, and the jobs that another covers
  unused     Find the functions and kernels that nothing uses
  init       Write a first kernfit.toml

I run a cluster:
  check      With --gpus-from, show which images break on which nodes
  gpus       List the GPUs of this machine or of a cluster
  support    Say which GPUs and drivers something supports, also to a scheduler
  slim       Make a library, wheel or image with only my fleet's code

Also: rules, cache, catalogue, schema, completions and man. `kernfit help COMMAND` describes each.

Options:
{options}{after-help}";

/// Says whether a wheel, environment or image will run on a GPU, why not, and what to install instead.
///
/// For NVIDIA, AMD and Intel, with no GPU and no toolkit. It runs the code that it reads only if you ask for that.
#[derive(clap::Parser)]
#[command(
    name = "kernfit",
    bin_name = "kernfit",
    version,
    help_template = HELP,
    after_help = "Exit status: 0 nothing wrong, 1 an error finding, 2 bad usage or unreadable input, 3 undecided."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Will this run on that GPU and driver? If not, why, and what do I do?
    #[command(after_help = "\
Examples:
  kernfit check                                        this Python environment on this machine's GPUs
  kernfit check some.whl --gpu H100 --driver 570
  kernfit check torch==2.7.1 --gpu 5090                a package and its dependencies, before you install them
  kernfit check -r uv.lock --gpu H100
  kernfit check --pasted report.txt                    the machine that a bug report describes
  kernfit check image.tar --gpus-from nodes.json       which nodes can take an image
  kernfit check --inputs-from pods.json --gpus-from nodes.json --what-if 580
  kernfit check dist/*.whl --expect '8.0;9.0+PTX'      whether a build has what it was asked for")]
    Check(Reported<CheckOptions>),
    /// Mend an environment or a project with the least change, and prove that it is mended
    #[command(after_help = "\
Examples:
  kernfit fix                                          this Python environment, for this machine's GPUs
  kernfit fix .venv --gpu 5090 --driver 570 --dry-run
  kernfit fix -r pyproject.toml --gpu H100 --yes       changes the project, and installs nothing
  kernfit fix --add xformers                           installs it, and keeps the GPU stack working

It asks before it changes anything. If a step fails, or the stack is no better, it puts back what was there.")]
    Fix(Reported<FixOptions>),
    /// Which versions do I install for this GPU and driver?
    #[command(after_help = "\
Examples:
  kernfit find torch torchvision                       for this machine and this Python
  kernfit find vllm --gpu A100 --driver 535
  kernfit find 'torch<2.8' --gpu 5090 --platform windows --python 3.12
  kernfit find torch --gpus-from nodes.json --emit constraints > constraints.txt")]
    Find(Reported<FindOptions>),
    /// Which GPUs and drivers does this file, or each release of this package, support?
    #[command(after_help = "\
Examples:
  kernfit support torch
  kernfit support dist/some.whl --format markdown      a table for a README
  kernfit support torch --format html > gpus.html      a page with a GPU picker
  kernfit support image.tar --emit kubernetes")]
    Support(Reported<SupportOptions>),
    /// Which GPU code is in here, and where do the bytes go?
    #[command(after_help = "\
Examples:
  kernfit inspect some.whl
  kernfit inspect libtorch_cuda.so --kernels
  kernfit inspect some.whl --format json > inventory.json     stands in for the wheel in diff and check")]
    Inspect(Reported<InspectOptions>),
    /// Which GPUs, kernels and bytes did this release lose or gain?
    #[command(after_help = "\
Without a fleet, every known GPU architecture is compared. A lost GPU is exit status 1.

Examples:
  kernfit diff old.whl new.whl
  kernfit diff torch==2.14.0 torch==2.15.0
  kernfit diff -r old/uv.lock -r uv.lock
  kernfit diff inventory.json new.whl --format markdown     after `kernfit inspect old.whl --format json`")]
    Diff(Reported<DiffOptions>),
    /// Which targets do I build, for each component?
    #[command(after_help = "\
Examples:
  kernfit plan --gpu A100 --gpu \"RTX 4090\" --gpu H100 --toolkit 12.8
  kernfit plan --gpu current --toolkit 12.8 --ptx        for a public project
  kernfit plan --targets '8.0;9.0a' --gpu B200           what a list covers, before it is built
  export TORCH_CUDA_ARCH_LIST=\"$(kernfit plan --emit torch)\"
  kernfit plan --emit cmake-module > kernfit.cmake")]
    Plan(Reported<PlanOptions>),
    /// Build from source for my GPUs only, with no change to the project
    #[command(after_help = "\
Examples:
  kernfit build -- pip install --no-build-isolation causal-conv1d     for this machine's GPUs
  kernfit build --gpu H100 --gpu A100 -- uv build --wheel
  kernfit build --gpu MI300X -- cmake --build build
  kernfit build --gpu 4090 --dry-run -- make -j                       what it would keep, and how long it would take

The build's output goes to standard error. If it fails, its exit status is kernfit's.")]
    Build(Reported<BuildOptions>),
    /// What does each target cost in build time? What if I drop one?
    #[command(after_help = "\
Examples:
  kernfit time --save build.json -- cmake --build build --clean-first
  kernfit time --what-if 8.0 -- pip wheel .
  kernfit time --log build.json --what-if 8.0 --what-if '8.0;9.0a' -j 32 --artifact dist/some.whl
  kernfit time --log nvcc.csv build/.ninja_log --chrome-trace trace.json
  cmake -B build '-DCMAKE_CUDA_COMPILER_LAUNCHER=kernfit;time;--launcher;--'

A build's output goes to standard error. If it fails, its exit status is kernfit's.")]
    Time(Reported<TimeOptions>),
    /// Can I have the same library with only my fleet's code?
    #[command(after_help = "\
Examples:
  kernfit slim some.whl --gpu H100 --dry-run          the saving, and the GPUs given up
  kernfit slim some.whl --gpu H100 -o dist
  kernfit slim libops.so --gpu A10 --gpu L4 --keep-ptx -o libops-slim.so
  kernfit slim docker://vllm/vllm-openai:latest --gpu H100 -o vllm-h100.tar
  kernfit slim .venv --gpu MI300X --rocm 7.0 --compress -o venv-slim

The input is never changed. Unless the exit status is 0, nothing is written.")]
    Slim(Reported<SlimOptions>),
    /// Which GPUs does each CI job build for, and which jobs does another already cover?
    ///
    /// Reads GitHub Actions workflows and follows their scripts, without running anything.
    #[command(after_help = "\
Examples:
  kernfit ci
  kernfit ci ../project --gpu H100 --gpu MI300X       does any job build for these, or test on them?
  gh api --paginate repos/OWNER/NAME/actions/runs/RUN/jobs > jobs.json
  kernfit ci --jobs-json jobs.json                    the dearest findings first
  kernfit ci --format sarif > kernfit.sarif")]
    Ci(Reported<CiOptions>),
    /// Which function variants and kernels does nothing use?
    #[command(
        subcommand,
        after_help = "\
Examples:
  kernfit unused functions build-cuda build-rocm          what no configuration calls
  kernfit unused kernels some.whl --trace profile.json    what a workload did not launch"
    )]
    Unused(Unused),
    /// Which GPUs does kernfit know, and which are in this machine?
    #[command(after_help = "\
Examples:
  kernfit gpus 4090
  kernfit gpus sm_120
  kernfit gpus --local
  kubectl get nodes -o json | kernfit gpus --gpus-from -")]
    Gpus(Reported<GpusOptions>),
    /// What does a finding's rule mean, and what is its usual fix?
    #[command(after_help = "\
Examples:
  kernfit rules
  kernfit rules no-code-for-gpu")]
    Rules(Reported<RulesOptions>),
    /// Write a first kernfit.toml, from named GPUs, this machine's, or an existing build
    #[command(after_help = "\
Examples:
  kernfit init --gpu H100 --driver 570 --gpu MI300X
  kernfit init dist/some.whl         keeps the targets of that build
  kernfit init build                 takes them from its compile_commands.json")]
    Init(InitOptions),
    Cache(cache::Args),
    Catalogue(catalogue::Args),
    Schema(generate::JsonSchemas),
    Completions(generate::Completions),
    Man(generate::Man),
}

#[derive(clap::Subcommand)]
pub enum Unused {
    /// The functions that no configuration calls
    #[command(after_help = "\
Build with -O0 -g: a call that was inlined leaves nothing to find.

Examples:
  kernfit unused functions build-cuda build-rocm
  kernfit unused functions tracing-on tracing-off --version-script exports.map --keep 'plugin_*'")]
    Functions(Reported<UnusedFunctionsOptions>),
    /// The kernels that a workload's traces show, and those that they do not
    #[command(after_help = "\
Examples:
  kernfit unused kernels some.whl --trace train.json.gz serve.json.gz
  nsys stats --report cuda_gpu_kern_sum --format csv run.nsys-rep | kernfit unused kernels .venv --trace -")]
    Kernels(Box<Reported<UnusedKernelsOptions>>),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_help_names_every_command() {
        let words = Vec::from_iter(super::HELP.lines().flat_map(|line| {
            match line.strip_prefix("Also:") {
                Some(others) => others.split([' ', ',', '.']).collect(),
                None => Vec::from_iter(
                    line.strip_prefix("  ")
                        .and_then(|line| line.split(' ').next()),
                ),
            }
        }));
        for command in super::Cli::command().get_subcommands() {
            assert!(words.contains(&command.get_name()), "{command}");
        }
    }
}
