//! Giving the pieces of a host file their placement, and making sure that none is missing.

use std::sync::Arc;

use kernfit_archive::Stream;
use kernfit_model::{FileCode, Links};
use kernfit_target::{Image, Kind, Placement, Target, Unit, Vendor, Version};

use crate::{
    depth::Depth,
    form::Form,
    hip::{bundle, kpack},
    host::layout::{Layout, Role, Section},
    links::mentions::Mention,
    piece::Piece,
    slim_record,
    sweep::Found,
    sycl,
};

pub(crate) fn place(
    mut found: Found,
    layout: &Layout,
    links: Option<Links>,
    stream: &Stream<'_>,
    depth: Depth,
) -> FileCode {
    let mut code = FileCode {
        bytes: stream.position(),
        host: Some(layout.host.clone()),
        links: links.map(|links| Arc::new(with_mentions(links, &found.mentions, layout))),
        cuda_release: found.cuda_release,
        ..FileCode::default()
    };
    for piece in &mut found.pieces {
        clip_to_section(piece, layout);
    }
    let mut unlisted = Vec::new();
    for section in &layout.sections {
        let first = found
            .pieces
            .partition_point(|piece| piece.range.start < section.range.start);
        let count =
            found.pieces[first..].partition_point(|piece| piece.range.start < section.range.end);
        let pieces = &found.pieces[first..first + count];
        let gap = first_gap(section, pieces);
        match &section.role {
            Role::Containers(_) => {
                let cause = gap.map(|offset| describe_gap(section, offset, &found.failures));
                code.damage = code.damage.or(cause);
            }
            Role::Sycl(triple) if gap.is_some() && triple == "spir64" => {
                code.damage = code
                    .damage
                    .or(gap.map(|offset| describe_gap(section, offset, &found.failures)));
            }
            Role::Sycl(triple) if pieces.is_empty() => {
                unlisted.push(whole_section(
                    section,
                    Kind::Other,
                    Target::Other(triple.clone()),
                ));
            }
            Role::Unbundled(id) if pieces.is_empty() => {
                unlisted.extend(
                    bundle::target_of(id)
                        .map(|target| whole_section(section, Kind::Bitcode, target)),
                );
            }
            Role::KpackLink => match kpack::read_link(stream, section) {
                Ok(link) => code.kpack = Some(link),
                Err(error) => {
                    code.damage = Some(format!(
                        "its note of where its GPU code was moved to is damaged: {error}"
                    ))
                }
            },
            _ => {}
        }
        if section.role.is_device_code() {
            code.device_bytes += section.range.end - section.range.start;
        }
    }
    let mut sycl_images = Vec::new();
    for Piece {
        form,
        range,
        mut unit,
        ..
    } in found.pieces
    {
        let role = layout
            .section_at(range.start)
            .map_or(&Role::Unnamed, |section| &section.role);
        unit.placement = match role {
            Role::HostOnly | Role::KpackLink | Role::SlimRecord => continue,
            Role::Containers(placement) => *placement,
            Role::Sycl(_) => Placement::Registered,
            Role::Unbundled(_) => Placement::Relocatable,
            // With no section to go by, a container is safer counted than overlooked.
            Role::Unnamed if form.is_container() => Placement::Registered,
            Role::Unnamed | Role::Data => Placement::Embedded,
        };
        if !role.is_device_code() {
            code.device_bytes += range.end - range.start;
        }
        match role {
            Role::Sycl(triple) if !unit.is_for(Vendor::Nvidia) && !unit.is_for(Vendor::Amd) => {
                sycl::units::name_by_triple(&mut unit, triple);
                sycl_images.push(unit);
            }
            _ => code.units.push(unit),
        }
    }
    code.units
        .extend(sycl::units::group(sycl_images, found.names_compile_target));
    code.units.extend(unlisted);
    code.units
        .retain(|unit| !unit.images.is_empty() || unit.placement == Placement::Registered);
    code.device_bytes = code.device_bytes.min(code.bytes);
    // A record among the data is that of a library which this one carries.
    let own_records = found.slim_records.iter().filter(|(offset, _)| {
        layout
            .section_at(*offset)
            .is_some_and(|section| section.role != Role::Data)
    });
    slim_record::apply(own_records.map(|(_, record)| record), &mut code.units);
    let rocm = code.links.as_deref().and_then(linked_rocm);
    for unit in &mut code.units {
        settle(unit, depth);
        if unit.is_for(Vendor::Amd) {
            unit.toolkit = rocm;
        }
    }
    code
}

