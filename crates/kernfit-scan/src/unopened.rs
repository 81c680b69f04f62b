//! Containers of software that kernfit knows by their first bytes, and cannot read.

/// A kind of such container.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unopened {
    name: &'static str,
    /// The command that makes a folder of it.
    unpack: &'static str,
}

impl Unopened {
    /// That of the file which begins with `head`.
    pub fn of(head: &[u8]) -> Option<Self> {
        let has = |offset, magic: &[u8]| head.get(offset..).is_some_and(|at| at.starts_with(magic));
        let mentions = |text: &[u8]| head.windows(text.len()).any(|window| window == text);
        // Singularity 2's images have the first line of a SIF file, but not its magic.
        let (name, unpack) = if kernfit_archive::squashfs::is_sif(head)
            || has(0, b"#!/usr/bin/env run-singularity")
        {
            (
                "an Apptainer or Singularity image of an old form, or in an archive or a pipe",
                "apptainer build --sandbox FOLDER FILE",
            )
        } else if kernfit_archive::squashfs::begins(head) {
            (
                "a SquashFS image in an archive or a pipe",
                "unsquashfs -d FOLDER FILE",
            )
        } else if has(0, b"\xed\xab\xee\xdb") {
            ("an RPM package", "rpm2cpio FILE | cpio -id -D FOLDER")
        } else if has(0, b"\x7fELF") && has(8, b"AI\x02") {
            ("an AppImage", "./FILE --appimage-extract")
        } else if has(0, b"#!") && mentions(b"\n# This script was generated using Makeself") {
            (
                "a self-extracting installer",
                "sh FILE --noexec --target FOLDER",
            )
        } else {
            return None;
        };
        Some(Self { name, unpack })
    }

    pub fn cause(self) -> String {
        format!("it is {}, which kernfit cannot read", self.name)
    }

    pub fn fix(self) -> String {
        format!(
            "Unpack it with `{}`, and check the folder. To leave it out, name only the other files.",
            self.unpack
        )
    }
}
