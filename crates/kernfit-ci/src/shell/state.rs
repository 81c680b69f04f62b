//! What a shell process holds, and what a runner's processes share.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use kernfit_report::{Place, words::shorten};

use super::syntax::Statement;
use crate::{
    arguments::{has_word, is_among},
    platform::Platform,
    repository::{Cache, Repository},
    target_lists::names_a_list,
    text::Text,
    trace::{Act, Command, Event, Gap, GapKind, Kind, Site, Variables},
};

/// About one unit for each statement. A long real job takes 50,000.
pub const FUEL_OF_A_CELL: u64 = 1_000_000;
const UNKNOWN_ARGUMENTS: &str = "any arguments";
const LONGEST_VALUE: usize = 1 << 16;

/// How a statement ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Decided(bool),
    /// A program ran, and the model is of a run in which nothing fails.
    Presumed,
    Undecided,
}

impl From<Option<bool>> for Status {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Undecided, Self::Decided)
    }
}

/// Where control goes after a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next(Status),
    Break,
    Continue,
    Return(Status),
    Exit(Status),
}

/// The end of a statement that cannot fail.
pub const DONE: Flow = Flow::Next(Status::Decided(true));

/// A variable. One that is unset has no items, and a scalar has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variable {
    pub items: Vec<Text>,
    pub is_exported: bool,
}

type Table = Rc<BTreeMap<String, Rc<Variable>>>;

/// One process. A copy is cheap, since subshells and undecided branches each take one.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub variables: Table,
    /// Each with the place at which its script starts.
    pub functions: Rc<BTreeMap<String, (Arc<Statement>, Place)>>,
    /// Scripts whose last sourcing changed no variable and started nothing, with the variables then.
    pub settled: Rc<BTreeMap<Place, Table>>,
    pub script: Text,
    pub arguments: Vec<Text>,
    pub folder: String,
    pub pushed_folders: Vec<String>,
    pub site: Rc<Site>,
    /// Something that was not followed may have set variables.
    pub has_unseen_variables: bool,
    pub has_pipefail: bool,
    /// After `set +e`.
    pub ignores_errors: bool,
}

/// Whether the runner sets the variable, and not the workflow.
fn is_provided(name: &str) -> bool {
    name.starts_with("GITHUB_") || name.starts_with("RUNNER_") || is_among(name, "CI HOME")
}

impl State {
    /// A variable's items. One that nothing sets is unset, unless a machine is likely to have it.
    pub fn get(&self, name: &str) -> Vec<Text> {
        let is_machines = || {
            is_provided(name)
                || is_among(
                    name,
                    "USER UID EUID OSTYPE RANDOM SECONDS OLDPWD CONDA PIPESTATUS",
                )
                || !name.contains(char::is_lowercase) && has_word(name, "path home root prefix")
        };
        match self.variables.get(name) {
            Some(variable) => variable.items.clone(),
            None if self.has_unseen_variables || is_machines() => {
                vec![Text::unknown(&format!("${name}"))]
            }
            None => Vec::new(),
        }
    }

    /// Whether not even the number of the arguments is known.
    pub fn has_any_arguments(&self) -> bool {
        self.arguments
            .iter()
            .any(|word| word.unknowns().any(|source| source == UNKNOWN_ARGUMENTS))
    }

    /// The variable, to be changed.
    pub fn entry(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(
            Rc::make_mut(&mut self.variables)
                .entry(name.to_owned())
                .or_default(),
        )
    }

    /// Sets a variable of the environment.
    pub fn export(&mut self, name: &str, value: Text) {
        *self.entry(name) = Variable {
            items: vec![value],
            is_exported: true,
        };
    }

    /// Takes a variable away. That stays on record, since the machine may have set it.
    pub fn unset(&mut self, name: &str) {
        let is_exported = self
            .variables
            .get(name)
            .is_none_or(|variable| variable.is_exported);
        Rc::make_mut(&mut self.variables).remove(name);
        self.entry(name);
        if is_exported {
            self.export(&format!("unset {name}"), "yes".into());
        }
    }

    /// What a program is given, beyond the runner's own variables.
    pub fn environment(&self) -> Variables {
        let given = self
            .variables
            .iter()
            .filter(|(name, variable)| variable.is_exported && !is_provided(name));
        given
            .filter_map(|(name, variable)| Some((name.clone(), variable.items.first()?.clone())))
            .collect()
    }

    /// The state of a new shell that this one starts.
    pub fn child(&self) -> Self {
        let mut child = Self {
            functions: Rc::default(),
            settled: Rc::default(),
            has_pipefail: false,
            ..self.clone()
        };
        Rc::make_mut(&mut child.variables).retain(|_, variable| variable.is_exported);
        child
    }

    /// Keeps what is true whether control came this way or through `other`.
    pub fn merge(&mut self, other: &Self) {
        let differs = |name: &&String| self.variables.get(*name) != other.variables.get(*name);
        let names = self.variables.keys().chain(other.variables.keys());
        for name in names.filter(differs).cloned().collect::<Vec<_>>() {
            let theirs = other.variables.get(&name).cloned().unwrap_or_default();
            let variable = self.entry(&name);
            // Branches mostly add to an array, and what it had before stays known.
            let common = variable
                .items
                .iter()
                .zip(&theirs.items)
                .take_while(|(own, other)| own == other)
                .count();
            let is_export_alike = variable.is_exported == theirs.is_exported;
            variable
                .items
                .truncate(if is_export_alike { common } else { 0 });
            variable
                .items
                .push(Text::unknown(&format!("{name}, by an undecided condition")));
            variable.is_exported |= theirs.is_exported;
        }
        if self.folder != other.folder {
            self.folder = Text::unknown("a folder").within("/", "").to_string();
        }
        if self.arguments != other.arguments {
            self.arguments = vec![Text::unknown(UNKNOWN_ARGUMENTS)];
        }
        self.has_unseen_variables |= other.has_unseen_variables;
        self.ignores_errors |= other.ignores_errors;
    }
}