/// Only a name among the file's data can be given to `dlopen` or `dlsym`.
fn with_mentions(mut links: Links, mentions: &[(u64, Mention)], layout: &Layout) -> Links {
    let is_in_data = |offset: u64| {
        layout
            .section_at(offset)
            .is_some_and(|section| matches!(section.role, Role::Data | Role::Unnamed))
    };
    for (offset, mention) in mentions {
        match mention {
            Mention::DriverBranches(branches) => links.driver_branches.clone_from(branches),
            _ if !is_in_data(*offset) => {}
            Mention::Library(name) if links.needed.contains(name) => {}
            Mention::Library(name) => drop(links.opened.insert(name.clone())),
            Mention::Call(call) => drop(links.calls.insert(*call)),
        }
    }
    links
}

/// SPIR-V and PTX do not state their length, so a reader may run on into the next section.
fn clip_to_section(piece: &mut Piece, layout: &Layout) {
    let Some(section) = layout.section_at(piece.range.start) else {
        return;
    };
    if let ([image], Form::Spirv | Form::Ptx) = (&mut piece.unit.images[..], piece.form) {
        piece.range.end = piece.range.end.min(section.range.end);
        image.bytes = piece.range.end - piece.range.start;
    }
}

/// Forgets what only some ways of reading learn, so that a file reads the same on disk and in a wheel.
pub(crate) fn settle(unit: &mut Unit, depth: Depth) {
    if depth == Depth::Kernels {
        return;
    }
    unit.images
        .iter_mut()
        .for_each(|image| image.kernels = None);
    if matches!(unit.placement, Placement::Embedded | Placement::Relocatable) {
        (unit.has_kernels, unit.toolkit) = (false, None);
        (unit.samples, unit.names) = Default::default();
    }
}

fn linked_rocm(links: &Links) -> Option<Version> {
    let major = links
        .needed
        .iter()
        .find_map(|name| name.strip_prefix("libamdhip64.so.")?.parse().ok());
    major.map(|major| Version::new(major, 0))
}

/// The first byte of `section` that is neither in a piece nor padding. A unit lost there would
/// drop out of the verdict unseen.
fn first_gap(section: &Section, pieces: &[Piece]) -> Option<u64> {
    let mut explained = section.range.start;
    for piece in pieces {
        if piece.range.start > explained {
            return Some(explained);
        }
        if piece.range.end > section.range.end {
            return Some(piece.range.start);
        }
        explained = piece.padded_end;
    }
    (explained < section.range.end).then_some(explained)
}

fn describe_gap(section: &Section, offset: u64, failures: &[(u64, String)]) -> String {
    match failures.iter().find(|(start, _)| *start == offset) {
        Some((_, cause)) => format!("{cause} (section {})", section.name),
        None => format!(
            "its GPU code at byte {offset} is damaged, or in a format that kernfit does not know (section {})",
            section.name
        ),
    }
}

fn whole_section(section: &Section, kind: Kind, target: Target) -> Unit {
    let image = Image::new(kind, target, section.range.end - section.range.start);
    let placement = if section.role.is_registered() {
        Placement::Registered
    } else {
        Placement::Relocatable
    };
    Unit {
        placement,
        offset: section.range.start,
        ..Unit::new(vec![image])
    }
}
