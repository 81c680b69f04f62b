//! What the processes of one runner share: what they did, their files, and where the interpreter stands.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use kernfit_report::{Place, words::shorten};

use super::state::{Flow, State, UNDECIDED, Variable};
use crate::{
    builds::{model::Work, reader::Reader},
    platform::Platform,
    repository::Repository,
    target_lists::{Sighting, names_a_list},
    text::{Text, line},
    trace::{Command, Gap, GapKind, Kind, Variables, join},
};

/// About one for each statement. A long real job takes 50,000.
pub const FUEL_OF_A_CELL: u64 = 1_000_000;
const LONGEST_VALUE: usize = 1 << 16;

/// Something that the reader is to be told, once the runner has finished.
pub type Report = Rc<dyn Fn(&mut Reader)>;
/// What the job has written, by path.
pub type Files = BTreeMap<String, Text>;
/// What steps and sourced scripts did, by a hash of all that they depend on.
pub type Outcomes = Rc<RefCell<HashMap<u64, (Vec<Report>, Files, State, Flow)>>>;

/// The interpreter of one runner.
#[derive(Default)]
pub struct Shell {
    pub repository: Arc<Repository>,
    pub platform: Platform,
    pub state: State,
    pub reports: Vec<Report>,
    /// What is known of its work before the reports are read.
    pub work: Work,
    pub files: Files,
    /// Containers by their names, and images that the job built by their tags.
    pub containers: BTreeMap<String, State>,
    pub fuel_spent: u64,
    pub outcomes: Outcomes,
    /// `GITHUB_REF` and its like. Few scripts read them, and the others do the same on any trigger.
    pub trigger_variables: Variables,
    pub trigger_reads: usize,
    /// The workflow's step, and the running statement.
    pub step: Place,
    pub at: Place,
    pub depth: usize,
    /// How many undecided conditions stand around the statement.
    pub branches: usize,
    /// Where an undecided branch left a loop, function or script, and in which state.
    pub departures: Vec<(Flow, State)>,
    /// What `local` has hidden in the running function. `None` outside functions.
    pub hidden: Option<Hidden>,
    pub may_fail: bool,
    /// Its status decides something, so a `return 1` is an answer and no error.
    pub is_tested: bool,
    pub input: Option<Text>,
    /// Standard output where it is read, and the doubts under which that began.
    pub output: Option<(Text, usize)>,
}

/// Variables as they were before something set them for a while.
pub type Hidden = BTreeMap<String, Option<Rc<Variable>>>;

impl Shell {
    /// Adds a report.
    pub fn tell(&mut self, report: impl Fn(&mut Reader) + 'static) {
        self.reports.push(Rc::new(report));
    }

    /// All that the runner has done.
    pub fn finish(mut self) -> Work {
        if self.is_out_of_fuel() {
            let what = "the rest of the job, which is past the limit on loops, depth and length";
            self.gap(GapKind::NotUnderstood, what);
        }
        let mut reader = Reader::default();
        (reader.repository, reader.work) = (self.repository, self.work);
        self.reports.iter().for_each(|report| report(&mut reader));
        reader.finish()
    }

    /// Records a build that is known only by its name and settings.
    pub fn opaque(&mut self, tool: &str, source: &Text, settings: Variables) {
        let (command, tool, source) = (self.command(&[]), tool.to_owned(), source.clone());
        self.tell(move |own| own.opaque(&command, &tool, &source, settings.clone()));
    }

    /// Whether the cell has passed its limit.
    pub fn is_out_of_fuel(&self) -> bool {
        self.fuel_spent >= FUEL_OF_A_CELL
    }

    /// How many undecided conditions the running statement depends on.
    pub fn doubts(&self) -> usize {
        self.branches + self.departures.len()
    }

    /// The absolute path for one that a script names.
    pub fn absolute(&self, path: &Text) -> String {
        join(&self.state.folder, path)
    }

    /// The repository's path for one that a script names.
    pub fn locate(&self, path: &Text) -> Option<String> {
        self.state.site.locate(&self.absolute(path))
    }

    /// Records something that is done beside building, as a verb and its object.
    pub fn act(&mut self, kind: Kind, verb: &str, object: &Text) {
        let doubt = (self.doubts() > 0).then_some(" (under a condition)");
        let what = object.after(verb).and(doubt.unwrap_or(""));
        self.tell(move |reader| reader.step(kind, &what));
    }

    /// Records what is not followed.
    pub fn gap(&mut self, kind: GapKind, what: impl AsRef<str>) {
        let (what, at) = (shorten(what.as_ref(), 200), self.at.clone());
        let gap = Gap { kind, what, at };
        self.tell(move |reader| _ = reader.work.gaps.insert(gap.clone()));
    }

    /// Records a command whose effect on the shell is not known.
    pub fn not_understood(&mut self, words: &[Text]) -> Flow {
        self.gap(GapKind::NotUnderstood, format!("`{}`", line(words)));
        UNDECIDED
    }

    /// A program's start, here and now.
    pub fn command(&mut self, words: &[Text]) -> Command {
        self.fuel_spent += 10 + self.state.variables.len() as u64 / 4;
        let (site, mut platform) = (self.state.site.clone(), self.platform);
        platform.system = site.image.as_ref().map_or(platform.system, |_| "Linux");
        Command {
            words: words.to_vec(),
            input: self.input.clone(),
            variables: self.state.environment(),
            folder: self.state.folder.clone(),
            site,
            platform,
            is_conditional: self.doubts() > 0,
            may_fail: self.may_fail || self.state.ignores_errors,
            at: self.at.clone(),
            step: self.step.clone(),
        }
    }

    /// Notes where a list of targets is set.
    pub fn see_variable(&mut self, name: &str, value: &Text) {
        if name.len() > 6 && names_a_list(name) && !value.shown().is_empty() {
            let list = Sighting::new(name, value, &self.at);
            self.tell(move |reader| reader.lists.push(list.clone()));
        }
    }

    /// Sets a variable of the environment, which may be such a list.
    pub fn export(&mut self, name: &str, value: Text) {
        self.see_variable(name, &value);
        self.state.export(name, value);
    }

    /// Charges for text, and makes a hole of text that has grown past all use.
    pub fn bounded(&mut self, text: Text) -> Text {
        self.fuel_spent += 1 + text.shown().len() as u64 / 64;
        match text.shown().len() > LONGEST_VALUE || self.is_out_of_fuel() {
            true => Text::unknown("too much text"),
            false => text,
        }
    }

    /// Writes to standard output.
    pub fn write(&mut self, text: &Text) {
        if let Some((output, doubts)) = self.output.take() {
            self.output = Some((self.appended(output, text, doubts), doubts));
        }
    }

    /// `more` after `text`. Under more than `doubts` it may not be written, so its values are holes.
    pub fn appended(&mut self, mut text: Text, more: &Text, doubts: usize) -> Text {
        let perhaps = |value: &Text| Text::unknown(format!("perhaps {value}"));
        let hide = |line: &Text| match line.setting() {
            _ if line.shown().is_empty() => line.clone(),
            Some((name, value)) => perhaps(&value).after(&format!("{name}=")),
            None => perhaps(line),
        };
        match self.doubts() > doubts {
            true => text.push(&Text::join(more.split("\n").iter().map(hide), "\n")),
            false => text.push(more),
        }
        self.bounded(text)
    }
}
