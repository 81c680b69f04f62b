//! The files that compilers and build tools write. Each reader takes text.

pub mod clang;
pub mod commands;
mod lines;
pub mod ninja_file;
pub mod ninja_log;
pub mod nvcc;

pub use lines::Read;

use crate::record::MARK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Record,
    Nvcc,
    Clang,
    NinjaLog,
    Commands,
}

impl Kind {
    pub(crate) fn of(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let first = lines::lines(text).next()?;
        Some(if text.starts_with('{') && text.contains(MARK) {
            Self::Record
        } else if text.starts_with('[') {
            Self::Commands
        } else if first.starts_with(ninja_log::HEADER) {
            Self::NinjaLog
        } else if nvcc::is_line(first) {
            Self::Nvcc
        } else if clang::is_line(first) {
            Self::Clang
        } else {
            return None;
        })
    }
}
