//! A toolchain that cannot work, in the same words for `build` and for `check`.

use kernfit_target::{
    Gpu, Lack, Vendor, Version,
    toolchain::{self, Family, NEWER_IN_GLIBC, Unfit},
};

use super::subject::{Subject, Words};

/// The sentences about an unfit toolchain.
pub struct UnfitWords {
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub advice: String,
    /// The line that installs one that fits, if there is one.
    pub command: Option<String>,
}

/// `cuda` is the release of nvcc, `gpu` the one that `unfit` is about, and `framework` torch's CUDA.
pub fn unfit_words(
    unfit: &Unfit,
    cuda: Version,
    gpu: Option<&Gpu>,
    fleet: &[Gpu],
    framework: Option<Version>,
) -> UnfitWords {
    let gpu = gpu.map(Gpu::to_string).unwrap_or_default();
    let message = match unfit {
        Unfit::Gpu(Lack::DroppedIn(release)) => {
            format!("nvcc {cuda} cannot build for {gpu}, which CUDA {release} dropped.")
        }
        Unfit::Gpu(Lack::NotYet(first)) => {
            format!("nvcc {cuda} cannot build for {gpu}, which needs CUDA {first} or later.")
        }
        Unfit::Gpu(_) => format!("nvcc {cuda} cannot build for {gpu}."),
        Unfit::Driver(known) => format!(
            "What nvcc {cuda} makes would not load on {gpu}, whose driver knows only CUDA {known}."
        ),
        Unfit::Framework(own) => format!(
            "nvcc is of CUDA {cuda}, and torch was built with CUDA {own}. An extension needs the same major version."
        ),
        Unfit::Host(family, major, newest) => format!(
            "nvcc {cuda} takes {family} up to version {newest}, and the host compiler is {family} {major}."
        ),
        Unfit::Library(name) => format!(
            "nvcc {cuda} and this system's glibc declare the function {name} differently, so no CUDA source compiles."
        ),
    };
    let nvidia = fleet.iter().filter(|gpu| gpu.vendor() == Vendor::Nvidia);
    let devices = Vec::from_iter(nvidia.map(|gpu| &gpu.device));
    let fitting = toolchain::fitting(&devices, framework);
    let wanted = match unfit {
        Unfit::Host(..) | Unfit::Library(_) if framework.is_none() => Some(cuda),
        Unfit::Driver(_) | Unfit::Gpu(_) => fitting.filter(|other| *other != cuda),
        _ => fitting,
    };
    let Some(wanted) = wanted else {
        let advice = match framework {
            Some(own) => format!(
                "No toolkit suits both the GPUs and torch's CUDA {own}. Run `kernfit fix` first, which installs a torch that suits them."
            ),
            None if matches!(unfit, Unfit::Driver(_)) => {
                "No older toolkit builds for these GPUs, so update the driver.".to_owned()
            }
            None => {
                "No one toolkit suits all of these GPUs and their drivers, so build for them apart."
                    .to_owned()
            }
        };
        return UnfitWords {
            message,
            advice,
            command: None,
        };
    };
    let otherwise = match unfit {
        Unfit::Host(Family::Gcc, _, newest) => format!(
            " If you have g++ {newest} or an earlier one, naming it in CC, CXX and NVCC_CCBIN will do."
        ),
        Unfit::Library(name) => NEWER_IN_GLIBC
            .iter()
            .filter(|(function, _)| function == name)
            .map(|(_, first)| format!(" CUDA {first} and later agree with this glibc."))
            .collect(),
        _ => String::new(),
    };
    let folder = format!("cuda-{wanted}");
    UnfitWords {
        message,
        advice: format!(
            "Use conda-forge's CUDA {wanted}, which brings a gcc and a C library that fit.{otherwise} After the next command, activate ./{folder} and set CUDA_HOME to it."
        ),
        // conda-forge has a whole toolkit only from CUDA 12 on.
        command: (wanted.major >= 12).then(|| {
            format!("conda create --prefix ./{folder} -c conda-forge cuda-version={wanted} cuda-nvcc cuda-libraries-dev")
        }),
    }
    .without_conda(wanted)
}

pub(super) fn at_run_time(subject: &Subject<'_, '_>, cuda: Version, unfit: &Unfit) -> Words {
    let gpu = subject.gpu;
    let words = unfit_words(unfit, cuda, Some(gpu), std::slice::from_ref(gpu), None);
    let command = words
        .command
        .map(|line| format!(" The command is `{line}`."));
    Words::new(
        format!(
            "{} builds code while it runs. {}",
            subject.opening(),
            words.message
        ),
        words.advice + &command.unwrap_or_default(),
    )
}

impl UnfitWords {
    fn without_conda(mut self, wanted: Version) -> Self {
        if self.command.is_none() {
            self.advice = format!(
                "Install NVIDIA's CUDA toolkit {wanted} with a gcc that it takes, and set CUDA_HOME to it."
            );
        }
        self
    }
}
