//! `${{ }}` expressions, evaluated as far as the files decide them.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc};

use github_actions_expressions::{
    Expr, SpannedExpr,
    call::Function,
    literal::Literal,
    op::{BinExpr, BinOp},
};

use super::{job::Conditions, value::Value};
use crate::{
    text::{Text, any},
    yaml::{Content, Node},
};

const LONGEST_TEXT: usize = 1 << 20;

/// The contexts (`matrix`, `env`, ...) by name.
#[derive(Clone, Debug, Default)]
pub struct Scope(BTreeMap<&'static str, Rc<Value>>);

impl Scope {
    /// Sets a context.
    pub fn set(&mut self, context: &'static str, value: Value) {
        self.0.insert(context, value.into());
    }

    /// Sets one member of a context that has unknown members too.
    pub fn set_member(&mut self, context: &'static str, name: &str, value: Value) {
        if let Some(Value::Open(members)) = self.0.get_mut(context).map(Rc::make_mut) {
            members.insert(name.to_owned(), value);
        }
    }

    /// A node with its expressions filled in, typed by YAML 1.2's core schema: a bare `8.0` is the number 8.
    pub fn value(&self, node: &Node) -> Value {
        match &node.content {
            Content::Absent => Value::Null,
            Content::Sequence(items) => {
                Value::List(items.iter().map(|item| self.value(item)).collect())
            }
            Content::Mapping(entries) => Value::Object(
                entries
                    .iter()
                    .map(|(key, value)| (key.text().to_owned(), self.value(value)))
                    .collect(),
            ),
            Content::Scalar { text, plain } => match (&**text, text.parse::<f64>()) {
                ("" | "~" | "null" | "Null" | "NULL", _) if *plain => Value::Null,
                ("true" | "True" | "TRUE", _) if *plain => Value::Bool(true),
                ("false" | "False" | "FALSE", _) if *plain => Value::Bool(false),
                (_, Ok(number)) if *plain && number.is_finite() => Value::Number(number),
                _ => self.template(text),
            },
        }
    }

    /// The same, as text.
    pub fn text(&self, node: &Node) -> Text {
        self.value(node).text()
    }

    /// A lone expression keeps its type; anything else is text.
    pub fn template(&self, template: &str) -> Value {
        let (mut result, mut rest) = (Text::default(), template);
        while let Some((before, source, after)) = next_expression(rest) {
            let value = Expr::parse(source).map_or_else(
                |_| Text::unknown(source).into(),
                |parsed| self.evaluate(&parsed),
            );
            if rest.len() == template.len() && before.is_empty() && after.trim().is_empty() {
                return value;
            }
            result.push(&value.text().within(before, ""));
            if result.shown().len() > LONGEST_TEXT {
                return Text::unknown("more than the limit of 1 MiB of text").into();
            }
            rest = after;
        }
        result.within("", rest).into()
    }

    /// An `if:`. `None` where it is false.
    pub fn condition(&self, node: &Node) -> Option<Conditions> {
        let written = node.text().trim();
        let source = match next_expression(written) {
            Some(("", source, "")) => source,
            None if !written.is_empty() => written,
            // Text around an expression makes a string, which is true.
            _ => return Some(Conditions::new()),
        };
        Expr::parse(source).map_or_else(
            |_| Some([source.to_owned()].into()),
            |parsed| self.holds(&parsed),
        )
    }

    fn holds(&self, expression: &SpannedExpr) -> Option<Conditions> {
        let undecided = |text: String| Some([text].into());
        let all = |conditions: Conditions| Vec::from_iter(conditions).join(" && ");
        match &expression.inner {
            Expr::BinExpr(BinExpr {
                lhs,
                op: BinOp::And,
                rhs,
            }) => Some(&self.holds(lhs)? | &self.holds(rhs)?),
            Expr::BinExpr(BinExpr {
                lhs,
                op: BinOp::Or,
                rhs,
            }) => match (self.holds(lhs), self.holds(rhs)) {
                (None, other) | (other, None) => other,
                (Some(left), Some(right)) if left.is_empty() || right.is_empty() => {
                    Some(Conditions::new())
                }
                (Some(left), Some(right)) => {
                    undecided(format!("({} || {})", all(left), all(right)))
                }
            },
            Expr::UnExpr { expr, .. } => match self.holds(expr) {
                None => Some(Conditions::new()),
                Some(inner) if inner.is_empty() => None,
                Some(inner) => undecided(format!("!({})", all(inner))),
            },
            _ => match self.evaluate(expression).truth() {
                Some(holds) => holds.then(Conditions::new),
                None => {
                    undecided(Vec::from_iter(expression.origin.raw.split_whitespace()).join(" "))
                }
            },
        }
    }

    fn evaluate(&self, expression: &SpannedExpr) -> Value {
        self.decide(expression)
            .unwrap_or_else(|| Text::unknown(expression.origin.raw).into())
    }

    fn decide(&self, expression: &SpannedExpr) -> Option<Value> {
        Some(match &expression.inner {
            Expr::Literal(Literal::String(text)) => text.to_string().into(),
            Expr::Literal(Literal::Number(number)) => Value::Number(*number),
            Expr::Literal(Literal::Boolean(truth)) => Value::Bool(*truth),
            Expr::Literal(Literal::Null) => Value::Null,
            Expr::Context(context) => self.look_up(&context.parts)?,
            Expr::Call(call) => {
                let arguments: Vec<_> = call
                    .args
                    .iter()
                    .map(|argument| self.evaluate(argument))
                    .collect();
                apply(&call.func, &arguments)?
            }
            Expr::UnExpr { expr, .. } => Value::Bool(!self.evaluate(expr).truth()?),
            Expr::BinExpr(BinExpr { lhs, op, rhs }) => match (op, self.evaluate(lhs)) {
                (BinOp::And, left) if left.truth()? => self.evaluate(rhs),
                (BinOp::Or, left) if !left.truth()? => self.evaluate(rhs),
                (BinOp::And | BinOp::Or, left) => left,
                (_, left) => Value::Bool(compare(&left, op, &self.evaluate(rhs))?),
            },
            _ => return None,
        })
    }

    fn look_up(&self, parts: &[SpannedExpr]) -> Option<Value> {
        let (first, rest) = parts.split_first()?;
        let start = match &first.inner {
            Expr::Identifier(name) => {
                Cow::Borrowed(&**self.0.get(name.as_str().to_lowercase().as_str())?)
            }
            _ => Cow::Owned(self.decide(first)?),
        };
        let (mut values, mut is_filtered) = (vec![start.as_ref()], false);
        for part in rest {
            let key = match &part.inner {
                Expr::Identifier(name) => name.as_str().into(),
                Expr::Index(index) if index.inner != Expr::Star => self.decide(index)?.text(),
                _ => {
                    let [Value::List(items)] = values[..] else {
                        return None;
                    };
                    (values, is_filtered) = (items.iter().collect(), true);
                    continue;
                }
            };
            values = values
                .iter()
                .map(|value| value.get(key.known()?))
                .collect::<Option<_>>()?;
        }
        match values[..] {
            _ if is_filtered => Some(Value::List(values.into_iter().cloned().collect())),
            [value] if !matches!(value, Value::Open(_)) => Some(value.clone()),
            _ => None,
        }
    }
}

/// The text before the first expression, its source, and the text after it.
fn next_expression(template: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = template.split_once("${{")?;
    let mut quoted = false;
    let end = rest.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'\'';
        !quoted && pair == b"}}"
    })?;
    Some((before, rest[..end].trim(), &rest[end + 2..]))
}

