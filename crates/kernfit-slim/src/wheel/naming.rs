//! The local version that tells a slimmed wheel from its input, in every place that states a version.

use kernfit_target::Target;

use crate::{
    error::{Result, unreadable},
    policy::{MARK, mark},
};

pub(crate) struct Naming {
    pub version: String,
    /// `name-version`, as the `.dist-info` and `.data` folders begin.
    old_stem: String,
    new_stem: String,
}

/// The `Version:` line of METADATA's heading, without its line end.
fn version_line(metadata: &str) -> Option<&str> {
    let mut heading = metadata.lines().take_while(|line| !line.is_empty());
    heading.find(|line| {
        line.split_once(':')
            .is_some_and(|(key, _)| key.eq_ignore_ascii_case("version"))
    })
}

impl Naming {
    pub fn new(dist_info: &str, metadata: &str, fleet: &[Target]) -> Result<Self> {
        let stated = version_line(metadata).map(|line| line["version:".len()..].trim());
        let is_allowed = |sign: char| sign.is_ascii_alphanumeric() || ".+!_-".contains(sign);
        let stated = stated
            .filter(|text| !text.is_empty() && text.chars().all(is_allowed))
            .ok_or_else(|| unreadable("its METADATA states no valid version"))?;
        let version = local_version(stated, fleet);
        let old_stem = dist_info.trim_end_matches(".dist-info").to_owned();
        let name = old_stem.split('-').next().unwrap_or_default();
        Ok(Self {
            new_stem: format!("{name}-{}", version.replace('-', "_")),
            version,
            old_stem,
        })
    }

    pub fn member(&self, path: &str) -> String {
        match path.strip_prefix(&self.old_stem) {
            Some(rest) if rest.starts_with(".dist-info/") || rest.starts_with(".data/") => {
                format!("{}{rest}", self.new_stem)
            }
            _ => path.to_owned(),
        }
    }

    pub fn metadata(&self, metadata: &str) -> String {
        let old = version_line(metadata).unwrap_or_default();
        let start = old.as_ptr().addr() - metadata.as_ptr().addr();
        let (above, below) = (&metadata[..start], &metadata[start + old.len()..]);
        format!("{above}Version: {}{below}", self.version)
    }

    /// A name that is not a wheel's stays as it is.
    pub fn file_name(&self, old: &str) -> String {
        match old.splitn(3, '-').collect::<Vec<_>>()[..] {
            [name, _, tags] if tags.matches('-').count() >= 2 => {
                format!("{name}-{}-{tags}", self.version.replace('-', "_"))
            }
            _ => old.to_owned(),
        }
    }
}

/// `2.15.0+cu130` becomes `2.15.0+cu130.slim.sm90`. An earlier slimming's part is replaced.
fn local_version(version: &str, fleet: &[Target]) -> String {
    let (public, local) = version.split_once('+').unwrap_or((version, ""));
    let own = local
        .split(['.', '-', '_'])
        .filter(|part| !part.is_empty())
        .take_while(|part| *part != MARK);
    let parts: Vec<_> = own.map(str::to_lowercase).chain([mark(fleet)]).collect();
    format!("{public}+{}", parts.join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_version_is_extended_and_an_earlier_mark_replaced() {
        let fleet = ["sm_90", "gfx90a:xnack+"].map(Target::from_name);
        for (old, new) in [
            ("2.15.0", "2.15.0+slim.sm90.gfx90a"),
            ("1!2.0rc1+CU130", "1!2.0rc1+cu130.slim.sm90.gfx90a"),
            ("2.0+cu130.slim.sm80.sm90", "2.0+cu130.slim.sm90.gfx90a"),
        ] {
            assert_eq!(local_version(old, &fleet), new);
        }
    }

    #[test]
    fn only_the_version_line_of_the_heading_changes() {
        let metadata = "Metadata-Version: 2.1\r\nName: a\r\nversion:  2.1 \r\n\r\nVersion: 2.1\r\n";
        let naming =
            Naming::new("a-2.1.dist-info", metadata, &[Target::from_name("sm_80")]).unwrap();
        assert_eq!(
            naming.metadata(metadata),
            "Metadata-Version: 2.1\r\nName: a\r\nVersion: 2.1+slim.sm80\r\n\r\nVersion: 2.1\r\n"
        );
        assert_eq!(
            naming.member("a-2.1.data/scripts/run"),
            "a-2.1+slim.sm80.data/scripts/run"
        );
        assert_eq!(
            naming.file_name("a-2.1-1-py3-none-any.whl"),
            "a-2.1+slim.sm80-1-py3-none-any.whl"
        );
    }
}
