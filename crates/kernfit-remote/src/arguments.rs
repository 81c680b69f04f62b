//! What each input argument of a command means.

use std::{
    io,
    path::{Path, PathBuf},
};

use kernfit_archive::Stream;
use kernfit_http::location::has_scheme;
use kernfit_model::Inventory;
use kernfit_packaging::{Inputs, Options, cannot_be_a_path, read_requirements, read_url};
use kernfit_report::secrets::without_secrets;
use rayon::prelude::*;

use crate::registry;

const URL_SCHEMES: [&str; 3] = ["http://", "https://", "file://"];

#[derive(Debug, PartialEq, Eq)]
enum Argument<'a> {
    Path(&'a Path),
    StandardInput,
    Url(&'a str),
    Image(&'a str),
    Requirement(&'a str),
}

impl<'a> Argument<'a> {
    fn of(path: &'a Path) -> Self {
        match path.to_str() {
            Some("-") => Self::StandardInput,
            _ if path.symlink_metadata().is_ok() => Self::Path(path),
            Some(text) if has_scheme(text, registry::SCHEME) => Self::Image(text),
            Some(text) if URL_SCHEMES.iter().any(|scheme| has_scheme(text, scheme)) => {
                Self::Url(text)
            }
            Some(text) if cannot_be_a_path(text) => Self::Requirement(text),
            _ => Self::Path(path),
        }
    }

    /// `None` for a requirement, since those are resolved together.
    fn read(&self, options: &Options) -> Option<Inventory> {
        Some(match self {
            Self::Path(path) => with_hint(path, kernfit_scan::scan_path(path, &options.scan)),
            Self::StandardInput => {
                let input = options.scan.progress.read_in_background(io::stdin());
                let mut input = Stream::sequential(input);
                kernfit_scan::scan_stream("standard input", &mut input, None, &options.scan)
            }
            Self::Url(url) => read_url(url, options),
            Self::Image(reference) => registry::read(reference, options),
            Self::Requirement(_) => return None,
        })
    }
}

/// Says how to write what a path that cannot be read may have been meant as.
fn with_hint(path: &Path, mut inventory: Inventory) -> Inventory {
    let ([problem], Some(text)) = (&mut inventory.problems[..], path.to_str()) else {
        return inventory;
    };
    let is_absent = path.symlink_metadata().is_err();
    if path.is_file()
        && matches!(
            text.rsplit_once('.'),
            Some((_, "txt" | "in" | "lock" | "toml"))
        )
    {
        problem.fix = Some(format!(
            "If it is a requirements or lock file, write -r {text}."
        ));
    } else if is_absent && !text.contains('.') && cannot_be_a_path(&format!("{text}@latest")) {
        problem.fix = Some(format!(
            "Check the path. For the package of this name, write {text}@latest or {text}==VERSION."
        ));
    } else if is_absent && text.contains("://") {
        let shown = without_secrets(text);
        return Inventory::unreadable(
            &shown,
            "kernfit reads only https://, http://, file:// and docker:// addresses",
        );
    }
    inventory
}

/// Whether `argument` names a package, and no file or address.
pub fn is_requirement(argument: &Path) -> bool {
    matches!(Argument::of(argument), Argument::Requirement(_))
}

/// Reads the inputs of a command: its `arguments`, and the requirements or lock files of `-r`. What
/// cannot be read is listed in [`Inventory::problems`], and the rest is still read.
pub fn read<'a>(arguments: &'a [PathBuf], files: &[PathBuf], options: &Options) -> Inputs {
    let arguments: Vec<_> = arguments.iter().map(|path| Argument::of(path)).collect();
    let from_standard_input = arguments
        .iter()
        .filter(|argument| **argument == Argument::StandardInput);
    if from_standard_input.count() > 1 {
        let problem = Inventory::unreadable("standard input", "it can be read only once");
        return Inputs {
            parts: vec![problem],
            ..Inputs::default()
        };
    }
    let image = |argument: &Argument<'a>| match argument {
        Argument::Image(name) => Some(*name),
        _ => None,
    };
    let images: Vec<_> = arguments.iter().filter_map(image).collect();
    let read_one = |argument: &Argument<'_>| {
        let many = match argument {
            _ if !options.takes_many_images => None,
            Argument::Path(path) => kernfit_scan::scan_layout(path, &options.scan),
            Argument::Image(name) if images.len() > 1 => {
                Some(match std::ptr::eq(*name, images[0]) {
                    true => registry::read_many(&images, options),
                    false => Vec::new(),
                })
            }
            _ => None,
        };
        many.unwrap_or_else(|| Vec::from_iter(argument.read(options)))
    };
    let parts: Vec<_> = arguments.par_iter().flat_map(read_one).collect();
    let requirements = arguments.iter().filter_map(|argument| match argument {
        Argument::Requirement(text) => Some(*text),
        _ => None,
    });
    let mut inputs = read_requirements(&requirements.collect::<Vec<_>>(), files, options);
    inputs.parts.splice(..0, parts);
    inputs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_path_is_never_taken_for_a_package() {
        let is_requirement = |text: &str| is_requirement(Path::new(text));
        for path in [
            "vnev",
            "torch",
            "lib[ab]",
            "ops-1.0.whl",
            "out/torch==2.7.1",
            "torch==2.7.1.whl",
            "a=b",
            "me@host",
            "ubuntu:24.04",
        ] {
            assert!(!is_requirement(path), "{path}");
        }
        for requirement in [
            "torch==2.7.1",
            "torch==2.7.1+cu128",
            "jax[cuda12] >= 0.4, <1",
            "torch==2.7.*",
            "vllm@latest",
        ] {
            assert!(is_requirement(requirement), "{requirement}");
        }
    }
}
