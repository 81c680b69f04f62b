//! The system and processor that wheels are chosen for.

use std::{env::consts, fmt, process::Command};

/// That of Ubuntu 24.04, for a Linux that is named without one. An older one would hide new wheels.
const USUAL_GLIBC: u32 = 39;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    /// With the minor version of its glibc.
    Linux(u32),
    MuslLinux,
    Windows,
    MacOs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Platform {
    pub system: System,
    pub is_arm: bool,
}

impl Platform {
    pub fn of_this_machine() -> Self {
        let system = match consts::OS {
            "windows" => System::Windows,
            "macos" => System::MacOs,
            _ => System::Linux(glibc_of_this_machine().unwrap_or(USUAL_GLIBC)),
        };
        Self {
            system,
            is_arm: consts::ARCH == "aarch64",
        }
    }

    /// Takes the spellings of Docker, uv and wheel tags: `linux/arm64`, `x86_64-manylinux_2_28`, `win_amd64`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lower = text
            .trim()
            .to_lowercase()
            .replace("x86_64", "amd64")
            .replace("manylinux_2_", "glibc");
        let (mut system, mut is_arm) = (None, None);
        for word in lower.split(['/', '-', '_']) {
            match kernfit_target::processor_name(word) {
                "x86_64" => is_arm = Some(false),
                "aarch64" => is_arm = Some(true),
                "linux" | "gnu" | "unknown" | "pc" | "v8" => {}
                "musl" => system = Some(System::MuslLinux),
                "windows" | "win" | "msvc" => system = Some(System::Windows),
                "macos" | "darwin" | "apple" => system = Some(System::MacOs),
                "manylinux2014" => system = Some(System::Linux(17)),
                _ if let Some(Ok(minor)) = word.strip_prefix("glibc").map(str::parse) => {
                    system = Some(System::Linux(minor))
                }
                _ => {
                    return Err(format!(
                        "--platform {text} is not known; write linux, linux/arm64, windows, or for one glibc x86_64-manylinux_2_28"
                    ));
                }
            }
        }
        Ok(Self {
            system: system.unwrap_or(System::Linux(USUAL_GLIBC)),
            is_arm: is_arm.unwrap_or(system == Some(System::MacOs)),
        })
    }

    /// The processor as Python's `platform.machine()` spells it there.
    pub fn machine(self) -> &'static str {
        match (self.system, self.is_arm) {
            (System::Windows, false) => "AMD64",
            (System::Windows, true) => "ARM64",
            (System::MacOs, true) => "arm64",
            (_, true) => "aarch64",
            (_, false) => "x86_64",
        }
    }

    /// How well the platform `tag` of a wheel suits it, the best lowest. `None` if not at all.
    pub fn rank(self, tag: &str) -> Option<u32> {
        let machine = self.machine().to_lowercase();
        let universal = tag
            .strip_suffix("_universal2")
            .filter(|_| self.system == System::MacOs);
        let without_machine = universal.or(tag.strip_suffix(&format!("_{machine}")))?;
        match (self.system, without_machine) {
            (System::Linux(_) | System::MuslLinux, "linux") => Some(u32::MAX),
            (System::Linux(own), name) => own.checked_sub(match name {
                "manylinux1" => 5,
                "manylinux2010" => 12,
                "manylinux2014" => 17,
                _ => name.strip_prefix("manylinux_2_")?.parse().ok()?,
            }),
            (System::MuslLinux, name) => name.starts_with("musllinux").then_some(0),
            (System::Windows, name) => (name == "win").then_some(0),
            (System::MacOs, name) => name.starts_with("macosx").then_some(0),
        }
    }
}

/// As `--platform` takes it.
impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_arm { "aarch64-" } else { "x86_64-" })?;
        match self.system {
            System::Linux(glibc) => write!(f, "manylinux_2_{glibc}"),
            System::MuslLinux => f.write_str("unknown-linux-musl"),
            System::Windows => f.write_str("pc-windows-msvc"),
            System::MacOs => f.write_str("apple-darwin"),
        }
    }
}

fn glibc_of_this_machine() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let version = String::from_utf8(output.ok()?.stdout).ok()?;
    version.trim().split('.').nth(1)?.parse().ok()
}
