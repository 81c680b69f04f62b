//! A matrix's cells, with `exclude` applied first and `include` after, as GitHub does.

use super::value::{Members, Value};

/// GitHub's own limit.
const MAX_CELLS: usize = 256;
const MAX_BEFORE_EXCLUSIONS: usize = 16 * MAX_CELLS;
const COMPUTED: &str = "whose cells are computed when the workflow runs";
const TOO_LARGE: &str = "which has more than GitHub's limit of 256 cells";

/// An `Err` says why the cells are not known.
pub fn cells(matrix: Value) -> Result<Vec<Value>, &'static str> {
    let mut axes = match matrix {
        Value::Null => return Ok(vec![Value::Null]),
        Value::Object(axes) => axes,
        _ => return Err(COMPUTED),
    };
    let [exclusions, inclusions] = ["exclude", "include"].map(|key| entries(axes.remove(key)));
    let mut cells = Vec::from_iter((!axes.is_empty()).then(Members::new));
    for (key, values) in &axes {
        let Value::List(values) = values else {
            return Err(COMPUTED);
        };
        if cells.len() * values.len() > MAX_BEFORE_EXCLUSIONS {
            return Err(TOO_LARGE);
        }
        for mut cell in std::mem::take(&mut cells) {
            for value in values {
                cell.insert(key.clone(), value.clone());
                cells.push(cell.clone());
            }
        }
    }
    for exclusion in exclusions.ok_or(COMPUTED)? {
        cells.retain(|cell| !has_all(cell, &exclusion));
        Value::Object(exclusion).text().known().ok_or(COMPUTED)?;
    }
    let original = cells.len();
    for inclusion in inclusions.ok_or(COMPUTED)? {
        let is_axis = |(key, _): &(String, Value)| axes.contains_key(key);
        let (wanted, added): (Members, Members) = inclusion.clone().into_iter().partition(is_axis);
        let originals = cells[..original].iter_mut();
        let mut is_taken = false;
        for cell in originals.filter(|cell| has_all(cell, &wanted)) {
            cell.extend(added.clone());
            is_taken = true;
        }
        if !is_taken {
            cells.push(inclusion);
        }
    }
    let cells: Vec<_> = cells.into_iter().map(Value::Object).collect();
    (cells.len() <= MAX_CELLS).then_some(cells).ok_or(TOO_LARGE)
}

/// `None` unless it is a list of objects, or nothing.
fn entries(list: Option<Value>) -> Option<Vec<Members>> {
    let members = |entry| match entry {
        Value::Object(members) => Some(members),
        _ => None,
    };
    match list.unwrap_or_default() {
        Value::List(entries) => entries.into_iter().map(members).collect(),
        other => (other == Value::Null).then(Vec::new),
    }
}

/// A pattern may name only some members of an object.
fn has_all(cell: &Members, pattern: &Members) -> bool {
    let folded = |value: &Value| value.text().map(str::to_lowercase);
    let has = |(key, part): (&String, &Value)| match (cell.get(key), part) {
        (Some(Value::Object(value)), Value::Object(part)) => has_all(value, part),
        (value, _) => value.map(folded) == Some(folded(part)),
    };
    pattern.iter().all(has)
}
