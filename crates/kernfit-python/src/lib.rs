//! `kernfit._native`: the library's commands for Python. Options and reports cross as JSON.

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use kernfit::{CommandReport, Error, ErrorKind, Format, Monitor, commands};
use pyo3::{create_exception, exceptions::PyException, prelude::*};
use serde::de::DeserializeOwned;

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

create_exception!(
    kernfit._native,
    Failure,
    PyException,
    "Its arguments are the kind of the error and its message."
);

fn failure(error: &Error) -> PyErr {
    Failure::new_err((
        format!("{:?}", error.kind()).to_lowercase(),
        error.to_string(),
    ))
}

/// A command's report, which can be rendered in any form.
#[pyclass(frozen, module = "kernfit._native")]
struct Report {
    /// The program's exit status for it.
    #[pyo3(get)]
    status: u8,
    renderer: Box<dyn Fn(Format) -> String + Send + Sync>,
}

#[pymethods]
impl Report {
    fn render(&self, py: Python<'_>, form: &str) -> PyResult<String> {
        let format =
            parse(&serde_json::Value::from(form).to_string()).map_err(|error| failure(&error))?;
        Ok(py.detach(|| (self.renderer)(format)))
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    // Without the text, the error has no line and column, which would mean nothing to the caller.
    let parsed = serde_json::from_str(json).and_then(serde_json::from_value);
    parsed.map_err(|cause| Error::new(ErrorKind::Usage, cause))
}

fn call<O: DeserializeOwned, R: CommandReport + Send + Sync + 'static>(
    options: &str,
    watch: impl FnOnce(&mut O),
    command: fn(&O) -> Result<R, Error>,
) -> Result<Report, Error> {
    let mut options = parse(options)?;
    watch(&mut options);
    let report = command(&options)?;
    Ok(Report {
        status: report.status(),
        renderer: Box::new(move |format| kernfit::render(&report, format)),
    })
}

fn watched_by<O: AsMut<Monitor>>(monitor: Monitor) -> impl FnOnce(&mut O) {
    |options| *options.as_mut() = monitor
}

fn dispatch(command: &str, json: &str, monitor: Monitor) -> Result<Report, Error> {
    commands::use_own_catalogue()?;
    match command {
        "check" => call(json, watched_by(monitor), commands::check),
        "fix" => call(json, watched_by(monitor), commands::fix),
        "find" => call(json, watched_by(monitor), commands::find),
        "support" => call(json, watched_by(monitor), commands::support),
        "inspect" => call(json, watched_by(monitor), commands::inspect),
        "diff" => call(json, watched_by(monitor), commands::diff),
        "slim" => call(json, watched_by(monitor), commands::slim),
        "plan" => call(json, |_| (), commands::plan),
        "gpus" => call(json, |_| (), commands::gpus),
        _ => Err(Error::new(
            ErrorKind::Usage,
            format!("there is no command `{command}`"),
        )),
    }
}

enum Event {
    Notice(String),
    Ended(Result<Report, Error>),
}

/// Runs a command on other threads. This one waits without the GIL, and wakes for signals and notices.
#[pyfunction]
fn run(
    py: Python<'_>,
    command: String,
    options: String,
    notify: &Bound<'_, PyAny>,
) -> PyResult<Report> {
    let (sender, events) = mpsc::channel();
    let (notices, events) = (sender.clone(), Mutex::new(events));
    let monitor =
        Monitor::notifying(move |notice| drop(notices.send(Event::Notice(notice.to_owned()))));
    let watched = monitor.clone();
    // A pool that outlived the call would have no threads in a process that is forked later.
    let pool = rayon::ThreadPoolBuilder::new()
        .build()
        .map_err(std::io::Error::other)?;
    let worker = thread::Builder::new().spawn(move || {
        let result = pool.install(|| dispatch(&command, &options, watched));
        drop(sender.send(Event::Ended(result)));
    })?;
    let wait = || loop {
        let has_ended = worker.is_finished();
        match py.detach(|| events.lock().ok()?.recv_timeout(PATIENCE).ok()) {
            Some(Event::Ended(result)) => return result.map_err(|error| failure(&error)),
            Some(Event::Notice(notice)) => drop(notify.call1((notice,))?),
            None if has_ended => {
                return Err(pyo3::exceptions::PyRuntimeError::new_err(
                    "kernfit has a fault; please report it",
                ));
            }
            None => {}
        }
        py.check_signals()?;
    };
    let result = wait();
    // After Ctrl-C, `slim` still has to remove what it has half written.
    monitor.cancel();
    drop(py.detach(|| worker.join()));
    result
}

/// Runs the command line, and gives its exit status. `program` are the words that start it again.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    py.detach(|| kernfit::cli::main(arguments, program))
}

/// The cache's folder, if there is one.
#[pyfunction]
fn cache_folder() -> Option<PathBuf> {
    commands::cache_folder().ok()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Failure", module.py().get_type::<Failure>())?;
    module.add_class::<Report>()?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(cache_folder, module)?)
}
