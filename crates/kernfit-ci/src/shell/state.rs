//! What one shell process holds, and how its statements end.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use super::syntax::Statement;
use crate::{
    names::{has_word, is_among},
    text::Text,
    trace::{Site, Variables},
};

const UNKNOWN_ARGUMENTS: &str = "any arguments";
const OF_ANY_MACHINE: &str = "USER UID EUID OSTYPE RANDOM SECONDS OLDPWD CONDA PIPESTATUS";

/// How a statement ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Decided(bool),
    /// A program ran, and the model is of a run in which nothing fails.
    Presumed,
    Undecided,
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

pub const DONE: Flow = Flow::Next(Status::Decided(true));
pub const FAILED: Flow = Flow::Next(Status::Decided(false));
pub const PRESUMED: Flow = Flow::Next(Status::Presumed);
pub const UNDECIDED: Flow = Flow::Next(Status::Undecided);

impl From<Option<bool>> for Flow {
    fn from(truth: Option<bool>) -> Self {
        Self::Next(truth.map_or(Status::Undecided, Status::Decided))
    }
}

/// A variable. One that is unset has no items, and a scalar has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variable {
    pub items: Vec<Text>,
    pub is_exported: bool,
}

/// One process. A copy is cheap, since subshells and undecided branches each take one.
#[derive(Clone, Debug, Default, Hash)]
pub struct State {
    pub variables: Rc<BTreeMap<Rc<str>, Rc<Variable>>>,
    pub functions: Rc<BTreeMap<String, Arc<Statement>>>,
    pub script: Text,
    pub arguments: Vec<Text>,
    pub folder: String,
    pub site: Arc<Site>,
    /// Something that was not followed may have set variables.
    pub has_unseen_variables: bool,
    pub has_pipefail: bool,
    /// After `set +e`.
    pub ignores_errors: bool,
}

/// Whether the runner sets the variable, and not the workflow.
fn is_provided(name: &str) -> bool {
    matches!(name, "CI" | "HOME") || name.starts_with("GITHUB_") || name.starts_with("RUNNER_")
}

impl State {
    /// A new container of `image`, with none of the runner's variables or files.
    pub fn of_image(image: &Text) -> Self {
        let mut state = Self::default();
        state.site().image = Some(image.clone());
        state.folder.push('/');
        state
    }

    /// Its site, to be changed.
    pub fn site(&mut self) -> &mut Site {
        Arc::make_mut(&mut self.site)
    }

    /// A variable's items. One that nothing sets is unset, unless a machine is likely to have it.
    pub fn get(&self, name: &str) -> Vec<Text> {
        if let Some(variable) = self.variables.get(name) {
            return variable.items.clone();
        }
        let is_path = !name.contains(char::is_lowercase) && has_word(name, "path home root prefix");
        let is_machines = is_path || is_provided(name) || is_among(name, OF_ANY_MACHINE);
        let may_be_set = is_machines || self.has_unseen_variables;
        Vec::from_iter(may_be_set.then(|| Text::unknown(format!("${name}"))))
    }

    /// Whether not even the number of the arguments is known.
    pub fn has_any_arguments(&self) -> bool {
        let mut holes = self.arguments.iter().flat_map(Text::unknowns);
        holes.any(|source| source == UNKNOWN_ARGUMENTS)
    }

    /// The variable, to be changed.
    pub fn entry(&mut self, name: &str) -> &mut Variable {
        let variables = Rc::make_mut(&mut self.variables);
        Rc::make_mut(variables.entry(name.into()).or_default())
    }

    /// Sets a variable of the environment.
    pub fn export(&mut self, name: &str, value: Text) {
        let variable = self.entry(name);
        (variable.items, variable.is_exported) = (vec![value], true);
    }

    /// Takes a variable away. That stays on record, since the machine may have set it.
    pub fn unset(&mut self, name: &str) {
        if self.variables.get(name).is_none_or(|own| own.is_exported) {
            self.export(&format!("unset {name}"), "yes".into());
        }
        *self.entry(name) = Variable::default();
    }

    /// What a program is given, beyond the runner's own variables.
    pub fn environment(&self) -> Variables {
        let given = self.variables.iter().filter_map(|(name, variable)| {
            let is_given = variable.is_exported && !is_provided(name);
            let value = variable.items.first().filter(|_| is_given)?;
            Some((name.to_string(), value.clone()))
        });
        given.collect()
    }

    /// Becomes a new shell that this one has started.
    pub fn become_child(&mut self) {
        (self.functions, self.has_pipefail) = Default::default();
        Rc::make_mut(&mut self.variables).retain(|_, variable| variable.is_exported);
    }

    /// Keeps what is true whether control came this way or through `other`.
    pub fn merge(&mut self, other: &Self) {
        let own = self.variables.clone();
        let names = own.keys().chain(other.variables.keys());
        for name in names.filter(|name| own.get(*name) != other.variables.get(*name)) {
            let [ours, theirs] =
                [&own, &other.variables].map(|all| all.get(name).cloned().unwrap_or_default());
            // Branches mostly add to an array or a list, and what it had before stays known.
            let is_alike = ours.is_exported == theirs.is_exported;
            let pairs = ours.items.iter().zip(&theirs.items);
            let common = pairs.take_while(|(ours, theirs)| is_alike && ours == theirs);
            let mut items: Vec<_> = common.map(|(item, _)| item.clone()).collect();
            let list = match (&ours.items[..], &theirs.items[..]) {
                ([ours], [theirs]) if is_alike => ours.either(theirs),
                _ => None,
            };
            items.push(list.unwrap_or(Text::unknown(format!("{name}, by an undecided condition"))));
            let is_exported = ours.is_exported || theirs.is_exported;
            *self.entry(name) = Variable { items, is_exported };
        }
        if self.folder != other.folder {
            self.folder = format!("/{}", Text::unknown("a folder"));
        }
        if self.arguments != other.arguments {
            self.arguments = vec![Text::unknown(UNKNOWN_ARGUMENTS)];
        }
        self.has_unseen_variables |= other.has_unseen_variables;
        self.ignores_errors |= other.ignores_errors;
    }
}
