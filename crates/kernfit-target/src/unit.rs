//! Device code as the loaders see it: units of images.

use std::{collections::BTreeSet, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Target, Vendor, Version};

/// The form that an image's code takes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// NVIDIA's machine code.
    Sass,
    /// NVIDIA's portable code, which the driver compiles.
    Ptx,
    /// NVIDIA's input for link-time optimisation.
    Lto,
    /// NVIDIA's portable code for tile kernels.
    TileIr,
    /// AMD's machine code.
    Hsaco,
    /// Intel's machine code.
    Zebin,
    /// Portable code that Intel's driver or ROCm compiles.
    Spirv,
    /// LLVM bitcode, which only a linker takes.
    Bitcode,
    /// A form that kernfit does not know.
    Other,
}

impl Kind {
    /// Whether a GPU runs it as it is.
    pub fn is_machine_code(self) -> bool {
        matches!(self, Self::Sass | Self::Hsaco | Self::Zebin)
    }

    /// Whether only a linker or compiler takes it, and no loader.
    pub fn is_link_input(self) -> bool {
        matches!(self, Self::Lto | Self::Bitcode)
    }

    /// What a compiler writes for `target`.
    pub fn of(target: &Target) -> Self {
        match target {
            Target::Sm(_) => Self::Sass,
            Target::Compute(_) => Self::Ptx,
            Target::Lto(_) => Self::Lto,
            Target::Gfx(_) => Self::Hsaco,
            Target::Intel(_) => Self::Zebin,
            Target::AmdSpirv | Target::Spir64 | Target::GenericIr => Self::Spirv,
            Target::Other(_) => Self::Other,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a unit gets to the GPU.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// The runtime loads it.
    Registered,
    /// Input of a device link.
    Relocatable,
    /// In data, loaded by the library's own means.
    Embedded,
    /// A file of its own.
    Loose,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What an image's encoding asks of the driver or runtime.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(default)]
pub struct Needs {
    /// The PTX ISA version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptx_isa: Option<Version>,
    /// The fatbin entry is compressed with zstd.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub zstd: bool,
    /// The fatbin entry is part of a group made by `nvcc --concat`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub concatenated: bool,
    /// AMD's code object version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_object: Option<u8>,
    /// The version of the compressed bundle around it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compressed_bundle: Option<u16>,
}

/// A function that runs on the GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Its symbol's name.
    pub mangled: Arc<str>,
    /// The size of its code in one image, unpacked.
    pub bytes: u64,
}

/// Code for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// The form of the code.
    pub kind: Kind,
    /// What it is compiled for.
    pub target: Target,
    /// What it takes in the file. Images that are compressed together share by unpacked size.
    pub bytes: u64,
    /// What it asks of the driver or runtime.
    pub needs: Needs,
    /// `None` where the image was not unpacked, or cannot be read.
    pub kernels: Option<Vec<Kernel>>,
}

impl Image {
    /// An image that needs nothing special, and whose kernels were not read.
    pub fn new(kind: Kind, target: Target, bytes: u64) -> Self {
        Self {
            kind,
            target,
            bytes,
            needs: Needs::default(),
            kernels: None,
        }
    }
}

/// How wide a unit was before it was slimmed. Slimming makes all units equally narrow, so a slimmed
/// file records this for each, beside its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// Whose GPUs it had code for.
    pub vendor: Vendor,
    /// The number of GPU generations that it had machine code for.
    pub width: usize,
    /// Whether all that code was for `a` and `f` targets.
    pub only_suffixed: bool,
}

impl Origin {
    /// The batch of a unit that the first release slimmed, which recorded only how wide its list was.
    pub fn unrecorded_batch(&self) -> Batch {
        let generation = |nth| Target::from_name(&format!("generation {nth}"));
        Batch {
            built_for: (0..self.width.min(usize::from(u8::MAX)))
                .map(generation)
                .collect(),
            ..Batch::default()
        }
    }
}

/// What the units of a batch share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Batch {
    /// The number of different kernel families in it. General code has many. A back end has a few
    /// templates, however many units and bytes their instances take.
    pub variety: u32,
    /// The third-party library that it is from. `None` for the file's own code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maker: Option<String>,
    /// The targets that it had before it was slimmed. Empty if it was not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub built_for: Vec<Target>,
}