/// The interpreter of one runner.
pub struct Shell<'a> {
    pub repository: &'a Repository,
    pub scripts: &'a Cache<Arc<Statement>>,
    pub platform: Platform,
    pub state: State,
    pub events: Vec<Rc<Event>>,
    /// What the job has written, by path.
    pub files: BTreeMap<String, Text>,
    /// Containers by their names, and images that the job built by their tags.
    pub containers: BTreeMap<String, State>,
    pub fuel_spent: u64,
    pub now: Context,
}

/// Where the interpreter stands.
#[derive(Default)]
pub struct Context {
    pub step: Place,
    /// The start of the script, and the statement's row in it.
    pub origin: Place,
    pub row: usize,
    pub depth: usize,
    /// How many undecided conditions stand around the statement.
    pub branches: usize,
    /// Where an undecided branch left a loop, function or script, and in which state.
    pub departures: Vec<(Flow, State)>,
    /// How many functions are running.
    pub calls: usize,
    /// What `local` has hidden in the running function.
    pub hidden: Vec<(String, Option<Rc<Variable>>)>,
    pub may_fail: bool,
    /// Its status decides something, so a `return 1` is an answer and no error.
    pub is_tested: bool,
    pub has_read_the_trigger: bool,
    pub input: Option<Text>,
    /// Standard output where it is read, and the doubts under which that began.
    pub output: Option<(Text, usize)>,
}

impl Shell<'_> {
    /// Adds to the trace.
    pub fn emit(&mut self, event: Event) {
        self.events.push(event.into());
    }

    /// Whether the cell has passed its limit.
    pub fn is_out_of_fuel(&self) -> bool {
        self.fuel_spent >= FUEL_OF_A_CELL
    }

    /// The line of the running statement.
    pub fn place(&self) -> Place {
        let Place { file, line } = self.now.origin.clone();
        Place {
            file,
            line: line + self.now.row,
        }
    }

    /// How many undecided conditions the running statement depends on.
    pub fn doubts(&self) -> usize {
        self.now.branches + self.now.departures.len()
    }

    /// Records something that is done beside building.
    pub fn act(&mut self, kind: Kind, what: Text) {
        let what = what.within(
            "",
            if self.doubts() > 0 {
                " (under a condition)"
            } else {
                ""
            },
        );
        self.emit(Event::Act(Act { kind, what }));
    }

    /// Records what is not followed.
    pub fn gap(&mut self, kind: GapKind, what: &str) {
        let (what, at) = (shorten(what, 200), self.place());
        self.emit(Event::Gap(Gap { kind, what, at }));
    }

    /// Records a command whose effect on the shell is not known.
    pub fn not_understood(&mut self, words: &[Text]) -> Flow {
        self.gap(
            GapKind::NotUnderstood,
            &format!("`{}`", Text::join(words, " ")),
        );
        Flow::Next(Status::Undecided)
    }

    /// A program's start, here and now.
    pub fn command(&mut self, words: &[Text]) -> Command {
        self.fuel_spent += 10 + self.state.variables.len() as u64 / 4;
        Command {
            words: words.to_vec(),
            variables: self.state.environment(),
            folder: self.state.folder.clone(),
            site: self.state.site.clone(),
            is_conditional: self.doubts() > 0,
            may_fail: self.now.may_fail || self.state.ignores_errors,
            at: self.place(),
            step: self.now.step.clone(),
        }
    }

    /// Notes where a list of targets is set.
    pub fn see_variable(&mut self, name: &str, value: &Text) {
        if name.len() > 6 && names_a_list(name) {
            self.emit(Event::List(name.to_owned(), value.clone(), self.place()));
        }
    }

    /// Charges for text, and makes a hole of text that has grown past all use.
    pub fn bounded(&mut self, text: Text) -> Text {
        self.fuel_spent += 1 + text.shown().len() as u64 / 64;
        let is_short = text.shown().len() <= LONGEST_VALUE && self.fuel_spent < FUEL_OF_A_CELL;
        if is_short {
            text
        } else {
            Text::unknown("too much text")
        }
    }

    /// Writes to standard output.
    pub fn write(&mut self, text: &Text) {
        if let Some((mut output, doubts)) = self.now.output.take() {
            match self.doubts() > doubts {
                true => output.push(&doubtful(text)),
                false => output.push(text),
            }
            self.now.output = Some((self.bounded(output), doubts));
        }
    }
}

/// Lines that may or may not be written. Of `NAME=value`, only the value becomes unknown.
pub fn doubtful(text: &Text) -> Text {
    let hide = |line: Text| match line.setting() {
        _ if line.shown().is_empty() => line,
        Some((name, value)) => {
            Text::unknown(&format!("perhaps {value}")).within(&format!("{name}="), "")
        }
        None => Text::unknown(&format!("perhaps {line}")),
    };
    Text::join(
        &text.split("\n").into_iter().map(hide).collect::<Vec<_>>(),
        "\n",
    )
}
