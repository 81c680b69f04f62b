//! How inputs are read.

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use kernfit_http::{self as http, Location, Request, forbidden};
use kernfit_model::Inventory;
use kernfit_scan::{Cache, Depth};

use crate::{
    Installer, RemoteWheel, ResolveError, Target,
    settings::{self, Origin, Settings},
    target,
};

/// Gives the inventory of a wheel, if it has one.
pub type KnownWheels = Arc<dyn Fn(&RemoteWheel) -> Option<Inventory> + Send + Sync>;

/// How inputs are read.
#[derive(Clone)]
pub struct Options {
    /// Its `platform` also says which wheels are meant.
    pub scan: kernfit_scan::Options,
    /// The Python version that requirements are for; by default the active environment's.
    pub python: Option<String>,
    /// The interpreter, or the environment's folder, that stands for the active environment.
    pub interpreter: Option<PathBuf>,
    /// The uv program; by default that of `UV`, or the one beside this program, or the one on `PATH`.
    pub uv: Option<PathBuf>,
    /// Whose choice of files is judged; by default that of the environment and the project.
    pub installer: Option<Installer>,
    /// Options of pip's that name indexes, such as `index-url`, each with its value.
    pub indexes: Vec<(&'static str, String)>,
    /// Whether requirements are taken without their dependencies.
    pub no_deps: bool,
    /// Whether each image of a layout is an input, and images with the same contents share one inventory.
    pub takes_many_images: bool,
    /// The extras and dependency groups to take from a lock file, beside its default ones.
    pub extras: Vec<String>,
    /// The default groups of a lock file that are left out.
    pub without_groups: Vec<String>,
    /// The packages to leave out of a resolved set.
    pub skip: Vec<String>,
    /// Whether the network is forbidden.
    pub offline: bool,
    /// Asked before the cache is.
    pub known_wheels: Option<KnownWheels>,
    /// Asked for a wheel whose server does not answer.
    pub declared_wheels: Option<KnownWheels>,
    /// No file is fetched once those that have been are this large together.
    pub most_bytes: u64,
    /// The newest CUDA that the GPU's driver knows, for conda's solver. It is empty for another vendor's GPU.
    pub cuda_of_driver: Option<String>,
    /// The folder whose settings count, where that is not the current one.
    project: PathBuf,
    fetched_bytes: Arc<AtomicU64>,
    settings: Arc<OnceLock<Result<Settings, String>>>,
    client: Arc<OnceLock<Arc<http::Client>>>,
}

impl Options {
    /// With the user's cache.
    pub fn new(depth: Depth) -> Self {
        Self {
            scan: kernfit_scan::Options {
                cache: Cache::of_user(),
                ..kernfit_scan::Options::new(depth)
            },
            python: None,
            interpreter: None,
            uv: None,
            installer: None,
            indexes: Vec::new(),
            no_deps: false,
            takes_many_images: false,
            extras: Vec::new(),
            without_groups: Vec::new(),
            skip: Vec::new(),
            offline: false,
            known_wheels: None,
            declared_wheels: None,
            most_bytes: u64::MAX,
            cuda_of_driver: None,
            project: PathBuf::new(),
            fetched_bytes: Arc::default(),
            settings: Arc::default(),
            client: Arc::default(),
        }
    }

    /// Reads every byte again, with neither the cache nor the known wheels.
    #[must_use]
    pub fn without_cache(mut self) -> Self {
        (self.scan.cache, self.known_wheels) = (None, None);
        self
    }

    /// The Python and the platform that wheels are chosen for.
    pub fn target(&self) -> Result<Target, ResolveError> {
        let python = self.python.clone();
        let python = python.or_else(|| target::version_in(&self.environment()));
        Target::new(python.as_deref(), self.scan.platform.as_deref())
            .map_err(ResolveError::BadQuestion)
    }

