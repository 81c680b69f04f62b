"""Cutting fatbin containers out of real wheels, without any of kernfit's own readers."""

from __future__ import annotations

import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# A container's magic number, its version, and the size of its header.
CONTAINER_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)
CONTAINER_HEADER = struct.Struct("<8xQ")
# An entry's kind, the sizes of its header and its payload, its architecture and its flags.
ENTRY_HEADER = struct.Struct("<H2xIQ12xI8xQ")
# Where the section table is, the size and number of its rows, and which one has the names.
ELF_HEADER = struct.Struct("<40xQ10xHHH")
SECTION_ROW = struct.Struct("<I20xQQ")

# A smaller entry rarely holds a kernel.
SMALLEST_ENTRY = 3000
LARGEST_CONTAINER = 1_000_000
FOR_EACH_SHAPE = 3


def fatbin_section(library: bytes) -> bytes:
    if not library.startswith(b"\x7fELF\x02"):
        return b""
    table, row_size, count, names_index = ELF_HEADER.unpack_from(library)
    rows = [SECTION_ROW.unpack_from(library, table + index * row_size) for index in range(count)]
    for name, offset, size in rows:
        if library.startswith(b".nv_fatbin\0", rows[names_index][1] + name):
            return library[offset : offset + size]
    return b""


def containers(section: bytes) -> Iterator[tuple[str, bytes]]:
    """Each container with its shape: the kind, architecture and flags of its entries."""
    start = section.find(CONTAINER_START)
    while start >= 0:
        position = start + CONTAINER_HEADER.size
        end = position + CONTAINER_HEADER.unpack_from(section, start)[0]
        shape = []
        while position < end:
            kind, header, payload, architecture, flags = ENTRY_HEADER.unpack_from(section, position)
            shape.append((kind, architecture, flags))
            position += max(header + payload, ENTRY_HEADER.size)
        if SMALLEST_ENTRY * len(shape) < end - start <= LARGEST_CONTAINER:
            yield str(shape), section[start:end]
        start = section.find(CONTAINER_START, end)


def cut(wheels: list[Path], folder: Path, most_bytes: int) -> list[str]:
    """Writes the smallest containers of each shape in each library, and gives their names."""
    ranked = []
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for member in (name for name in archive.namelist() if ".so" in name):
                by_shape = defaultdict(set)
                for shape, container in containers(fatbin_section(archive.read(member))):
                    by_shape[shape].add(container)
                label = "-".join([*wheel.name.split("-")[:2], Path(member).name.split(".")[0]])
                for alike in by_shape.values():
                    smallest = sorted(alike, key=lambda found: (len(found), found))[:FOR_EACH_SHAPE]
                    ranked += [(rank, len(found), label, found) for rank, found in enumerate(smallest)]
    names: list[str] = []
    # Every shape gets one before any gets a second.
    for _, size, label, container in sorted(ranked):
        if size <= most_bytes:
            most_bytes -= size
            names.append(f"{label}-{len(names)}.fatbin")
            (folder / names[-1]).write_bytes(container)
    return sorted(names)
