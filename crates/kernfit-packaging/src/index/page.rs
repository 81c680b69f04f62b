//! The files that a page of an index lists, as JSON (PEP 691) or as HTML (PEP 503).

use std::{borrow::Cow, collections::BTreeMap};

use html5gum::{Token, Tokenizer};
use kernfit_http::{Location, location};
use serde::Deserialize;
use serde_json::Value;

use crate::locked::RemoteWheel;

/// One file of a page.
#[derive(Clone, Default)]
pub(crate) struct Link {
    pub file_name: String,
    /// As the page has it. It may hold a signature.
    pub(super) reference: String,
    pub sha256: Option<String>,
    pub size: Option<u64>,
    pub requires_python: Option<String>,
    pub is_yanked: bool,
    pub uploaded: Option<String>,
    /// Whether the wheel's metadata lies beside it as a file (PEP 658), and that file's digest.
    pub(super) metadata: Option<Option<String>>,
}

pub(super) fn links(bytes: &[u8]) -> Result<Vec<Link>, String> {
    match bytes.trim_ascii_start().starts_with(b"{") {
        true => of_json(bytes).ok_or_else(|| "its answer is not a list of files".to_owned()),
        false => Ok(of_html(bytes)),
    }
}

fn of_json(bytes: &[u8]) -> Option<Vec<Link>> {
    #[derive(Deserialize)]
    struct Page<'a> {
        #[serde(borrow)]
        files: Vec<File<'a>>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "kebab-case")]
    struct File<'a> {
        filename: String,
        url: String,
        #[serde(borrow)]
        hashes: BTreeMap<Cow<'a, str>, String>,
        size: Option<u64>,
        requires_python: Option<String>,
        yanked: Value,
        upload_time: Option<String>,
        core_metadata: Value,
        dist_info_metadata: Value,
    }
    let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
    let link = |mut file: File<'_>| Link {
        sha256: (file.hashes.remove("sha256"))
            .or_else(|| Some(location::in_fragment(&file.url, "sha256")?.to_owned()))
            .map(|digest| digest.to_lowercase()),
        file_name: file.filename,
        reference: file.url,
        size: file.size,
        requires_python: file.requires_python,
        is_yanked: is_set(&file.yanked),
        uploaded: file.upload_time,
        metadata: [file.core_metadata, file.dist_info_metadata]
            .into_iter()
            .find(is_set)
            .map(|stated| Some(stated.get("sha256")?.as_str()?.to_owned())),
    };
    let page: Page<'_> = serde_json::from_slice(bytes).ok()?;
    Some(page.files.into_iter().map(link).collect())
}

fn of_html(bytes: &[u8]) -> Vec<Link> {
    let (mut links, mut base) = (Vec::new(), None::<String>);
    for token in Tokenizer::new(bytes).flatten() {
        let Token::StartTag(tag) = token else {
            continue;
        };
        let attribute = |name: &str| {
            let value = tag.attributes.get(name.as_bytes())?;
            Some(String::from_utf8_lossy(value).into_owned())
        };
        match (&tag.name[..], attribute("href")) {
            (b"base", Some(reference)) => drop(base.get_or_insert(reference)),
            (b"a", Some(reference)) => links.push(Link {
                file_name: location::file_name(&reference),
                sha256: location::in_fragment(&reference, "sha256").map(str::to_lowercase),
                size: attribute("data-size").and_then(|size| size.parse().ok()),
                requires_python: attribute("data-requires-python"),
                is_yanked: attribute("data-yanked").is_some(),
                uploaded: attribute("data-upload-time"),
                metadata: attribute("data-core-metadata")
                    .or_else(|| attribute("data-dist-info-metadata"))
                    .filter(|stated| stated != "false")
                    .map(|stated| Some(stated.strip_prefix("sha256=")?.to_owned())),
                reference: base
                    .as_ref()
                    .and_then(|base| url::Url::parse(base).ok()?.join(&reference).ok())
                    .map_or(reference, String::from),
            }),
            _ => {}
        }
    }
    links
}

impl Link {
    /// The file that it leads to from `page`. Without a reference, that is `page` itself.
    pub(super) fn file(&self, page: &Location) -> Result<RemoteWheel, String> {
        let name = &self.file_name;
        let location = match self.reference.is_empty() {
            true => Ok(page.clone()),
            false => page.join(&self.reference),
        };
        Ok(RemoteWheel {
            location: location
                .map_err(|error| format!("the link to {name} is damaged: {error}"))?,
            has_pure_sibling: false,
            file_name: name.clone(),
            size: self.size,
            uploaded: self.uploaded.as_ref().and_then(|time| time.parse().ok()),
            sha256: Vec::from_iter(self.sha256.clone()),
        })
    }

    /// That of a file in a folder.
    pub(super) fn to(file_name: String) -> Self {
        let reference =
            percent_encoding::utf8_percent_encode(&file_name, percent_encoding::NON_ALPHANUMERIC);
        Self {
            reference: reference.to_string(),
            file_name,
            ..Self::default()
        }
    }
}
