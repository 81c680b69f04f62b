//! `${{ }}` expressions, evaluated as far as the files decide them.

use std::{cmp::Ordering, collections::BTreeMap, rc::Rc};

use github_actions_expressions::{
    Expr, SpannedExpr,
    call::Function,
    literal::Literal,
    op::{BinExpr, BinOp},
};

use super::{
    job::Conditions,
    value::{Members, Value},
};
use crate::{
    text::{Text, any},
    trace::Variables,
    yaml::{self, Content, Node},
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
    pub fn set_member(&mut self, context: &'static str, name: &str, value: impl Into<Value>) {
        let empty = || Value::UNKNOWN_OBJECT.into();
        if let Value::Open(members) = Rc::make_mut(self.0.entry(context).or_insert_with(empty)) {
            members.insert(name.to_owned(), value.into());
        }
    }

    /// A node with its expressions filled in, typed by YAML 1.2's core schema: a bare `8.0` is the number 8.
    pub fn value(&self, node: &Node) -> Value {
        match &node.content {
            Content::Absent => Value::Null,
            Content::Sequence(all) => Value::List(all.iter().map(|own| self.value(own)).collect()),
            Content::Mapping(_) => Value::Object(self.members(node, |own| own)),
            Content::Quoted(text) => self.template(text),
            Content::Plain(text) => match (&**text, text.parse::<f64>()) {
                ("" | "~" | "null" | "Null" | "NULL", _) => Value::Null,
                ("true" | "True" | "TRUE", _) => Value::Bool(true),
                ("false" | "False" | "FALSE", _) => Value::Bool(false),
                (_, Ok(number)) if number.is_finite() => Value::Number(number),
                _ => self.template(text),
            },
        }
    }

    /// A mapping's entries, each with the value of the `part` of it.
    pub fn members(&self, mapping: &Node, part: fn(&Node) -> &Node) -> Members {
        let member = |[key, node]: &[Node; 2]| (key.text().to_owned(), self.value(part(node)));
        mapping.entries().map(member).collect()
    }

    /// The outputs that an action or a reusable workflow declares.
    pub fn outputs(&self, declarer: &Node) -> Members {
        self.members(declarer.get("outputs"), |output| output.get("value"))
    }

    /// The inputs that a step or a job gives to what it `uses`.
    pub fn inputs(&self, user: &Node) -> Variables {
        let input = |[name, value]: &[Node; 2]| (name.text().to_lowercase(), self.text(value));
        user.get("with").entries().map(input).collect()
    }

    /// Whether a step or a job may have `continue-on-error`.
    pub fn may_fail(&self, holder: &Node) -> bool {
        self.value(holder.get("continue-on-error")).truth() != Some(false)
    }

    /// A node's value as text.
    pub fn text(&self, node: &Node) -> Text {
        self.value(node).text()
    }

    /// A lone expression keeps its type; anything else is text.
    pub fn template(&self, template: &str) -> Value {
        let (mut result, mut rest) = (Text::default(), template);
        while let Some([before, source, after]) = next_expression(rest) {
            let parsed = Expr::parse(source).map(|parsed| self.evaluate(&parsed));
            let value = parsed.unwrap_or_else(|_| Text::unknown(source).into());
            if rest.len() == template.len() && before.is_empty() && after.trim().is_empty() {
                return value;
            }
            result.push(&value.text().after(before));
            if result.shown().len() > LONGEST_TEXT {
                return Text::unknown("more than the limit of 1 MiB of text").into();
            }
            rest = after;
        }
        result.and(rest).into()
    }

    /// An `if:`. `None` where it is false.
    pub fn condition(&self, node: &Node) -> Option<Conditions> {
        let written = node.text().trim();
        let source = match next_expression(written) {
            Some(["", source, ""]) => source,
            None if !written.is_empty() => written,
            // Text around an expression makes a string, which is true.
            _ => return Some(Conditions::new()),
        };
        Expr::parse(source).map_or(Some([source.into()].into()), |parsed| self.holds(&parsed))
    }

    fn holds(&self, expression: &SpannedExpr) -> Option<Conditions> {
        let all = |conditions: Conditions| Vec::from_iter(conditions).join(" && ");
        let undecided = match &expression.inner {
            Expr::BinExpr(BinExpr { lhs, op, rhs }) if matches!(op, BinOp::And | BinOp::Or) => {
                match [self.holds(lhs), self.holds(rhs)] {
                    [left, right] if *op == BinOp::And => return Some(&left? | &right?),
                    [None, other] | [other, None] => return other,
                    [Some(sure), _] | [_, Some(sure)] if sure.is_empty() => return Some(sure),
                    [Some(left), Some(right)] => format!("({} || {})", all(left), all(right)),
                }
            }
            Expr::UnExpr { expr, .. } => match self.holds(expr) {
                Some(inner) if !inner.is_empty() => format!("!({})", all(inner)),
                decided => return decided.is_none().then(Conditions::new),
            },
            _ => match self.evaluate(expression).truth() {
                Some(holds) => return holds.then(Conditions::new),
                None => Vec::from_iter(expression.origin.raw.split_whitespace()).join(" "),
            },
        };
        Some([undecided].into())
    }

    fn evaluate(&self, expression: &SpannedExpr) -> Value {
        let unknown = || Text::unknown(expression.origin.raw).into();
        self.decide(expression).unwrap_or_else(unknown)
    }

    fn decide(&self, expression: &SpannedExpr) -> Option<Value> {
        Some(match &expression.inner {
            Expr::Literal(Literal::String(text)) => text.to_string().into(),
            Expr::Literal(Literal::Number(number)) => Value::Number(*number),
            Expr::Literal(Literal::Boolean(truth)) => Value::Bool(*truth),
            Expr::Literal(Literal::Null) => Value::Null,
            Expr::Context(context) => self.look_up(&context.parts)?,
            Expr::Call(call) => {
                let arguments = call.args.iter().map(|argument| self.evaluate(argument));
                apply(&call.func, &Vec::from_iter(arguments))?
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
        let start = match &parts.first()?.inner {
            Expr::Identifier(name) => self.0.get(&*name.as_str().to_lowercase())?.clone(),
            _ => self.decide(&parts[0])?.into(),
        };
        let mut value = &*start;
        for part in &parts[1..] {
            value = match &part.inner {
                Expr::Identifier(name) => value.get(name.as_str())?,
                Expr::Index(index) => value.get(self.decide(index)?.text().known()?)?,
                _ => return None,
            };
        }
        (!matches!(value, Value::Open(_))).then(|| value.clone())
    }
}

/// The text before the first expression, its source, and the text after it.
fn next_expression(template: &str) -> Option<[&str; 3]> {
    let (before, rest) = template.split_once("${{")?;
    let mut quoted = false;
    let end = rest.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'\'';
        !quoted && pair == b"}}"
    })?;
    Some([before, rest[..end].trim(), &rest[end + 2..]])
}

fn folded(value: &Value) -> Text {
    value.text().map(str::to_lowercase)
}

fn compare(left: &Value, operator: &BinOp, right: &Value) -> Option<bool> {
    let order = match (left.evaluation(), right.evaluation(), [left, right]) {
        (Some(left), Some(right), _) => left.sema().partial_cmp(&right.sema()),
        // Text with holes can only be known to differ.
        (.., [Value::Text(_), Value::Text(_)]) if matches!(operator, BinOp::Eq | BinOp::Neq) => {
            folded(left).equals(&folded(right)).map(|_| None)?
        }
        _ => return None,
    };
    Some(match order {
        Some(Ordering::Less) => matches!(operator, BinOp::Lt | BinOp::Le | BinOp::Neq),
        Some(Ordering::Equal) => matches!(operator, BinOp::Eq | BinOp::Le | BinOp::Ge),
        Some(Ordering::Greater) => matches!(operator, BinOp::Gt | BinOp::Ge | BinOp::Neq),
        None => *operator == BinOp::Neq,
    })
}

fn apply(function: &Function, arguments: &[Value]) -> Option<Value> {
    let texts: Vec<_> = arguments.iter().map(folded).collect();
    let known = |index: usize| texts.get(index)?.known();
    Some(Value::Bool(match (function, arguments) {
        // The model is of a run in which nothing fails.
        (Function::Success | Function::Always, _) => true,
        (Function::Failure | Function::Cancelled, _) => false,
        (Function::Contains, [Value::List(items), item]) => {
            any(items.iter().map(|each| compare(each, &BinOp::Eq, item)))?
        }
        (Function::Contains, _) => known(0)?.contains(known(1)?),
        (Function::EndsWith, _) => known(0)?.ends_with(known(1)?),
        (Function::StartsWith, _) if texts.first()?.start().starts_with(known(1)?) => true,
        (Function::StartsWith, _) if !known(1)?.starts_with(texts[0].start()) => false,
        (Function::StartsWith, _) => known(0).map(|_| false)?,
        (Function::Format, [template, values @ ..]) => {
            return format(template.text().known()?, values);
        }
        // JSON is YAML.
        (Function::FromJSON, [json]) => {
            return Some(Scope::default().value(&yaml::parse(json.text().known()?, "").ok()?));
        }
        _ => return None,
    }))
}

/// `None` for a template with doubled braces.
fn format(template: &str, values: &[Value]) -> Option<Value> {
    let mut parts = template.split('{');
    let mut result = Text::from(parts.next()?);
    for part in parts {
        let (index, after) = part.split_once('}')?;
        result.push(&values.get(index.parse::<usize>().ok()?)?.text().and(after));
        (result.shown().len() <= LONGEST_TEXT).then_some(())?;
    }
    (!template.contains("}}")).then(|| result.into())
}
