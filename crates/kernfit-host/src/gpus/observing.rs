//! Reading `/sys`, `/proc` and `/dev`, without root. Nothing is written or made.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use kernfit_model::machine::{Card, Machine, Nvidia};
use kernfit_scan::{Depth, Options};
use kernfit_target::{Vendor, fault::Access, libcuda::Libcuda, processor_name};
use lazy_regex::regex_captures;

const VENDORS: [(&str, Vendor); 3] = [
    ("0x10de", Vendor::Nvidia),
    ("0x1002", Vendor::Amd),
    ("0x8086", Vendor::Intel),
];
/// The class of a PCI device, which is also that of GPUs without outputs, and that of AMD's Instinct cards.
const CLASSES: [&str; 2] = ["0x03", "0x12"];
const LIBCUDA: &str = "libcuda.so.1";
/// The stub takes under 100 kB, and a driver's library over 20 MB.
const LARGEST_STUB: u64 = 1 << 20;

/// The system's tree. `KERNFIT_SYSFS` names another place for `/sys`, and the rest lies beside that.
pub(super) struct Tree {
    pub sysfs: PathBuf,
}

pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    // Node 10 comes after node 9.
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

#[cfg(unix)]
fn group_of(path: &Path) -> u32 {
    fs::metadata(path).map_or(0, |node| std::os::unix::fs::MetadataExt::gid(&node))
}

#[cfg(not(unix))]
fn group_of(_: &Path) -> u32 {
    0
}

fn access(path: &Path) -> Access {
    const NOT_PERMITTED: i32 = 1;
    match File::options().read(true).write(true).open(path) {
        Ok(_) => Access::Open,
        Err(error) if error.raw_os_error() == Some(NOT_PERMITTED) => Access::Forbidden,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Access::Missing,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            Access::Denied(group_of(path))
        }
        Err(error) => Access::Failing(error.to_string()),
    }
}

/// The path that glibc's `ld.so.cache` has for the 64-bit library `name`.
fn cached<'a>(cache: &'a [u8], name: &str) -> Option<&'a str> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    let cache = &cache[cache
        .windows(MAGIC.len())
        .position(|bytes| bytes == MAGIC)?..];
    let number = |at: usize| Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at: usize| {
        std::ffi::CStr::from_bytes_until_nul(cache.get(number(at)?..)?)
            .ok()?
            .to_str()
            .ok()
    };
    let mut entries = (48..cache.len()).step_by(24).take(number(MAGIC.len())?);
    let entry = entries.find(|at| text(at + 4) == Some(name) && number(*at) > Some(0xff))?;
    text(entry + 8)
}

impl Tree {
    pub fn of_this_machine() -> Self {
        Self {
            sysfs: env::var_os("KERNFIT_SYSFS").map_or_else(|| "/sys".into(), PathBuf::from),
        }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.sysfs.with_file_name(path.trim_start_matches('/'))
    }

    fn cards(&self) -> Vec<Card> {
        let card = |device: &PathBuf| {
            let read = |name| {
                Some(
                    fs::read_to_string(device.join(name))
                        .ok()?
                        .trim()
                        .to_owned(),
                )
            };
            let class = read("class")?;
            let (_, vendor) = VENDORS
                .into_iter()
                .find(|(id, _)| read("vendor").as_deref() == Some(id))?;
            let is_a_gpu = class.starts_with(CLASSES[0])
                || (class.starts_with(CLASSES[1]) && vendor == Vendor::Amd);
            let mut of_drm = entries(&device.join("drm"))
                .into_iter()
                .map(|node| name_of(&node));
            Some(Card {
                vendor,
                id: read("device").filter(|_| is_a_gpu)?,
                driver: fs::read_link(device.join("driver"))
                    .ok()
                    .map(|driver| name_of(&driver)),
                render_node: of_drm
                    .find(|name| name.starts_with("renderD"))
                    .map(|name| format!("/dev/dri/{name}")),
            })
        };
        let mut devices = entries(&self.sysfs.join("bus/pci/devices"));
        // Level Zero counts the integrated GPU last.
        devices.sort_by_key(|device| device.ends_with("0000:00:02.0"));
        devices.iter().filter_map(card).collect()
    }

