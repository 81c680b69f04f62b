//! Writing the slimmed image, and reading it again.

use std::{collections::BTreeSet, io::BufWriter, path::Path};

use kernfit_archive::Slice;
use kernfit_scan::digest::Hashing;
use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::{
    compress::Codec,
    documents::{self, Written},
    layer::watched,
    opened::{Opened, first_position},
    packaging::{Packaging, Part},
    replacements::Replacements,
};
use crate::{
    error::{Error, Result, confirm},
    options::Options,
    report::{ImageChange, LayerChange},
    verify,
};

/// Writes `input` with its `replacements` to `path`.
pub(crate) fn write(
    input: &Opened,
    replacements: Replacements,
    packaging: Packaging,
    path: &Path,
    scratch: &Path,
    options: &Options,
) -> Result<ImageChange> {
    let write_layer = |position| write_layer(input, position, &replacements, scratch, options);
    let written: Vec<_> = (0..input.layers.len())
        .into_par_iter()
        .map(write_layer)
        .collect();
    let written = written.into_iter().collect::<Result<Vec<_>>>()?;
    drop(replacements);
    let documents = documents::of(input, &written, &options.policy.architectures())?;

    let mut parts = Vec::new();
    for (path, text) in &documents.files {
        parts.push(Part {
            path: path.clone(),
            size: text.len() as u64,
            contents: Box::new(text.as_bytes()),
        });
    }
    let mut stored = BTreeSet::new();
    for (old, new) in input.layers.iter().zip(&written) {
        let blob = (new.file.as_deref()).map_or_else(|| Ok(old.blob.clone()), Slice::open)?;
        if stored.insert(&new.stored.digest) {
            parts.push(Part {
                path: new.stored.path(),
                size: blob.size(),
                contents: Box::new(watched(&blob, options)),
            });
        }
    }
    packaging.write(parts, path)?;
    let changes = input.layers.iter().zip(written);
    // This also removes the layers' own files.
    let layers = changes
        .map(|(old, new)| LayerChange {
            digest_before: old.stored.digest.clone(),
            digest_after: new.stored.digest,
            bytes_before: old.stored.size,
            bytes_after: new.stored.size,
            unpacked_bytes_before: old.unpacked.size,
            unpacked_bytes_after: new.unpacked.size,
        })
        .collect();

    // The output holds one image, under another tag than the one that may have been asked for.
    let options = &Options {
        platform: None,
        ..options.clone()
    };
    let output = Opened::open(path, packaging.origin(), "the output", scratch, options);
    let output = output.map_err(|error| match error {
        Error::Unreadable(cause) => Error::Mismatch(cause),
        other => other,
    })?;
    confirm!(
        output.files.keys().eq(input.files.keys()),
        "it has other files than the input"
    );
    let before = kernfit_judge::Graph::of(&input.inventory);
    verify::verdicts(&before, &output.inventory, &options.policy)?;
    Ok(ImageChange {
        name: documents.name,
        digest: documents.digest,
        platform: input.manifest.platform.to_string(),
        layers,
    })
}

fn write_layer(
    input: &Opened,
    position: usize,
    replacements: &Replacements,
    scratch: &Path,
    options: &Options,
) -> Result<Written> {
    let layer = &input.layers[position];
    let mut replaced = replacements
        .in_layer(first_position(&input.layers, position))
        .peekable();
    let own_codec = Codec::of(layer.compression);
    if let (Some(codec), None) = (own_codec, replaced.peek()) {
        return Ok(Written {
            codec,
            stored: layer.stored.clone(),
            unpacked: layer.unpacked.clone(),
            file: None,
        });
    }
    let codec = own_codec.unwrap_or(Codec::Gzip);
    let (file, path) = NamedTempFile::new_in(scratch)?.into_parts();
    let mut stored = Hashing::new(BufWriter::new(file));
    let unpacked = codec.encode(&mut stored, |target| -> Result<_> {
        let mut archive = Hashing::new(target);
        layer.pass(options)?.splice(replaced, &mut archive)?;
        Ok(archive.finish().1)
    })?;
    Ok(Written {
        codec,
        stored: stored.finish().1,
        unpacked,
        file: Some(path),
    })
}
