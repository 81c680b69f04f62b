//! Giving kpack-split libraries the code that their archives hold for them.

use std::{collections::BTreeMap, path::MAIN_SEPARATOR};

use kernfit_target::{Image, Unit};

use crate::{
    file::File, file_code::KpackLink, inventory::Inventory, package::PackageKind, paths::beside,
};

/// Whether the runtime would open `archive` for the library at `library`.
fn is_searched(link: &KpackLink, library: &File, archive: &File) -> bool {
    // Files that were named one by one have only their paths on disk in common.
    let on_disk = library.member.is_none() && archive.member.is_none();
    let (library, archive) = if on_disk {
        (
            library.path.replace(MAIN_SEPARATOR, "/"),
            beside("", &archive.path.replace(MAIN_SEPARATOR, "/")),
        )
    } else {
        (library.relative.clone(), archive.relative.clone())
    };
    link.search_paths
        .iter()
        .map(|path| beside(&library, path))
        .any(|path| match path.split_once(KpackLink::PLACEHOLDER) {
            Some((start, end)) => archive
                .strip_prefix(start)
                .and_then(|rest| rest.strip_suffix(end))
                .is_some_and(|target| target.starts_with("gfx")),
            None => path == archive,
        })
}

pub(crate) fn link(inventory: &mut Inventory) {
    let archives: Vec<File> = inventory
        .files()
        .filter(|file| !file.code.kpack_keys.is_empty())
        .cloned()
        .collect();
    let mut linked = false;
    for library in inventory
        .packages
        .iter_mut()
        .flat_map(|package| &mut package.files)
    {
        // A saved inventory has its units already.
        let Some(link) = library.code.kpack.as_ref().filter(|_| {
            library
                .code
                .units
                .iter()
                .all(|unit| unit.borrowed.is_empty())
        }) else {
            continue;
        };
        let mut units: BTreeMap<&str, Unit> = BTreeMap::new();
        for archive in archives
            .iter()
            .filter(|archive| is_searched(link, library, archive))
        {
            for (key, unit) in archive.code.kpack_keys.iter().zip(&archive.code.units) {
                if key.rsplit_once('#').map_or(key.as_str(), |(name, _)| name) == link.name {
                    let own = units.entry(key).or_insert_with(|| Unit {
                        has_kernels: true,
                        ..Unit::new(Vec::new())
                    });
                    own.borrowed.extend(unit.images.iter().map(|image| Image {
                        bytes: 0,
                        ..image.clone()
                    }));
                }
            }
        }
        linked |= !units.is_empty();
        library.code.units.extend(units.into_values());
    }
    // An archive that was named beside its library is a part of it, and no package of its own.
    for package in inventory
        .packages
        .iter_mut()
        .filter(|package| linked && package.kind == PackageKind::File)
    {
        if package
            .files
            .iter()
            .any(|file| !file.code.kpack_keys.is_empty())
        {
            package.kind = PackageKind::SideFiles;
        }
    }
}
