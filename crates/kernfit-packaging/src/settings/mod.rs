//! Where an installer looks for packages, and which of their files it takes.
//!
//! Only what bears on the choice of a file is read. No setting here can make anything run.

mod files;
mod index;
mod installer;
mod pip;
mod uv;
mod values;

use std::path::Path;

use kernfit_http::Access;
use kernfit_report::words;

pub use index::IndexFlag;
pub(crate) use index::{Index, Origin};
pub use installer::Installer;
pub(crate) use pip::is_option;
pub(crate) use uv::torch_packages;
pub use values::Installing;
pub(crate) use values::{Settings, Strategy};

/// The settings of the installer that `environment` and `folder` belong to, unless one is
/// `chosen`. Where they name no index, the other installer's indexes are taken.
pub(crate) fn of_user(
    environment: Option<&Path>,
    folder: &Path,
    chosen: Option<Installer>,
) -> Result<Settings, String> {
    let (pip, (uv, is_its_project)) = (pip::of_user(environment)?, uv::of_user(folder)?);
    // pip could not be told to do the same, so whoever has set only these installs with uv.
    let is_for_uv_alone = !uv.extra.is_empty() || uv.given.iter().any(|name| uv::is_policy(name));
    let is_uvs = is_its_project
        || environment.map(Installer::of) == Some(Installer::Uv)
        || (is_for_uv_alone && !pip.names_an_index());
    let (mut own, mut other) = match chosen.map_or(is_uvs, |chosen| chosen == Installer::Uv) {
        true => (uv, pip),
        false => (pip, uv),
    };
    let known = [own.addresses(), other.addresses()].concat();
    own.access = Access {
        indexes: [&known[..], &own.access.indexes, &other.access.indexes].concat(),
        own_indexes: known,
        trusted_hosts: [own.access.trusted_hosts, other.access.trusted_hosts.clone()].concat(),
        authorities: own.access.authorities.or(other.access.authorities.take()),
        identity: own.access.identity.or(other.access.identity.take()),
        proxy: own.access.proxy.or(other.access.proxy.take()),
    };
    if !own.names_an_index() {
        if other.installer == Installer::Uv {
            let all = other.main.iter().chain(&other.extra).chain(&other.links);
            all.for_each(|index| own.trust(index));
        }
        other.given.retain(|name| !is_about_indexes(name));
        (own.main, own.extra) = (other.main, other.extra);
        own.links.extend(other.links);
        own.has_no_index = other.has_no_index;
    }
    if !other.given.is_empty() {
        own.remarks.push(format!(
            "{} does not follow {}, and so kernfit has not either.",
            own.installer,
            words::list(&other.given)
        ));
    }
    Ok(own)
}

fn is_about_indexes(setting: &str) -> bool {
    let setting = setting.to_lowercase();
    setting.contains("index") || setting.contains("links")
}
