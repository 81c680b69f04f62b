//! Wheels. Members without device code are copied as they are stored, and nothing in the output
//! depends on the time or the machine.

mod naming;
mod provenance;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    io::{self, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use self::naming::Naming;
use itertools::Itertools;
use kernfit_archive::{Slice, normalise};
use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{
    error::{Error, Result, confirm, mismatch, unreadable, well_formed},
    job::{FileResult, Job, join},
    record::{self, Row},
    spool::Bytes,
};

/// The most of METADATA or RECORD that is read.
const MAX_TEXT: u64 = 256 << 20;
/// Deflate may come out slightly larger than its input, so zip64 starts short of 4 GiB.
const ZIP64_FROM: u64 = 0xf000_0000;
/// They sign the RECORD that is replaced.
const SIGNATURES: [&str; 2] = ["RECORD.jws", "RECORD.p7s"];

pub(crate) struct Wheel {
    path: PathBuf,
    archive: ZipArchive<Slice>,
    names: Vec<String>,
    dist_info: String,
}

/// A slimmed member, deflated beside the others into an archive of its own.
struct Replacement {
    packed: tempfile::TempPath,
    row: Row,
    result: FileResult,
}

impl Wheel {
    /// `None` for a zip archive that is no wheel.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let damaged =
            |error| unreadable(format!("the zip archive is damaged or truncated: {error}"));
        let archive = ZipArchive::new(Slice::open(path).map_err(unreadable)?).map_err(damaged)?;
        let names = archive.file_names().map(|name| name.map(String::from));
        let names: Vec<_> = names.try_collect().map_err(damaged)?;
        let tops = names
            .iter()
            .filter_map(|name| Some(name.split_once('/')?.0));
        let dist_infos: BTreeSet<_> = tops.filter(|top| top.ends_with(".dist-info")).collect();
        let Some(dist_info) = dist_infos.first().map(|name| (*name).to_owned()) else {
            return Ok(None);
        };
        well_formed(
            dist_infos.len() == 1,
            "it has several .dist-info folders, and a wheel has one",
        )?;
        well_formed(
            !archive.has_duplicate_names(),
            "it has two members of one name",
        )?;
        Ok(Some(Self {
            path: path.to_owned(),
            archive,
            names,
            dist_info,
        }))
    }

    /// Writes the wheel into `folder`, and returns its path. `name` is the wheel's own in the input.
    pub fn slim(&self, job: &Job<'_>, name: &str, folder: &Path) -> Result<PathBuf> {
        let file_name = self.path.file_name().unwrap_or_default();
        let holds_code = |index: &usize| {
            !self.names[*index].ends_with('/') && job.holds_code(&join(name, &self.member(*index)))
        };
        let size = |index| {
            self.archive
                .by_index_data(index)
                .map_or(0, |member| member.size())
        };
        let mut holders = (0..self.names.len()).filter(holds_code).collect_vec();
        // The largest member bounds the wall time, so it starts first.
        holders.sort_by_key(|index| Reverse(size(*index)));
        let replace = |index| (index, self.replacement(job, name, index));
        let replaced: BTreeMap<_, _> = holders.into_iter().par_bridge().map(replace).collect();
        let mut replacements = BTreeMap::new();
        for (index, replacement) in replaced {
            replacements.extend(replacement?.map(|replacement| (index, replacement)));
        }
        if replacements.is_empty() {
            let copy = folder.join(file_name);
            fs::copy(&self.path, &copy)?;
            return Ok(copy);
        }
        let in_wheel = |error: Error| error.within(&self.path.to_string_lossy());
        let metadata = kernfit_archive::text(&self.required("METADATA").map_err(in_wheel)?);
        let naming = Naming::new(&self.dist_info, &metadata, &job.policy().architectures())
            .map_err(in_wheel)?;
        let path = folder.join(naming.file_name(&file_name.to_string_lossy()));
        let texts = self
            .texts(job, &naming, &metadata, &replacements)
            .map_err(in_wheel)?;
        self.write(&path, &naming, &replacements, &texts)?;
        verify(&path, &naming, &replacements)?;
        Ok(path)
    }

    /// A member's name as an inventory has it.
    fn member(&self, index: usize) -> String {
        normalise(&self.names[index].replace('\\', "/"))
    }

    fn in_dist_info(&self, name: &str) -> String {
        format!("{}/{name}", self.dist_info)
    }

    fn optional(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(index) = self.archive.index_for_name(&self.in_dist_info(name)) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        let mut archive = self.archive.clone();
        let member = archive.by_index(index).map_err(unreadable)?;
        member
            .take(MAX_TEXT)
            .read_to_end(&mut bytes)
            .map_err(|error| unreadable(error).within(name))?;
        well_formed(
            (bytes.len() as u64) < MAX_TEXT,
            &format!("its {name} is larger than the limit of 256 MiB"),
        )?;
        Ok(Some(bytes))
    }

    fn required(&self, name: &str) -> Result<Vec<u8>> {
        self.optional(name)?
            .ok_or_else(|| unreadable(format!("it has no {name}, so it is not a valid wheel")))
    }

    fn replacement(
        &self,
        job: &Job<'_>,
        wheel_name: &str,
        index: usize,
    ) -> Result<Option<Replacement>> {
        let (unpacked, options) = unpack(&self.archive, index, job.scratch)?;
        let name = join(wheel_name, &self.member(index));
        let Some((bytes, result)) = job.slim(&[&name], &name, &unpacked)? else {
            return Ok(None);
        };
        drop(unpacked);
        let (file, packed) = tempfile::NamedTempFile::new_in(job.scratch)?.into_parts();
        let pack = || -> io::Result<()> {
            let mut writer = ZipWriter::new(BufWriter::new(file));
            add(&mut writer, &self.names[index], &bytes, options)?;
            writer.finish()?.flush()
        };
        let (written, row) = rayon::join(pack, || Row::of(self.names[index].clone(), &bytes));
        written?;
        Ok(Some(Replacement {
            packed,
            row,
            result,
        }))
    }

