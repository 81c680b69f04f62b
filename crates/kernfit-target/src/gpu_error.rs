//! Why a name is no GPU.

/// Why a name could not be read as a GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GpuError {
    /// No product or architecture has this name.
    #[error(
        "unknown GPU `{name}`{}. Name its architecture (sm_89, gfx942, bmg-g21), or find its name in the list that `kernfit gpus` prints",
        suggestion(near)
    )]
    Unknown {
        /// The name as it was given.
        name: String,
        /// The products with similar names.
        near: Vec<String>,
    },
    /// Products of several architectures have this name.
    #[error("`{name}` could be {}; say which", candidates.join(" or "))]
    Ambiguous {
        /// The name as it was given.
        name: String,
        /// The products that it may mean.
        candidates: Vec<String>,
    },
    /// It has the form of an architecture that cannot exist.
    #[error("`{name}` is not a GPU: {why}")]
    Impossible {
        /// The name as it was given.
        name: String,
        /// What rules it out.
        why: String,
    },
    /// It is a driver's version.
    #[error(
        "`{0}` looks like a driver's version. Give a driver with --driver {0}, and a GPU by its full name, like \"RX 570\""
    )]
    Driver(String),
    /// It is a CUDA release.
    #[error(
        "`{0}` is a CUDA release, and no compute capability that kernfit knows. Give it with --cuda {0}, or with --driver-cuda {0} if nvidia-smi shows it"
    )]
    Cuda(String),
    /// It is an instance type that may have any of several GPUs.
    #[error(
        "kernfit knows no GPU that always comes with the instance type `{0}`. Name the GPU that is attached to it, like T4"
    )]
    Instance(String),
}

fn suggestion(near: &[String]) -> String {
    if near.is_empty() {
        String::new()
    } else {
        format!("; near matches: {}", near.join(", "))
    }
}
