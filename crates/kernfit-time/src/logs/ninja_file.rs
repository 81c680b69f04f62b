//! `build.ninja`: which step waits for which, and each step's targets. Ninja itself is never run.

use std::collections::{HashMap, HashSet};

use super::commands::Invocation;

/// Of included files, and of variables within variables.
const MAX_DEPTH: usize = 64;
/// Variables may expand to this many times the text that was read, beyond a first megabyte.
const MAX_GROWTH: usize = 1_000;
/// Text that stays in memory counts this many times over.
const WEIGHT_OF_KEPT: usize = 50;

/// One `build` statement.
#[derive(Clone, Debug, Default)]
pub struct Edge {
    /// The files that it makes.
    pub outputs: Vec<String>,
    /// Explicit, implicit and order-only alike.
    pub inputs: Vec<String>,
    /// The name of the pool that limits it. Empty for none.
    pub pool: String,
    /// What its command says of a GPU compile.
    pub invocation: Invocation,
}

/// The steps of a build, and what limits how many run at once.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// In the file's order.
    pub edges: Vec<Edge>,
    /// How many steps each pool admits, by its name.
    pub pools: HashMap<String, usize>,
}

type Bindings = HashMap<String, String>;
/// Gives the text of an included file.
pub type Include<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// A line and the indented bindings below it, with nothing expanded.
struct Statement {
    line: String,
    bindings: Vec<(String, String)>,
}

fn binding(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    Some((name.trim().to_owned(), value.trim_start().to_owned()))
}

fn statements(text: &str) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut lines = text.lines();
    while let Some(mut part) = lines.next() {
        if part.trim().is_empty() || part.trim_start().starts_with('#') {
            continue;
        }
        let mut line = String::new();
        while (part.len() - part.trim_end_matches('$').len()) % 2 == 1 {
            line += &part[..part.len() - 1];
            part = lines.next().unwrap_or_default().trim_start();
        }
        line += part;
        match statements.last_mut() {
            Some(last) if line.starts_with(' ') => last.bindings.extend(binding(&line)),
            _ => statements.push(Statement {
                line,
                bindings: Vec::new(),
            }),
        }
    }
    statements
}

/// Splits at the spaces and colons that no `$` escapes. A colon is a word of its own.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut start, mut is_escaped) = (Vec::new(), 0, false);
    for (at, byte) in line.bytes().enumerate() {
        if !is_escaped && matches!(byte, b' ' | b':') {
            words.extend([&line[start..at], line[at..=at].trim()]);
            start = at + 1;
        }
        is_escaped = !is_escaped && byte == b'$';
    }
    words.push(&line[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// Where a variable is looked for, in Ninja's order. Only a rule's values are still to be expanded.
#[derive(Clone, Copy)]
struct Scope<'a> {
    edge: Option<&'a Bindings>,
    rule: Option<&'a Bindings>,
    files: &'a [Bindings],
}

impl<'a> Scope<'a> {
    fn of(files: &'a [Bindings]) -> Self {
        Self {
            edge: None,
            rule: None,
            files,
        }
    }

    fn expand(self, text: &str, room: &mut usize) -> Result<String, String> {
        let mut expanded = String::new();
        self.append(text, &mut expanded, room, 0)?;
        *room = room.saturating_sub(WEIGHT_OF_KEPT * expanded.len());
        Ok(expanded)
    }

    fn append(
        self,
        mut text: &str,
        out: &mut String,
        room: &mut usize,
        depth: usize,
    ) -> Result<(), String> {
        let spend = |room: &mut usize, bytes: usize| {
            let left = room.checked_sub(bytes + 1).filter(|_| depth < MAX_DEPTH);
            left.map(|left| *room = left)
                .ok_or("its variables refer to themselves, or grow past the limit")
        };
        spend(room, text.len())?;
        while let Some((before, rest)) = text.split_once('$') {
            out.push_str(before);
            let is_name =
                |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '-';
            let name;
            (name, text) = match rest.strip_prefix('{') {
                Some(rest) => rest.split_once('}').ok_or("a `${` is never closed")?,
                None => rest.split_at(rest.find(|letter| !is_name(letter)).unwrap_or(rest.len())),
            };
            let in_file = || self.files.iter().rev().find_map(|file| file.get(name));
            let [in_edge, in_rule] = [self.edge, self.rule].map(|bindings| bindings?.get(name));
            if name.is_empty() {
                let mut characters = text.chars();
                out.extend(characters.next());
                text = characters.as_str();
            } else if let (None, Some(unexpanded)) = (in_edge, in_rule) {
                self.append(unexpanded, out, room, depth + 1)?;
            } else if let Some(value) = in_edge.or_else(in_file) {
                spend(room, value.len())?;
                out.push_str(value);
            }
        }
        out.push_str(text);
        Ok(())
    }
}

struct Reader<'a> {
    include: Include<'a>,
    included: HashSet<String>,
    /// The variables of the file, after those of the files that have it as a `subninja`.
    files: Vec<Bindings>,
    rules: HashMap<String, Bindings>,
    room: usize,
    graph: Graph,
}

