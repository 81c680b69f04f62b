//! Sentences about what really happened with `--try`.

use kernfit_model::Trial;

use super::subject::{Subject, Words};

pub(super) fn load_failed(subject: &Subject<'_, '_>, trial: &Trial) -> Words {
    let (message, name) = (trial.message().unwrap_or_default(), subject.bare_name());
    let fix = match trial.complaints.is_empty() {
        true => format!(
            "The failure is in Python, and not in a GPU library. Import {name} in that environment to see where, and install the releases that it asks for."
        ),
        false => format!(
            "Install the library that the message names, or a build of {name} that is made for the packages beside it."
        ),
    };
    Words::new(
        format!("{} failed to load: {message}", subject.opening()),
        fix,
    )
}

pub(super) fn not_tried(subject: &Subject<'_, '_>, trial: &Trial) -> Words {
    let message = format!(
        "Whether {} loads could not be tried here: {}",
        subject.name(),
        trial.message().unwrap_or_default()
    );
    let fix = match trial.ran_out_of_time {
        true => "Give it longer with --try-seconds.",
        false => "Run the same command on a machine that has the GPU.",
    };
    Words::new(message, fix)
}
