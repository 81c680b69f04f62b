//! Packages that have no wheel on the index, or none that fits: their publishers' wheels, and the line that builds them.

use std::{env, fs, path::Path};

use kernfit_judge::Action;
use kernfit_model::{Package, canonical};
use kernfit_packaging::Locked;
use kernfit_report::secrets::without_secrets;
use kernfit_target::{Vendor, table::rows};
use lazy_regex::regex_captures;
use serde_json::Value;

use crate::{Question, flags::gpu_flags, search::source::Source};

fn github() -> String {
    env::var("KERNFIT_GITHUB_URL").unwrap_or("https://github.com".to_owned())
}

/// The wheels that the publisher of `name` has attached to its release `version`. There are none where that page cannot be reached.
pub(crate) fn of_publisher(source: &Source, name: &str, version: &str) -> Vec<Locked> {
    let mut publishers = rows::<3>(include_str!("../data/publishers.tsv"));
    let (Some([_, repository, _]), Source::Uv(resolver)) =
        (publishers.find(|row| row[0] == name), source)
    else {
        return Vec::new();
    };
    let page = format!(
        "{}/{repository}/releases/expanded_assets/v{version}",
        github()
    );
    let releases = resolver
        .only_at(&page)
        .and_then(|there| there.releases(name, None));
    releases.unwrap_or_default()
}

/// The address of a publisher's wheel. An installer takes it only by that, since its name and its metadata differ in their versions.
pub(crate) fn address(release: &Locked) -> Option<String> {
    let address = release.wheel.as_ref()?.location.to_string();
    address
        .starts_with(&format!("{}/", github()))
        .then_some(address)
}

/// Whether the label of `release`, such as `cu12torch2.9`, says that it is for another torch or CUDA. A
/// label that fits proves nothing, so this only spares downloads.
pub(crate) fn is_for_another(release: &Locked, torch: &Package) -> bool {
    let Some((_, label)) = release
        .version
        .as_ref()
        .and_then(|version| version.split_once('+'))
    else {
        return false;
    };
    let installed = torch.version.as_deref().unwrap_or_default();
    let named = regex_captures!(r"(?:torch|pt)\.?(\d)\.?(\d+)(?:\.\d+)?(andhigher)?", label);
    let other_torch = named.is_some_and(|(_, major, minor, higher)| {
        higher.is_empty()
            && !format!("{installed}.")
                .replace('.', "")
                .starts_with(&format!("{major}{minor}"))
    });
    let cuda = regex_captures!(r"cu\.?(1\d)", label).and_then(|(_, major)| major.parse().ok());
    let own = torch
        .stated_runtimes
        .get(&Vendor::Nvidia)
        .map(|own| own.major);
    other_torch
        || cuda
            .zip(own)
            .is_some_and(|(cuda, own): (u32, _)| cuda != own)
}

/// The folder or repository that the package was installed from, by PEP 610's record in `site_packages`.
fn origin(site_packages: &Path, name: &str) -> Option<Vec<String>> {
    let is_its_own = |entry: &fs::DirEntry| {
        let folder = entry.file_name().to_string_lossy().into_owned();
        folder.ends_with(".dist-info")
            && folder.split('-').next().map(canonical).as_deref() == Some(name)
    };
    let folder = fs::read_dir(site_packages)
        .ok()?
        .flatten()
        .find(is_its_own)?;
    let record: Value =
        serde_json::from_slice(&fs::read(folder.path().join("direct_url.json")).ok()?).ok()?;
    let url = without_secrets(
        record["url"]
            .as_str()
            .filter(|url| !url.ends_with(".whl"))?,
    );
    let place = match (
        record["vcs_info"]["vcs"].as_str(),
        record["vcs_info"]["commit_id"].as_str(),
    ) {
        (Some(tool), Some(commit)) => format!("{tool}+{url}@{commit}"),
        _ => url,
    };
    let below = record["subdirectory"]
        .as_str()
        .map(|folder| format!("#subdirectory={folder}"));
    let place = place + &below.unwrap_or_default();
    match record["dir_info"]["editable"].as_bool() {
        Some(true) => Some(vec![format!("--editable={place}")]),
        _ => Some(vec![format!("{name} @ {place}")]),
    }
}

/// The line that builds that release of `name` for the question's GPUs, if its source is to be had.
pub(crate) fn building(
    source: &Source,
    (name, version): (&str, &str),
    site_packages: Option<&Path>,
    question: &Question,
) -> Option<Action> {
    let version = version.split('+').next()?;
    let from_index = || {
        let Source::Uv(resolver) = source else {
            return None;
        };
        let archive = format!("-{version}.tar.gz");
        let files = resolver.files(name).ok()?;
        let has_source = files.iter().any(|file| file.file_name.ends_with(&archive));
        has_source.then(|| vec![format!("--no-binary={name}"), format!("{name}=={version}")])
    };
    Some(Action::Build {
        gpus: gpu_flags(&question.gpus)?,
        what: site_packages
            .and_then(|folder| origin(folder, name))
            .or_else(from_index)?,
        is_again: site_packages.is_some(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The labels are those of flash-attn, Astral, PyG and SageAttention.
    #[test]
    fn a_label_rules_out_only_another_torch_or_cuda() {
        let torch = Package {
            version: Some("2.9.1".to_owned()),
            stated_runtimes: [(Vendor::Nvidia, kernfit_target::Version::new(12, 8))].into(),
            ..Package::default()
        };
        for (label, expected) in [
            ("cu12torch2.9cxx11abitrue", false),
            ("cu12torch2.10cxx11abitrue", true),
            ("cu13torch2.9cxx11abitrue", true),
            ("cu.12.8.torch.2.9", false),
            ("pt29cu128", false),
            ("pt28cu128", true),
            ("cu128torch2.8.0andhigher.post4", false),
            ("nightly", false),
        ] {
            let release = Locked {
                version: Some(format!("1.0+{label}")),
                ..Locked::default()
            };
            assert_eq!(is_for_another(&release, &torch), expected, "{label}");
        }
    }
}
