//! How inputs are read.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use kernfit_scan::{Cache, Depth, Inventory};

use crate::{http, python::Resolver};

/// Gives the inventory of a wheel, if it has one.
pub type KnownWheels = Arc<dyn Fn(&crate::python::RemoteWheel) -> Option<Inventory> + Send + Sync>;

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
    /// Whether requirements are taken without their dependencies.
    pub no_deps: bool,
    /// The extras and dependency groups to take from a lock file, beside its default ones.
    pub extras: Vec<String>,
    /// The packages to leave out of a resolved set.
    pub skip: Vec<String>,
    /// Whether the network is forbidden.
    pub offline: bool,
    /// Asked before the cache is.
    pub known_wheels: Option<KnownWheels>,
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
            no_deps: false,
            extras: Vec::new(),
            skip: Vec::new(),
            offline: false,
            known_wheels: None,
            client: Arc::default(),
        }
    }

    /// Reads every byte again, with neither the cache nor the known wheels.
    #[must_use]
    pub fn without_cache(mut self) -> Self {
        (self.scan.cache, self.known_wheels) = (None, None);
        self
    }

    /// The resolver for its Python version and platform.
    pub fn resolver(&self) -> Resolver {
        Resolver {
            python: self.python.clone(),
            platform: self.scan.platform.clone(),
            offline: self.offline,
            interpreter: self.interpreter.clone(),
            uv: self.uv.clone(),
            progress: Arc::clone(&self.scan.progress),
            ..Resolver::default()
        }
    }

    /// The folders that hold the packages of its interpreter, or else of the active environment.
    pub fn environment(&self) -> Vec<PathBuf> {
        self.resolver().environment()
    }

    /// Notes the logins of the URLs in `text`, for the files that the same servers have.
    pub fn learn_logins(&self, text: &str) {
        if let Ok(client) = self.client() {
            client.logins.learn(text);
        }
    }

    /// That of something on a server that could not be read.
    pub(crate) fn not_fetched(&self, name: &str, cause: io::Error) -> Inventory {
        Inventory::unreadable(name, cause).with_fix(match self.offline {
            true => "Run the command once without --offline.",
            false => "Check the address, your login and the connection, and try again.",
        })
    }

    /// Every request goes through this.
    pub(crate) fn client(&self) -> io::Result<&Arc<http::Client>> {
        if self.offline {
            let cause = "it is not in the cache, and --offline forbids the network";
            return Err(io::Error::other(cause));
        }
        let new = || Arc::new(http::Client::new(Arc::clone(&self.scan.progress)));
        Ok(self.client.get_or_init(new))
    }
}
