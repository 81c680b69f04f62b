//! AMD's kpack: libraries whose code objects were moved out into archives, one per target.

use std::{collections::BTreeMap, io::Read};

use kernfit_archive::Stream;
use kernfit_model::KpackLink;
use kernfit_target::{Image, Kind, Target, Unit};
use serde::Deserialize;

use crate::{
    contents::apportion,
    error::{Result, damaged, ensure},
    fields::{Fields, advance, ahead},
    host::layout::Section,
};

pub(crate) const MAGIC: &[u8] = b"KPAK\x01\0\0\0";
const DATA_OFFSET: u64 = 64;
const MAX_TABLE: u64 = 256 << 20;

pub(crate) fn read_link(stream: &Stream<'_>, section: &Section) -> Result<KpackLink> {
    let size = (section.range.end - section.range.start).min(16 << 10);
    let bytes = stream
        .bytes_at(section.range.start, size)
        .ok_or_else(|| damaged("it names no archives"))?;
    rmp_serde::from_slice(&bytes).map_err(|error| damaged(error.to_string()))
}

#[derive(Deserialize)]
struct Table {
    toc: BTreeMap<String, BTreeMap<String, Row>>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    original_size: u64,
}

/// Each unit with its `library#index`.
pub(crate) fn read_archive(stream: &mut Stream<'_>) -> Result<Vec<(String, Unit)>> {
    let table_offset = ahead(stream, 16)
        .and_then(|header| header.u64_at(8))
        .unwrap_or(0);
    ensure(
        table_offset >= DATA_OFFSET,
        "the kpack archive's header is damaged",
    )?;
    advance(stream, table_offset)
        .map_err(|_| damaged("the kpack archive is truncated before its table"))?;
    let table: Table = rmp_serde::from_read(stream.by_ref().take(MAX_TABLE))
        .map_err(|error| damaged(format!("the kpack archive's table is damaged: {error}")))?;
    let image = |(target, row): (&String, &Row)| {
        let target = Target::from_name(target);
        Image::new(Kind::of(&target), target, row.original_size)
    };
    let mut images: Vec<_> = table.toc.values().flatten().map(image).collect();
    apportion(&mut images, table_offset - DATA_OFFSET);
    let mut images = images.into_iter();
    let units = table.toc.into_iter().map(|(key, rows)| {
        (
            key,
            Unit {
                has_kernels: true,
                ..Unit::new(images.by_ref().take(rows.len()).collect())
            },
        )
    });
    Ok(units.collect())
}