    /// Opening a GPU's own node wakes the GPU, so NVIDIA's are tried only until one opens.
    fn nodes(&self, cards: &[Card], is_nvidia_listed: bool) -> BTreeMap<String, Access> {
        let mut paths = Vec::new();
        for card in cards.iter().filter(|_| self.at("dev").is_dir()) {
            match card.vendor {
                Vendor::Nvidia => {
                    paths.extend(["/dev/nvidiactl", "/dev/nvidia-uvm"].map(str::to_owned))
                }
                Vendor::Amd => paths.push("/dev/kfd".to_owned()),
                Vendor::Intel => {}
            }
            paths.extend(
                card.render_node
                    .clone()
                    .filter(|_| card.vendor != Vendor::Nvidia),
            );
        }
        let mut nodes: BTreeMap<_, _> = paths
            .into_iter()
            .map(|path| (path.clone(), access(&self.at(&path))))
            .collect();
        let of_nvidia = cards
            .iter()
            .filter(|card| card.vendor == Vendor::Nvidia && !is_nvidia_listed && !nodes.is_empty())
            .count();
        for path in (0..of_nvidia).map(|minor| format!("/dev/nvidia{minor}")) {
            if *nodes
                .entry(path)
                .or_insert_with_key(|path| access(&self.at(path)))
                == Access::Open
            {
                break;
            }
        }
        nodes
    }

    fn libcuda(&self, module: Option<&str>) -> Option<Libcuda> {
        let variable = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let in_front = env::split_paths(&variable).map(|folder| folder.join(LIBCUDA));
        let cache = fs::read(self.at("etc/ld.so.cache")).unwrap_or_default();
        // NixOS has no cache, and its programs know the last of these folders.
        let usual = [
            &format!("usr/lib/{}-linux-gnu", env::consts::ARCH),
            "usr/lib64",
            "usr/lib",
            "run/opengl-driver/lib",
        ];
        let usual = usual.map(|folder| self.at(folder).join(LIBCUDA));
        let mut places = in_front
            .chain(cached(&cache, LIBCUDA).map(|path| self.at(path)))
            .chain(usual);
        let file = places.find_map(|path| dunce::canonicalize(path).ok())?;
        let path = file.to_string_lossy().into_owned();
        let is_small = fs::metadata(&file).ok()?.len() < LARGEST_STUB;
        let is_the_modules = module.is_some_and(|version| path.ends_with(version));
        let read = || {
            kernfit_scan::scan_outside_file(&path, &Options::new(Depth::Verdict))
                .packages
                .pop()?
                .binaries
                .pop()
        };
        let links = (!is_the_modules)
            .then(read)
            .flatten()
            .map(|binary| binary.links);
        let at_home = env::home_dir()
            .filter(|home| home.parent().is_some())
            .and_then(|home| file.strip_prefix(home).ok());
        Some(Libcuda {
            is_stub: is_small && links.as_ref().is_some_and(|links| links.needed.is_empty()),
            branches: links.map(|links| links.driver_branches).unwrap_or_default(),
            path: at_home.map_or(path, |rest| format!("~/{}", rest.display())),
        })
    }

    fn nvidia(&self) -> Nvidia {
        let banner = fs::read_to_string(self.at("proc/driver/nvidia/version")).unwrap_or_default();
        let stated = regex_captures!(r"NVRM version: (.*?) (\d+\.\d[\d.]*)", &banner);
        let in_sysfs = || {
            Some(
                fs::read_to_string(self.sysfs.join("module/nvidia/version"))
                    .ok()?
                    .trim()
                    .to_owned(),
            )
        };
        let module = stated
            .map(|(_, _, version)| version.to_owned())
            .or_else(in_sysfs);
        let status = fs::read_to_string(self.at("proc/self/status")).unwrap_or_default();
        Nvidia {
            is_open: stated.map(|(_, kind, _)| kind.contains("Open Kernel Module")),
            can_make_nodes: status.contains("\nUid:\t0\t")
                || self.at("usr/bin/nvidia-modprobe").exists(),
            libcuda: self.libcuda(module.as_deref()),
            module,
            ..Nvidia::default()
        }
    }

    /// All but what the drivers list. `is_nvidia_listed` says that NVIDIA's has listed a GPU.
    pub fn observe(&self, is_nvidia_listed: bool) -> Machine {
        let cards = self.cards();
        let is_wsl = self.at("dev/dxg").exists();
        let has_nvidia = is_wsl || cards.iter().any(|card| card.vendor == Vendor::Nvidia);
        let marks = [
            ".dockerenv",
            "run/.containerenv",
            ".singularity.d",
            "run/secrets/kubernetes.io",
        ];
        let is_marked = marks.iter().any(|mark| self.at(mark).exists());
        Machine {
            processor: processor_name(env::consts::ARCH).to_owned(),
            in_container: is_marked || env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
            is_wsl,
            sees_dev: self.at("dev").is_dir(),
            nodes: self.nodes(&cards, is_nvidia_listed),
            nvidia: if has_nvidia {
                self.nvidia()
            } else {
                Nvidia::default()
            },
            cards,
            ..Machine::default()
        }
    }
}