fn compare(left: &Value, operator: &BinOp, right: &Value) -> Option<bool> {
    let Some((left, right)) = left.evaluation().zip(right.evaluation()) else {
        let (Value::Text(left), Value::Text(right)) = (left, right) else {
            return None;
        };
        let are_equal = left
            .map(str::to_lowercase)
            .equals(&right.map(str::to_lowercase))?;
        return matches!(operator, BinOp::Eq | BinOp::Neq)
            .then(|| are_equal == (*operator == BinOp::Eq));
    };
    let (left, right) = (left.sema(), right.sema());
    Some(match operator {
        BinOp::Eq => left == right,
        BinOp::Neq => left != right,
        BinOp::Gt => left > right,
        BinOp::Ge => left >= right,
        BinOp::Lt => left < right,
        BinOp::Le => left <= right,
        BinOp::And | BinOp::Or => return None,
    })
}

fn apply(function: &Function, arguments: &[Value]) -> Option<Value> {
    let folded = |value: &Value| Some(value.text().known()?.to_lowercase());
    Some(match (function, arguments) {
        // The model is of a run in which nothing fails.
        (Function::Success | Function::Always, _) => Value::Bool(true),
        (Function::Failure | Function::Cancelled, _) => Value::Bool(false),
        (Function::Contains, [Value::List(items), item]) => Value::Bool(any(items
            .iter()
            .map(|each| compare(each, &BinOp::Eq, item)))?),
        (Function::Contains, [whole, part]) => Value::Bool(folded(whole)?.contains(&folded(part)?)),
        (Function::EndsWith, [whole, end]) => Value::Bool(folded(whole)?.ends_with(&folded(end)?)),
        (Function::StartsWith, [whole, start]) => {
            let (whole, start) = (whole.text().map(str::to_lowercase), folded(start)?);
            let starts = whole.start().starts_with(&start);
            Value::Bool(
                (starts || whole.known().is_some() || !start.starts_with(whole.start()))
                    .then_some(starts)?,
            )
        }
        (Function::Format, [template, values @ ..]) => {
            format(template.text().known()?, values)?.into()
        }
        (Function::Join, [Value::List(items), separator @ ..]) => {
            let separator = separator.first().map_or(",".into(), Value::text);
            let separator = separator
                .known()
                .filter(|text| items.len() * text.len() <= LONGEST_TEXT)?;
            Text::join(
                &items.iter().map(Value::text).collect::<Vec<_>>(),
                separator,
            )
            .into()
        }
        (Function::FromJSON, [value]) => {
            Value::from_json(serde_json::from_str(value.text().known()?).ok()?)
        }
        // The values stay in the description, so that two cells' differ.
        (Function::ToJSON, [value]) => {
            Text::unknown(&format!("the JSON of {}", value.text())).into()
        }
        (Function::Case, [otherwise]) => otherwise.clone(),
        (Function::Case, [condition, value, ..]) if condition.truth()? => value.clone(),
        (Function::Case, [_, _, rest @ ..]) => apply(function, rest)?,
        _ => return None,
    })
}

fn format(template: &str, values: &[Value]) -> Option<Text> {
    let (mut result, mut rest) = (Text::default(), template);
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, from_brace) = rest.split_at(brace);
        let (value, after) = if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
            (from_brace[..1].into(), &from_brace[2..])
        } else {
            let (index, after) = from_brace[1..].split_once('}')?;
            (values.get(index.parse::<usize>().ok()?)?.text(), after)
        };
        result.push(&value.within(before, ""));
        rest = (result.shown().len() <= LONGEST_TEXT).then_some(after)?;
    }
    Some(result.within("", rest))
}
