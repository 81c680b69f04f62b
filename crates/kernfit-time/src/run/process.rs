//! Running one child to its end, with the signals that are meant for it.

use std::{
    io,
    process::Command,
    time::{Instant, SystemTime},
};

use crate::record::Usage;

/// How a process ended.
pub struct Ended {
    /// As a shell gives it: 128 and the signal's number, if one ended it.
    pub status: u8,
    /// The time that it took.
    pub usage: Usage,
    /// Of its largest process.
    pub peak_bytes: Option<u64>,
}

/// No other child may end meanwhile. The peak is that of all children so far.
pub(super) fn run(command: &mut Command) -> io::Result<Ended> {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let start = Instant::now();
    let (cpu_before, _) = system::children()?.unwrap_or_default();
    let status = system::wait(command.spawn()?)?;
    let (cpu_seconds, peak_bytes) = system::children()?.unzip();
    Ok(Ended {
        status,
        usage: Usage {
            started: since_1970.as_secs_f64(),
            wall_seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: cpu_seconds.map(|cpu| cpu - cpu_before),
        },
        peak_bytes,
    })
}

#[cfg(unix)]
mod system {
    use std::{io, os::unix::process::ExitStatusExt, process::Child};

    use nix::{
        sys::{
            resource::{UsageWho, getrusage},
            signal::{Signal, kill},
            time::TimeValLike,
        },
        unistd::Pid,
    };
    use signal_hook::{
        consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
        iterator::{SignalsInfo, exfiltrator::WithOrigin},
    };

    /// The handlers are set after the child has started, so that it inherits what `nohup` ignores.
    pub fn wait(mut child: Child) -> io::Result<u8> {
        let watched = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
        let mut signals = SignalsInfo::<WithOrigin>::new(watched)?;
        loop {
            if let Some(status) = child.try_wait()? {
                let code = status.code().or(status.signal().map(|signal| 128 + signal));
                return Ok(code.map_or(u8::MAX, |code| code as u8));
            }
            for origin in signals.wait() {
                // The terminal has sent its keys to the child as well.
                let is_key = matches!(origin.signal, SIGINT | SIGQUIT) && origin.process.is_none();
                if origin.signal != SIGCHLD && !is_key {
                    let child = Pid::from_raw(child.id().cast_signed());
                    kill(child, Signal::try_from(origin.signal)?)?;
                }
            }
        }
    }

    pub fn children() -> io::Result<Option<(f64, u64)>> {
        const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let microseconds = (usage.user_time() + usage.system_time()).num_microseconds();
        let peak_bytes = u64::try_from(usage.max_rss()).unwrap_or(0) * RSS_UNIT;
        Ok(Some((microseconds as f64 / 1e6, peak_bytes)))
    }
}

/// A console sends Ctrl-C to all of its processes.
#[cfg(not(unix))]
mod system {
    use std::{io, process::Child};

    pub fn wait(mut child: Child) -> io::Result<u8> {
        let code = child.wait()?.code();
        Ok(code
            .and_then(|code| code.try_into().ok())
            .unwrap_or(u8::MAX))
    }

    pub fn children() -> io::Result<Option<(f64, u64)>> {
        Ok(None)
    }
}
