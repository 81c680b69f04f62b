//! What a component supports or excludes, and the wildcards of names and paths.

use kernfit_target::{
    Target, Vendor,
    list::{self, Dialect, ListError},
};
use wildmatch::WildMatch;

/// An entry of a component's `supports` or `excludes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// All of a vendor's targets.
    Vendor(Vendor),
    /// `gfx94*`, `gfx110x`, `sm_9*`, `10.*`, `bmg-*`.
    Wildcard(String),
    /// One target.
    Target(Target),
}

impl Pattern {
    pub(crate) fn parse_all(text: &str) -> Result<Vec<Self>, ListError> {
        let text = text.to_lowercase();
        let (mut patterns, mut rest) = (Vec::new(), Vec::new());
        for word in text.split(|c: char| c.is_whitespace() || c == ';' || c == ',') {
            let is_wildcard =
                word.contains(['*', '?']) || (word.starts_with("gfx") && word.ends_with('x'));
            match word.parse() {
                Ok(vendor) => patterns.push(Self::Vendor(vendor)),
                Err(_) if is_wildcard => patterns.push(Self::Wildcard(word.to_owned())),
                Err(_) => rest.push(word),
            }
        }
        // A bare 80 is no promise that the code works as PTX on later GPUs.
        let list = list::parse(&rest.join(" "), Some(Dialect::Nvcc), None)?;
        patterns.extend(list.targets.into_iter().map(Self::Target));
        Ok(patterns)
    }

    /// The one target that it is, unless it stands for a group.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Target(target) => Some(target),
            _ => None,
        }
    }

    /// Whether it names `target`, or a group or generic target that holds it. An AMD feature that the pattern leaves
    /// out may have any setting.
    pub fn names(&self, target: &Target) -> bool {
        match (self, target) {
            (Self::Vendor(vendor), _) => target.vendor() == Some(*vendor),
            (Self::Wildcard(wildcard), _) => {
                let wildcard = match wildcard.strip_prefix("gfx") {
                    Some(number) => format!("gfx{}", number.replace('x', "?")),
                    None => wildcard.clone(),
                };
                let wildcard = WildMatch::new(&wildcard);
                spellings(target).iter().any(|name| wildcard.matches(name))
            }
            (Self::Target(Target::Gfx(own)), Target::Gfx(id)) => {
                id.is_within(own)
                    && own.xnack.is_none_or(|on| id.xnack == Some(on))
                    && own.sramecc.is_none_or(|on| id.sramecc == Some(on))
            }
            (Self::Target(own), _) => own == target,
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Vendor(vendor) => write!(f, "every {vendor} target"),
            Self::Wildcard(wildcard) => f.write_str(wildcard),
            Self::Target(Target::Intel(ip)) => f.write_str(&ip.device_name()),
            Self::Target(target) => target.fmt(f),
        }
    }
}

fn spellings(target: &Target) -> Vec<String> {
    let mut names = vec![target.to_string()];
    match target {
        Target::Gfx(id) => names.push(id.processor.clone()),
        // Its number would be caught by wildcards that are meant for CUDA, such as 12.*.
        Target::Intel(ip) => {
            let known = ip.row().into_iter().flat_map(|row| &row.names);
            names = known.map(ToString::to_string).collect();
        }
        _ => {
            let arch = target.cuda_arch().into_iter();
            names.extend(arch.flat_map(|arch| [arch.dotted(), format!("sm_{arch}")]));
        }
    }
    names
}

/// Whether `pattern` matches all of `path`, or its end from any folder on.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let pattern = pattern.replace('\\', "/");
    let pattern = WildMatch::new(pattern.trim_start_matches("./"));
    let path = format!("/{path}");
    let mut ends = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
    pattern.matches(&path) || ends.any(|end| pattern.matches(end))
}

/// Package indexes take upper and lower case, and `-`, `_` and `.`, as the same.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['_', '.'], "-");
    WildMatch::new(&plain(pattern)).matches(&plain(name))
}
