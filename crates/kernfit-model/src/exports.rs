//! The symbols that a library defines, kept as hashes so that an inventory stays small.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// The sorted CRC-32s of symbol names. Among PyTorch's 100,000 symbols, one missing symbol in
/// 40,000 is taken for present; a present one is never taken for missing.
#[derive(Clone, Debug, Default)]
pub struct Exports(Arc<[u32]>);

impl Exports {
    /// That of a symbol, in one version or in any.
    pub fn hash(name: &[u8], version: Option<&str>) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(name);
        if let Some(version) = version {
            hasher.update(b"@");
            hasher.update(version.as_bytes());
        }
        hasher.finalize()
    }

    /// From hashes in any order.
    pub fn new(mut hashes: Vec<u32>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The catalogue's form, which is read like the usual one.
    pub fn in_hexadecimal(&self) -> String {
        let digits = self.0.iter().map(|hash| format!("{hash:08x}"));
        ["#".to_owned()].into_iter().chain(digits).collect()
    }

    pub(crate) fn contains(&self, symbol: &str, version: Option<&str>) -> bool {
        self.0
            .binary_search(&Self::hash(symbol.as_bytes(), version))
            .is_ok()
    }

    /// Forgets the symbols that are not `asked` for.
    pub fn keep_only(&mut self, asked: &HashSet<u32>) {
        self.0 = self
            .0
            .iter()
            .copied()
            .filter(|hash| asked.contains(hash))
            .collect();
    }
}

/// Saved as base64 of the hashes, four little-endian bytes each.
impl Serialize for Exports {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<_> = self.0.iter().flat_map(|hash| hash.to_le_bytes()).collect();
        serializer.serialize_str(&STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Exports {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if let Some(digits) = text.strip_prefix('#') {
            let hash = |start| u32::from_str_radix(digits.get(start..start + 8)?, 16).ok();
            let hashes: Option<_> = (0..digits.len()).step_by(8).map(hash).collect();
            return hashes
                .map(Self::new)
                .ok_or_else(|| D::Error::custom("the list of exported symbols is damaged"));
        }
        let bytes = STANDARD.decode(text).map_err(D::Error::custom)?;
        match bytes.as_chunks() {
            (hashes, []) => Ok(Self::new(
                hashes.iter().copied().map(u32::from_le_bytes).collect(),
            )),
            _ => Err(D::Error::custom(
                "the list of exported symbols is cut short",
            )),
        }
    }
}

impl JsonSchema for Exports {
    fn schema_name() -> Cow<'static, str> {
        "Exports".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
