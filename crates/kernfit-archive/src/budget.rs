//! The limit on what an input may unpack to, over all its levels together.

use std::{
    io::{self, Read},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::error::invalid;

const ALLOWED_TO_ANY: u64 = 1_000_000_000;
/// Real packages unpack to 2 to 30 times their size.
const MOST_TIMES: u64 = 200;

/// How much an input may still unpack to. Threads share it.
#[derive(Debug)]
pub struct Budget {
    most: u64,
    spent: AtomicU64,
}

impl Budget {
    /// The budget of an input that is stored in so many `bytes`.
    pub fn for_input_of(bytes: u64) -> Self {
        Self {
            most: bytes
                .saturating_mul(MOST_TIMES)
                .saturating_add(ALLOWED_TO_ANY),
            spent: AtomicU64::new(0),
        }
    }

    /// Counts `bytes` as unpacked, and fails once the limit is passed.
    pub fn spend(&self, bytes: u64) -> io::Result<()> {
        let add = |spent: u64| Some(spent.saturating_add(bytes));
        let (Ok(before) | Err(before)) =
            self.spent
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        if before.saturating_add(bytes) > self.most {
            return Err(invalid(
                "it unpacks to more than the limit of 1 GB plus 200 times the input's size",
            ));
        }
        Ok(())
    }

    /// Spends what is read through it.
    pub fn meter<'a>(&'a self, reader: impl Read + 'a) -> impl Read + 'a {
        Metered {
            budget: self,
            reader,
        }
    }
}

struct Metered<'a, R> {
    budget: &'a Budget,
    reader: R,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.budget.spend(read as u64).map(|()| read)
    }
}
