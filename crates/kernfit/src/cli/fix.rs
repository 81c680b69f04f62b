//! `kernfit fix` on a terminal: asking first, and putting things back when it is interrupted.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::output::{self, Reported};
use crate::{
    Error, Format, Monitor,
    commands::{self, Consent, FixOptions},
    render,
    reports::FixReport,
};

/// While it waits for an answer nothing has to be put back, and it cannot notice being cancelled.
static IS_ASKING: AtomicBool = AtomicBool::new(false);
static HAS_AGREED: AtomicBool = AtomicBool::new(false);

fn ask(proposal: &FixReport) -> bool {
    let _ = write!(
        io::stderr(),
        "\r{}\nMake these changes? [y/N] ",
        render(proposal, Format::Text)
    );
    let mut answer = String::new();
    IS_ASKING.store(!HAS_AGREED.load(Ordering::SeqCst), Ordering::SeqCst);
    let _ = io::stdin().read_line(&mut answer);
    IS_ASKING.store(false, Ordering::SeqCst);
    let agrees = matches!(&*answer.trim().to_lowercase(), "y" | "yes");
    HAS_AGREED.fetch_or(agrees, Ordering::SeqCst);
    agrees
}

/// On Windows, Ctrl-C ends the program, and `--undo` puts things back.
#[cfg_attr(not(unix), expect(unused_variables))]
fn cancel_on_interrupt(monitor: Monitor) -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::{consts, iterator::Signals, low_level::emulate_default_handler};
        let mut signals = Signals::new([consts::SIGINT, consts::SIGTERM, consts::SIGHUP])?;
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                monitor.cancel();
                if IS_ASKING.load(Ordering::SeqCst) {
                    let _ = emulate_default_handler(signal);
                }
            }
        })?;
    }
    Ok(())
}

pub fn run(
    Reported {
        mut options,
        format,
    }: Reported<FixOptions>,
) -> Result<u8, Error> {
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    options.consent = can_ask.then(|| Consent(Arc::new(ask)));
    // A bar would draw over the question.
    let monitor = Monitor::notifying(output::say);
    let _ = cancel_on_interrupt(monitor.clone());
    options.reading.monitor = monitor;
    let mut report = commands::fix(&options)?;
    report.was_shown = HAS_AGREED.load(Ordering::SeqCst) && format == Format::Text;
    output::report(&report, format)
}
