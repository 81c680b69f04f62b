//! Finding a product by the name that people or tools give it.

use crate::{
    GpuError, Vendor,
    product_table::{Product, all},
    product_words::significant_words,
};

/// Series names that people leave out, although they can decide between two products.
const OPTIONAL: &[&str] = &[
    "rtx",
    "gtx",
    "gt",
    "rx",
    "arc",
    "quadro",
    "jetson",
    "agx",
    "ai",
    "pro",
    "ada",
    "blackwell",
];

fn stated_vendor(name: &str) -> Option<Vendor> {
    name.to_lowercase()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .find_map(|word| match word {
            "nvidia" | "geforce" | "tesla" => Some(Vendor::Nvidia),
            "amd" | "radeon" | "instinct" => Some(Vendor::Amd),
            "intel" => Some(Vendor::Intel),
            _ => None,
        })
}

/// Whether `key` is `words` run together, with any of the optional ones left out.
fn abbreviates(key: &str, words: &[String]) -> bool {
    let Some((first, rest)) = words.split_first() else {
        return key.is_empty();
    };
    key.strip_prefix(first.as_str())
        .is_some_and(|key| abbreviates(key, rest))
        || (OPTIONAL.contains(&first.as_str()) && abbreviates(key, rest))
}

/// Whether `key` is `words` run together.
fn spells(key: &str, words: &[String]) -> bool {
    words
        .iter()
        .try_fold(key, |rest, word| rest.strip_prefix(word.as_str()))
        == Some("")
}

/// The products of the vendor that `name` states, or all.
fn pool(name: &str) -> impl Iterator<Item = &'static Product> + use<> {
    let vendor = stated_vendor(name);
    all()
        .iter()
        .filter(move |product| vendor.is_none_or(|stated| stated == product.device.vendor()))
}

/// Every product that `name` may mean.
pub(crate) fn called(name: &str) -> Vec<&'static Product> {
    let matching = |rule: &dyn Fn(&[String]) -> bool| -> Vec<_> {
        pool(name)
            .filter(|product| product.spellings.iter().any(|words| rule(words)))
            .collect()
    };
    // nvidia-smi's table cuts a long name short, perhaps within a word.
    if let Some(start) = name.strip_suffix("...") {
        let whole_words = start.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        let part = start[whole_words.len()..].to_lowercase();
        let known = significant_words(whole_words);
        return matching(&|words| {
            let rest = words.strip_prefix(known.as_slice());
            rest.is_some_and(|rest| rest.first().is_none_or(|next| next.starts_with(&part)))
        });
    }
    let key = significant_words(name).concat();
    let exact = matching(&|words| spells(&key, words));
    if exact.is_empty() {
        matching(&|words| abbreviates(&key, words))
    } else {
        exact
    }
}

/// The product called `name`. Several may match as long as they are the same device.
pub fn find(name: &str) -> Result<&'static Product, GpuError> {
    let found = called(name);
    let described =
        |product: &&Product| format!("{} ({})", product.name, product.device.own_target());
    match found.first() {
        Some(first) if found.iter().all(|other| other.device == first.device) => Ok(first),
        Some(_) => Err(GpuError::Ambiguous {
            name: name.to_owned(),
            candidates: found.iter().map(described).collect(),
        }),
        None => Err(GpuError::Unknown {
            name: name.to_owned(),
            near: near(&significant_words(name).concat(), pool(name))
                .iter()
                .map(described)
                .collect(),
        }),
    }
}

fn near(key: &str, pool: impl Iterator<Item = &'static Product>) -> Vec<&'static Product> {
    let distance = |words: &Vec<String>| {
        let whole = words.concat();
        let short: String = words
            .iter()
            .filter(|word| !OPTIONAL.contains(&word.as_str()))
            .map(String::as_str)
            .collect();
        let begins = key.len() > 2
            && (whole.starts_with(key) || short.starts_with(key) || key.starts_with(&whole));
        let edits = strsim::osa_distance(key, &whole).min(strsim::osa_distance(key, &short));
        if begins { 0 } else { edits }
    };
    let mut scored: Vec<_> = pool
        .filter_map(|product| Some((product.spellings.iter().map(distance).min()?, product)))
        .filter(|(edits, _)| *edits <= key.len().div_ceil(4))
        .collect();
    scored.sort_by_key(|(edits, _)| *edits);
    scored
        .into_iter()
        .take(5)
        .map(|(_, product)| product)
        .collect()
}
