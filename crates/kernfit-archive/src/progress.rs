//! How far a reading has come, and stopping it from another thread.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

/// How long a wait goes on before it looks whether the reading was cancelled.
const PATIENCE: Duration = Duration::from_millis(50);
const CHUNK_BYTES: usize = 128 << 10;
const CHUNKS_AHEAD: usize = 2;

/// What a reading shares with another thread, which shows it or stops it.
#[derive(Debug, Default)]
pub struct Progress {
    /// The bytes that are known to need reading.
    pub total: AtomicU64,
    /// The bytes that have been read.
    pub done: Arc<AtomicU64>,
    /// Once it is set, every read and every wait ends with an error, and nothing more is cached.
    pub is_cancelled: AtomicBool,
}

impl Progress {
    /// Fails once the reading has been cancelled.
    pub fn ensure_running(&self) -> io::Result<()> {
        match self.is_cancelled.load(Ordering::Relaxed) {
            // Readers try again after an error of the kind `Interrupted`.
            true => Err(io::Error::other("the reading was cancelled")),
            false => Ok(()),
        }
    }

    /// Waits for `duration`, unless the reading is cancelled first.
    pub fn pause(&self, duration: Duration) -> io::Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.ensure_running()?;
            thread::sleep(left.min(PATIENCE));
        }
        self.ensure_running()
    }

    /// Gives the result of `work`, which may block. A cancelled reading leaves it to end by itself.
    pub fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        self.wait_at_most(Duration::MAX, work)
    }

    /// Like [`Self::wait_for`], but it also leaves `work` once `longest` has passed.
    pub fn wait_at_most<T: Send + 'static>(
        &self,
        longest: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        self.ensure_running()?;
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(work()))?;
        self.receive(&receiver, longest)
    }

    /// Reads `source`, which may block, on a thread of its own and a little ahead.
    pub fn read_in_background<R: Read + Send + 'static>(
        self: &Arc<Self>,
        mut source: R,
    ) -> impl Read + use<R> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        thread::spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = match source.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|len| buffer[..len].to_vec()),
                };
                let is_last = !chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
                if sender.send(chunk).is_err() || is_last {
                    return;
                }
            }
        });
        Background {
            progress: Arc::clone(self),
            chunks,
            current: io::Cursor::default(),
            has_ended: false,
        }
    }

    fn receive<T>(&self, receiver: &Receiver<T>, longest: Duration) -> io::Result<T> {
        let start = Instant::now();
        loop {
            self.ensure_running()?;
            match receiver.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Timeout) if start.elapsed() > longest => {
                    return Err(io::Error::other("the answer took too long"));
                }
                Err(RecvTimeoutError::Timeout) => {}
                message => return message.map_err(|_| io::Error::other("its source has failed")),
            }
        }
    }
}

struct Background {
    progress: Arc<Progress>,
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Background {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 && !self.has_ended {
            let chunk = self.progress.receive(&self.chunks, Duration::MAX)??;
            self.has_ended = chunk.is_empty();
            self.current = io::Cursor::new(chunk);
        }
        self.current.read(buffer)
    }
}
