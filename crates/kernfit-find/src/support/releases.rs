//! The rows of a package's releases.
//!
//! Judging every release on every architecture takes seconds, so the catalogue's rows are worked out
//! ahead, by the example `support_table`. A test holds a sample of that table against the judge.

use kernfit_catalogue::{
    self as catalogue, ReadError, Reader, Release, resolved_environment, with_dependencies,
};
use kernfit_model::Requirement;
use kernfit_packaging::Resolver;
use kernfit_target::table::rows;
use serde::de::{Deserialize, IntoDeserializer, value};

use super::row::{GpuSupport, Row};
use crate::{
    Basis, Error, question,
    search::{exclusions::public, source::Source},
};

fn worked_out(release: &'static Release) -> Row {
    let brought = release
        .brings()
        .filter(|brought| catalogue::covers(brought.name));
    // A release that leaves its framework open is not tied to the one that was newest.
    let pins = |other: &&Release| crate::search::is_pinned(release.inventory(), other.name);
    let set = with_dependencies([release].into_iter().chain(brought.filter(pins)).collect());
    let wheels = set
        .iter()
        .map(|release| release.inventory().clone())
        .collect();
    Row::of(
        &resolved_environment(wheels, &[release.name]),
        Basis::Catalogue,
    )
}

/// A release's line of `data/support.txt`, as the judge gives it today.
pub fn worked_out_line(release: &'static Release) -> String {
    let row = worked_out(release);
    let cell = |gpu: &GpuSupport| {
        format!(
            "{},{},{}",
            gpu.architecture,
            gpu.verdict,
            gpu.min_driver.as_deref().unwrap_or_default()
        )
    };
    format!(
        "{}\t{}\t{}\n",
        release.name,
        release.version,
        Vec::from_iter(row.gpus.iter().map(cell)).join(" ")
    )
}

fn catalogued_rows(wanted: &Requirement) -> Vec<Row> {
    let cell = |text: &str| {
        let [architecture, verdict, driver] = Vec::from_iter(text.split(','))[..] else {
            return None;
        };
        Some(GpuSupport {
            architecture: architecture.parse().ok()?,
            verdict: Deserialize::deserialize(IntoDeserializer::<value::Error>::into_deserializer(
                verdict,
            ))
            .ok()?,
            min_driver: Some(driver.to_owned()).filter(|driver| !driver.is_empty()),
        })
    };

    let row = |[name, version, gpus]: [&str; 3]| Row {
        name: name.to_owned(),
        version: Some(version.to_owned()),
        basis: Basis::Catalogue,
        gpus: gpus
            .split_whitespace()
            .map(|text| cell(text).expect("a built-in cell is well formed"))
            .collect(),
    };
    let stored = Vec::from_iter(rows(include_str!("../../data/support.txt")));
    let of_release = |release: &'static Release| {
        let version = release.version.to_string();
        match stored
            .iter()
            .find(|[name, own, _]| *name == release.name && *own == version)
        {
            Some(cells) => row(*cells),
            // It is from the user's own catalogue.
            None => Row {
                name: release.name.to_owned(),
                version: Some(version),
                ..worked_out(release)
            },
        }
    };
    let releases = catalogue::releases(&wanted.name).iter();
    releases
        .filter(|one| !one.pythons.is_empty() && wanted.versions.contains(&one.version))
        .map(of_release)
        .collect()
}

/// The releases that `requirement` admits, the newest first: all those of the catalogue, or else
/// the newest `most` of the index.
pub fn rows_of_releases(
    requirement: &str,
    most: usize,
    may_use_catalogue: bool,
    reader: &Reader,
) -> Result<Vec<Row>, Error> {
    let wanted = question::requirement(requirement)?;
    let catalogued = catalogued_rows(&wanted);
    if may_use_catalogue
        && reader.uses_catalogue()
        && wanted.extras.is_empty()
        && !catalogued.is_empty()
    {
        return Ok(catalogued);
    }
    let source = Source::Uv(Resolver::new(reader.options())?);
    let (mut rows, mut below) = (Vec::new(), Vec::new());
    while rows.len() < most {
        let set = match source.resolve(
            std::slice::from_ref(&wanted),
            &below,
            reader.options().no_deps,
        )? {
            Ok(set) => set,
            Err(explanation) if rows.is_empty() => {
                return Err(ReadError::Unreadable(format!(
                    "{wanted} is neither a file nor a package with a wheel. {explanation}"
                ))
                .into());
            }
            Err(_) => break,
        };
        let version = set
            .iter()
            .find(|package| package.name == wanted.name)
            .and_then(|package| package.version.clone());
        below = vec![format!(
            "{}<{}",
            wanted.name,
            public(version.as_deref().unwrap_or("0"))
        )];
        let row = Row::of(&reader.environment(&set, &[&wanted.name])?, Basis::Read);
        rows.push(Row {
            name: wanted.name.clone(),
            version,
            ..row
        });
    }
    Ok(rows)
}
