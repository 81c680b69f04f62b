//! Inputs that a file lists.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};

use crate::{Error, ErrorKind, error::Classify, files};

/// `kubectl get pods -A -o json` takes about 15 kB for each pod.
const MOST_MEGABYTES: u64 = 500;

/// A list of pods or workloads, one of those, or a part of one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    items: Vec<Object>,
    spec: Option<Box<Object>>,
    template: Option<Box<Object>>,
    job_template: Option<Box<Object>>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    image: String,
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: BTreeMap<String, IgnoredAny>,
    claims: Vec<IgnoredAny>,
}

impl Object {
    /// Adds the images of the containers that ask for a GPU.
    fn add_images(self, images: &mut Vec<String>) {
        for Container { image, resources } in
            self.containers.into_iter().chain(self.init_containers)
        {
            let is_a_gpu = |name: &String| name.contains("gpu") || name.starts_with("nvidia.com/");
            if resources.limits.keys().any(is_a_gpu) || !resources.claims.is_empty() {
                images.push(format!("docker://{image}"));
            }
        }
        let parts = [self.spec, self.template, self.job_template]
            .into_iter()
            .flatten();
        self.items
            .into_iter()
            .chain(parts.map(|part| *part))
            .for_each(|part| part.add_images(images));
    }
}

/// The inputs on the lines of the file at `path`, or the GPU images of its pods. Each comes once.
pub(crate) fn inputs_in(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let (text, name) = (files::read_text(path, MOST_MEGABYTES)?, path.display());
    let mut inputs = Vec::new();
    let lack = if text.trim_start().starts_with('{') {
        let pods = serde_json::from_str::<Object>(&text);
        pods.about(
            ErrorKind::Input,
            format!("{name}: it is not the JSON of `kubectl get pods -o json`"),
        )?
        .add_images(&mut inputs);
        "no container in it asks for a GPU"
    } else {
        let lines = text.split(['\n', '\r']).map(|line| {
            line.trim_matches(|letter: char| {
                letter.is_whitespace() || "\"\u{feff}".contains(letter)
            })
        });
        inputs.extend(
            lines
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(str::to_owned),
        );
        "it lists no input"
    };
    let mut seen = std::collections::HashSet::new();
    inputs.retain(|input| seen.insert(input.clone()));
    match inputs.is_empty() {
        true => Err(Error::new(ErrorKind::Input, format!("{name}: {lack}"))),
        false => Ok(inputs.into_iter().map(PathBuf::from).collect()),
    }
}