    /// The files of `.dist-info` that are written anew, under their old names. RECORD is last.
    fn texts(
        &self,
        job: &Job<'_>,
        naming: &Naming,
        metadata: &str,
        replacements: &BTreeMap<usize, Replacement>,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let input = Bytes::of_file(&self.path)?;
        let provenance = provenance::to_bytes(
            &self.path.file_name().unwrap_or_default().to_string_lossy(),
            &input,
            job.policy(),
            replacements
                .values()
                .map(|replacement| (replacement.row.path.as_str(), &replacement.result)),
            self.optional(provenance::FILE_NAME)?.as_deref(),
        )?;
        let metadata = naming.metadata(metadata).into_bytes();
        let mut texts = vec![
            (self.in_dist_info("METADATA"), metadata),
            (self.in_dist_info(provenance::FILE_NAME), provenance),
        ];
        let record = self.in_dist_info("RECORD");
        let mut listed = record::parse(&self.required("RECORD")?)?;
        listed.retain(|row| !row.hash.is_empty());
        listed.extend(
            replacements
                .values()
                .map(|replacement| replacement.row.clone()),
        );
        let mut known: HashMap<_, _> = listed
            .into_iter()
            .map(|row| (row.path.clone(), row))
            .collect();
        let mut rows = Vec::new();
        for (index, name) in self.copied(&texts).filter(|(_, name)| !name.ends_with('/')) {
            rows.push(match known.remove(name) {
                Some(row) => row,
                // Tools that add a file to a wheel do not all list it.
                None => Row::of(name.clone(), &unpack(&self.archive, index, job.scratch)?.0),
            });
        }
        rows.extend(
            texts
                .iter()
                .map(|(name, bytes)| Row::of(name.clone(), bytes)),
        );
        rows.push(Row::unhashed(record.clone()));
        rows.iter_mut()
            .for_each(|row| row.path = naming.member(&row.path));
        texts.push((record, record::to_bytes(&rows, record::UNIX_LINE_END)?));
        Ok(texts)
    }

    /// The members that keep their place.
    fn copied<'a>(
        &'a self,
        texts: &[(String, Vec<u8>)],
    ) -> impl Iterator<Item = (usize, &'a String)> + use<'a> {
        let mut replaced = SIGNATURES.map(|name| self.in_dist_info(name)).to_vec();
        replaced.push(self.in_dist_info("RECORD"));
        replaced.extend(texts.iter().map(|(name, _)| name.clone()));
        let members = self.names.iter().enumerate();
        members.filter(move |(_, name)| !replaced.contains(name))
    }

    fn write(
        &self,
        path: &Path,
        naming: &Naming,
        replacements: &BTreeMap<usize, Replacement>,
        texts: &[(String, Vec<u8>)],
    ) -> io::Result<()> {
        let mut writer = ZipWriter::new(BufWriter::with_capacity(1 << 20, fs::File::create(path)?));
        let mut archive = self.archive.clone();
        for (index, name) in self.copied(texts) {
            let name = naming.member(name);
            match replacements.get(&index) {
                Some(replacement) => {
                    let mut packed = ZipArchive::new(Slice::open(&replacement.packed)?)?;
                    writer.raw_copy_file_rename(packed.by_index_raw(0)?, name)?;
                }
                None => writer.raw_copy_file_rename(archive.by_index_raw(index)?, name)?,
            }
        }
        let options = archive.by_name(&self.in_dist_info("METADATA"))?.options();
        for (name, bytes) in texts {
            add(&mut writer, &naming.member(name), bytes, options)?;
        }
        writer.finish()?.flush()
    }
}

/// A member's bytes, and its time and mode.
fn unpack(
    archive: &ZipArchive<Slice>,
    index: usize,
    scratch: &Path,
) -> Result<(Bytes, SimpleFileOptions)> {
    let mut archive = archive.clone();
    let member = archive.by_index(index).map_err(unreadable)?;
    let (options, limit) = (member.options(), member.size().saturating_add(1));
    Ok((Bytes::read(member.take(limit), scratch)?, options))
}

fn add(
    writer: &mut ZipWriter<BufWriter<fs::File>>,
    name: &str,
    bytes: &[u8],
    options: SimpleFileOptions,
) -> io::Result<()> {
    let options = options
        .compression_method(CompressionMethod::Deflated)
        .large_file(bytes.len() as u64 > ZIP64_FROM);
    writer.start_file(name, options)?;
    writer.write_all(bytes)
}

/// The members that were verified in memory must be the ones on disk.
fn verify(path: &Path, naming: &Naming, replacements: &BTreeMap<usize, Replacement>) -> Result<()> {
    let archive = ZipArchive::new(Slice::open(path)?).map_err(mismatch)?;
    let scratch = path.parent().unwrap_or(path);
    replacements
        .par_iter()
        .try_for_each(|(_, Replacement { row, .. })| {
            let name = naming.member(&row.path);
            let stored = archive
                .index_for_name(&name)
                .map(|index| unpack(&archive, index, scratch));
            let stored = stored
                .transpose()?
                .map(|(bytes, _)| Row::of(row.path.clone(), &bytes));
            confirm!(
                stored.as_ref() == Some(row),
                "{name} is not in the wheel as RECORD lists it"
            );
            Ok(())
        })
}