    /// The folders that hold the packages of its interpreter, or else of the active environment.
    pub fn environment(&self) -> Vec<PathBuf> {
        let named = self.interpreter.as_deref();
        named.map_or_else(
            kernfit_host::active_environment,
            kernfit_host::environment_of,
        )
    }

    pub(crate) fn settings(&self) -> Result<&Settings, String> {
        let read = || {
            let environment = self.environment();
            let environment = environment.first().map(PathBuf::as_path);
            let mut settings = settings::of_user(environment, &self.project, self.installer)?;
            for (name, value) in &self.indexes {
                let applied = settings.apply(name, value, &Origin::Flag);
                applied.map_err(|cause| format!("--{name} is not understood: {cause}"))?;
            }
            Ok(settings)
        };
        self.settings
            .get_or_init(read)
            .as_ref()
            .map_err(String::clone)
    }

    /// The same, with the `settings` that requirements files have made of the user's.
    pub(crate) fn with_settings(&self, settings: Settings) -> Self {
        Self {
            settings: Arc::new(Ok(settings).into()),
            client: Arc::default(),
            ..self.clone()
        }
    }

    /// The same, but the requirements of the files that were read are no longer resolved with every question.
    #[must_use]
    pub fn without_further_requirements(&self) -> Self {
        self.settings().map_or_else(
            |_| self.clone(),
            |settings| {
                let mut settings = settings.clone();
                settings.further.clear();
                self.with_settings(settings)
            },
        )
    }

    /// The same, with the settings that an installer has in the project's `folder`.
    #[must_use]
    pub fn in_project(&self, folder: &std::path::Path) -> Self {
        Self {
            project: folder.to_owned(),
            settings: Arc::default(),
            client: Arc::default(),
            ..self.clone()
        }
    }

    /// That of something on a server that could not be read.
    pub fn not_fetched(&self, name: &str, cause: io::Error) -> Inventory {
        Inventory::unreadable(name, cause).with_fix(match self.offline {
            true => "Run the command once without --offline.",
            false => "Check the address, your login and the connection, and try again.",
        })
    }

    /// Every request for a file or a page goes through this.
    pub(crate) fn client(&self) -> io::Result<&Arc<http::Client>> {
        let new = || {
            // Settings that cannot be read stand in the way of requirements only.
            let access = self.settings().map(Settings::access).unwrap_or_default();
            Arc::new(http::Client::new(access, Arc::clone(&self.scan.progress)))
        };
        let client = (!self.offline).then(|| self.client.get_or_init(new));
        client.ok_or_else(forbidden)
    }

    /// The settings of pip and uv have no say in how a registry is reached.
    pub fn registry_client(&self) -> io::Result<http::Client> {
        let new = || http::Client::new(Default::default(), Arc::clone(&self.scan.progress));
        (!self.offline).then(new).ok_or_else(forbidden)
    }

    /// The text of a small file, wherever it is.
    pub(crate) fn read_text(&self, file: &Location, most_megabytes: u64) -> io::Result<String> {
        match file {
            Location::File(path) => kernfit_archive::read_text_file(path, most_megabytes),
            Location::Server(address) => {
                let response = self.client()?.get(address, Request::default())?;
                kernfit_archive::read_text(response.successful()?.into_body(), most_megabytes)
            }
        }
    }

    /// Whether `bytes` more can be fetched.
    pub fn can_fetch(&self, bytes: u64) -> bool {
        let fetched = self.fetched_bytes.load(Ordering::Relaxed);
        fetched.saturating_add(bytes) <= self.most_bytes
    }

    /// Counts `bytes` as fetched, and fails if those are too many.
    pub(crate) fn count_fetched(&self, bytes: u64) -> io::Result<()> {
        let add = |fetched: u64| Some(fetched.saturating_add(bytes));
        let _ = (self.fetched_bytes).fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        let too_much = || io::Error::other("it is more than may be downloaded");
        self.can_fetch(0).then_some(()).ok_or_else(too_much)
    }
}