/// The images from which a loader picks one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// How it gets to the GPU.
    pub placement: Placement,
    /// Where it starts in its file.
    pub offset: u64,
    /// How many units that no rule can tell apart it stands for. Its images have the bytes of all.
    pub count: usize,
    /// One for each target.
    pub images: Vec<Image>,
    /// Images that hold all of this unit's kernels too, but whose bytes are counted elsewhere.
    /// SYCL chooses per kernel, and may split the same kernels differently for each target. A device
    /// link leaves its PTX in its inputs.
    pub borrowed: Vec<Image>,
    /// A few mangled kernel names, to tell people what the unit is.
    pub samples: Vec<Arc<str>>,
    /// The stems of one unit's kernel names, parted by spaces, with how many units have just those.
    pub names: Vec<(Arc<str>, usize)>,
    /// Whether it is known to hold a kernel.
    pub has_kernels: bool,
    /// The CUDA release that made it, or the major ROCm release that its file is linked to.
    pub toolkit: Option<Version>,
    /// What it was before it was slimmed.
    pub origin: Option<Origin>,
    /// What it shares with the units that it was compiled with. An inventory has this only where the
    /// file or an earlier reading recorded it, and the judge works it out for all registered kernels.
    pub batch: Option<Arc<Batch>>,
}

impl Unit {
    /// A registered unit whose kernels have not been looked for.
    pub fn new(images: Vec<Image>) -> Self {
        Self {
            placement: Placement::Registered,
            offset: 0,
            count: 1,
            names: Vec::new(),
            images,
            borrowed: Vec::new(),
            samples: Vec::new(),
            has_kernels: false,
            toolkit: None,
            origin: None,
            batch: None,
        }
    }

    /// The unit that a compiler would make from a list of targets.
    pub fn planned(targets: &[Target], toolkit: Option<Version>) -> Self {
        let cuda = crate::nvidia::toolkits()
            .iter()
            .find(|row| Some(row.version) == toolkit);
        let images = targets.iter().map(|target| {
            let mut image = Image::new(Kind::of(target), target.clone(), 0);
            image.needs.ptx_isa = cuda
                .filter(|_| image.kind == Kind::Ptx)
                .map(|row| row.ptx_isa);
            image
        });
        Self {
            has_kernels: true,
            toolkit,
            ..Self::new(images.collect())
        }
    }

    /// The number of kernel families in its batch, or 0 where its kernels were not read.
    pub fn variety(&self) -> u32 {
        let is_read = self.has_kernels && self.placement != Placement::Embedded;
        self.batch
            .as_ref()
            .map_or(u32::from(is_read), |batch| batch.variety)
    }

    /// False if it is from a library that was linked into its file.
    pub fn is_own(&self) -> bool {
        self.batch
            .as_ref()
            .is_none_or(|batch| batch.maker.is_none())
    }

    /// Every image that the loader may choose.
    pub fn candidates(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().chain(&self.borrowed)
    }

    /// The targets that it was compiled for, each once, whether or not it was slimmed since.
    pub fn built_for(&self) -> BTreeSet<Target> {
        if let Some(batch) = self
            .batch
            .as_ref()
            .filter(|batch| !batch.built_for.is_empty())
        {
            return batch.built_for.iter().cloned().collect();
        }
        // PTX that is borrowed from a device link's inputs says nothing of this unit's list.
        let borrowed = self.borrowed.iter().filter(|image| image.kind != Kind::Ptx);
        let images = self.images.iter().chain(borrowed);
        let loadable = images.filter(|image| !image.kind.is_link_input());
        loadable.map(|image| image.target.clone()).collect()
    }

    /// How wide it is, or was before it was slimmed. `None` for one without any vendor's code.
    pub fn breadth(&self) -> Option<Origin> {
        self.origin.or_else(|| {
            let native = || {
                self.candidates()
                    .filter(|image| image.kind.is_machine_code())
            };
            let generations = native().filter_map(|image| image.target.generation());
            Some(Origin {
                vendor: Vendor::ALL
                    .into_iter()
                    .find(|vendor| self.is_for(*vendor))?,
                width: generations.collect::<BTreeSet<_>>().len(),
                only_suffixed: native().all(|image| image.target.is_suffixed()),
            })
        })
    }

    /// The number of GPU generations that it has machine code for, or had before it was slimmed.
    pub fn width(&self) -> usize {
        self.breadth().map_or(0, |breadth| breadth.width)
    }

    /// Whether it has code for any of `vendor`'s GPUs, or had before it was slimmed.
    pub fn is_for(&self, vendor: Vendor) -> bool {
        self.origin.is_some_and(|origin| origin.vendor == vendor)
            || self
                .candidates()
                .any(|image| image.target.vendor() == Some(vendor))
    }

    /// The kernels of every image that was unpacked; a name recurs once per image.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.images
            .iter()
            .flat_map(|image| image.kernels.iter().flatten())
    }
}