impl Reader<'_> {
    fn expand(&mut self, text: &str) -> Result<String, String> {
        Scope::of(&self.files).expand(text, &mut self.room)
    }

    fn file(&mut self, text: &str, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("its includes nest deeper than {MAX_DEPTH}"));
        }
        self.room = self.room.saturating_add(MAX_GROWTH * text.len());
        for Statement { line, bindings } in statements(text) {
            let (keyword, rest) = line.split_once(' ').unwrap_or((&line, ""));
            match keyword {
                "build" => self.edge(rest, &bindings)?,
                "rule" => {
                    let bindings = bindings.into_iter().collect();
                    self.rules.insert(rest.trim().to_owned(), bindings);
                }
                "pool" => {
                    for (_, value) in bindings.iter().filter(|(name, _)| name == "depth") {
                        let size = self.expand(value)?.trim().parse().unwrap_or(0);
                        self.graph.pools.insert(rest.trim().to_owned(), size);
                    }
                }
                "include" | "subninja" => {
                    let (path, outer) = (self.expand(rest.trim())?, self.files.len());
                    if self.included.insert(path.clone()) {
                        if keyword == "subninja" {
                            self.files.push(Bindings::new());
                        }
                        self.file(&(self.include)(&path)?, depth + 1)?;
                        self.files.truncate(outer);
                    }
                }
                "default" => {}
                _ => {
                    let (name, value) = binding(&line).ok_or("a line is no statement of Ninja")?;
                    let value = self.expand(&value)?;
                    let innermost = self.files.len() - 1;
                    self.files[innermost].insert(name, value);
                }
            }
        }
        Ok(())
    }

    fn edge(&mut self, line: &str, bindings: &[(String, String)]) -> Result<(), String> {
        let words = words(line);
        let colon = words.iter().position(|word| *word == ":");
        let Some((outputs, [_, rule, inputs @ ..])) = colon.map(|at| words.split_at(at)) else {
            return Err("a build statement has no rule".to_owned());
        };
        let mut own = Bindings::new();
        for (name, value) in bindings {
            own.insert(name.clone(), self.expand(value)?);
        }
        let mut scope = Scope::of(&self.files);
        scope.edge = Some(&own);
        let mut paths = |words: &[&str]| -> Result<Vec<_>, _> {
            // What follows `|@` validates the step, which does not wait for it.
            let paths = words.iter().take_while(|word| **word != "|@");
            let paths = paths.filter(|word| !word.starts_with('|'));
            paths
                .map(|path| scope.expand(path, &mut self.room))
                .collect()
        };
        let (outputs, inputs) = (paths(outputs)?, paths(inputs)?);
        scope.rule = self.rules.get(*rule);
        let mut command = String::new();
        scope.append("$command", &mut command, &mut self.room, 0)?;
        let first = |paths: &[String]| paths.first().cloned().unwrap_or_default();
        self.graph.edges.push(Edge {
            pool: scope.expand("$pool", &mut self.room)?,
            invocation: Invocation {
                source: first(&inputs),
                output: first(&outputs),
                ..Invocation::of_line(&command)
            },
            outputs,
            inputs,
        });
        Ok(())
    }
}

/// Reads `build.ninja` and the files that it includes.
pub fn parse(text: &str, include: Include<'_>) -> Result<Graph, String> {
    let mut reader = Reader {
        include,
        included: HashSet::new(),
        files: vec![Bindings::new()],
        rules: HashMap::new(),
        room: 1 << 20,
        graph: Graph::default(),
    };
    reader.graph.pools.insert("console".to_owned(), 1);
    reader.file(text, 0)?;
    Ok(reader.graph)
}
