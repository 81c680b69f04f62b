//! A matrix's cells, with `exclude` applied first and `include` after, as GitHub does.

use super::value::{Members, Value};

/// GitHub's own limit.
const MAX_CELLS: usize = 256;
const MAX_BEFORE_EXCLUSIONS: usize = 16 * MAX_CELLS;
const COMPUTED: &str = "its cells are computed when the workflow runs";
const TOO_LARGE: &str = "it has more than GitHub's limit of 256 cells";

/// An `Err` says why the cells are not known.
pub fn cells(matrix: &Value) -> Result<Vec<Value>, &'static str> {
    let matrix = match matrix {
        Value::Null => return Ok(vec![Value::Null]),
        Value::Object(matrix) => matrix,
        _ => return Err(COMPUTED),
    };
    let is_axis = |key: &str| matrix.contains_key(key) && key != "include" && key != "exclude";
    let mut cells = Vec::from_iter(matrix.keys().any(|key| is_axis(key)).then(Members::new));
    for (key, values) in matrix.iter().filter(|(key, _)| is_axis(key)) {
        let Value::List(values) = values else {
            return Err(COMPUTED);
        };
        if cells.len() * values.len() > MAX_BEFORE_EXCLUSIONS {
            return Err(TOO_LARGE);
        }
        let with = |cell: &Members, value: &Value| {
            cell.clone()
                .into_iter()
                .chain([(key.clone(), value.clone())])
                .collect()
        };
        cells = cells
            .iter()
            .flat_map(|cell| values.iter().map(move |value| with(cell, value)))
            .collect();
    }
    for exclusion in entries(matrix, "exclude")? {
        Value::Object(exclusion.clone())
            .text()
            .known()
            .ok_or(COMPUTED)?;
        cells.retain(|cell| !has_all(cell, exclusion));
    }
    let original = cells.len();
    for inclusion in entries(matrix, "include")? {
        let fits = |cell: &&mut Members| {
            inclusion
                .iter()
                .all(|(key, value)| !is_axis(key) || matches(&cell[key], value))
        };
        let extend = |cell: &mut Members| {
            cell.extend(
                inclusion
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| !is_axis(key)),
            )
        };
        if cells[..original]
            .iter_mut()
            .filter(fits)
            .map(extend)
            .count()
            == 0
        {
            cells.push(inclusion.clone());
        }
    }
    let cells: Vec<_> = cells.into_iter().map(Value::Object).collect();
    (cells.len() <= MAX_CELLS).then_some(cells).ok_or(TOO_LARGE)
}

fn entries<'a>(matrix: &'a Members, key: &str) -> Result<Vec<&'a Members>, &'static str> {
    let members = |entry: &'a Value| {
        if let Value::Object(members) = entry {
            Ok(members)
        } else {
            Err(COMPUTED)
        }
    };
    match matrix.get(key) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::List(entries)) => entries.iter().map(members).collect(),
        Some(_) => Err(COMPUTED),
    }
}

fn has_all(cell: &Members, pattern: &Members) -> bool {
    pattern
        .iter()
        .all(|(key, part)| cell.get(key).is_some_and(|value| matches(value, part)))
}

/// A pattern may name only some members of an object.
fn matches(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(value), Value::Object(pattern)) => has_all(value, pattern),
        _ => value
            .text()
            .shown()
            .eq_ignore_ascii_case(pattern.text().shown()),
    }
}
