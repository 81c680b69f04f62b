//! What a column of a fleet's table holds, by the words above it.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    /// A GPU, or its index or count.
    Gpu,
    /// `model`, `product`: the GPU, or the machine where another column has the GPU.
    Product,
    /// The GPU, or the host where another column has the GPU.
    Name,
    Instance,
    Architecture,
    Driver,
    DriverCuda,
    Cuda,
    Rocm,
    Host,
    /// `old driver`, `cuda (planned)`: a version there may matter, but its meaning is not known.
    Doubtful,
    Other,
}

impl Holds {
    pub fn names_gpus(self) -> bool {
        matches!(
            self,
            Self::Gpu | Self::Product | Self::Name | Self::Instance | Self::Architecture
        )
    }

    /// Case, punctuation, plurals and the numbers of repeated columns make no difference.
    fn called(heading: &str) -> Self {
        let heading = heading.to_lowercase().replace("(s)", "");
        let words: Vec<_> = (heading.split(|letter: char| !letter.is_alphabetic()))
            .filter(|word| !word.is_empty())
            .map(|word| word.strip_suffix('s').unwrap_or(word))
            .collect();
        match words.concat().as_str() {
            "gpu" | "gpuname" | "gpumodel" | "gputype" | "gpuproduct" | "card" | "graphiccard"
            | "accelerator" | "acceleratortype" => Self::Gpu,
            "product" | "productname" | "model" | "modelname" => Self::Product,
            "name" => Self::Name,
            "instance" | "instancetype" | "machinetype" => Self::Instance,
            "computecap" | "computecapability" | "capability" | "cc" | "gfx" | "target" => {
                Self::Architecture
            }
            "driver"
            | "driverversion"
            | "driverver"
            | "driverbranch"
            | "nvidiadriver"
            | "nvidiadriverversion"
            | "gpudriver"
            | "gpudriverversion"
            | "kmdversion" => Self::Driver,
            // nvidia-smi's name for what the driver can do.
            "drivercuda" | "cudaversion" => Self::DriverCuda,
            "cuda" | "cudaruntime" | "cudatoolkit" => Self::Cuda,
            "rocm" | "rocmversion" => Self::Rocm,
            "host" | "hostname" | "node" | "nodename" => Self::Host,
            name if ["driver", "drv", "cuda", "rocm"]
                .iter()
                .any(|word| name.contains(word)) =>
            {
                Self::Doubtful
            }
            _ => Self::Other,
        }
    }
}

pub(super) struct Column {
    /// Its heading, as it is written.
    pub title: String,
    pub holds: Holds,
}

impl Column {
    pub fn called(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            holds: Holds::called(title),
        }
    }

    /// That with a heading of two rows, such as `GPU` over `Model`, or `Driver` over `(version)`.
    pub fn called_by_both(upper: &str, lower: &str) -> Self {
        let title = format!("{upper} {lower}").trim().to_owned();
        let is_unit = lower.starts_with(['(', '[']);
        let holds = match (Holds::called(&title), Holds::called(lower)) {
            (Holds::Other | Holds::Doubtful, _) if is_unit => Holds::called(upper),
            (both @ (Holds::Other | Holds::Doubtful), Holds::Other) => both,
            (Holds::Other | Holds::Doubtful, own) => own,
            (both, _) => both,
        };
        Self { title, holds }
    }
}
