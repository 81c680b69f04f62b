//! The progress bar, which only a terminal shows.

use std::{sync::mpsc, thread, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};

use super::output::say;
use crate::Monitor;

/// Also how long a quick command goes without any bar.
const REDRAW: Duration = Duration::from_millis(150);

/// Runs `work` with a monitor whose progress and notices go to standard error.
pub fn shown<T>(verb: &'static str, work: impl FnOnce(Monitor) -> T) -> T {
    let style =
        ProgressStyle::with_template("{msg} {bar:32} {decimal_bytes} of {decimal_total_bytes}")
            .expect("the template is valid");
    let bar = ProgressBar::new(0).with_style(style).with_message(verb);
    let above_the_bar = bar.clone();
    let monitor = Monitor::notifying(move |notice| above_the_bar.suspend(|| say(notice)));
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watched = monitor.clone();
        scope.spawn(move || {
            while finished.recv_timeout(REDRAW) == Err(mpsc::RecvTimeoutError::Timeout) {
                if watched.bytes_to_read() > 0 {
                    bar.set_length(watched.bytes_to_read());
                    bar.set_position(watched.bytes_read());
                }
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work(monitor)
    })
}
