//! Threads for work that waits on servers.

/// Runs `work` with enough threads that waiting for a server leaves no core idle.
pub fn with_waiting_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    const LEAST_THREADS: usize = 8;
    let is_needed = rayon::current_num_threads() < LEAST_THREADS;
    let builder = rayon::ThreadPoolBuilder::new().num_threads(LEAST_THREADS);
    match is_needed.then(|| builder.build()) {
        Some(Ok(pool)) => pool.install(work),
        _ => work(),
    }
}
