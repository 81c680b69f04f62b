//! Answers about names, kept because the judge asks about the same few hundred for every GPU and every image.

use std::{cell::RefCell, collections::HashMap, thread::LocalKey};

/// What one thread has worked out so far.
pub type Memo<T> = RefCell<HashMap<String, T>>;

/// What `work` makes of `name`.
pub fn remembered<T: Clone>(
    memo: &'static LocalKey<Memo<T>>,
    name: &str,
    work: fn(&str) -> T,
) -> T {
    memo.with_borrow_mut(|known| match known.get(name) {
        Some(answer) => answer.clone(),
        None => known.entry(name.to_owned()).or_insert(work(name)).clone(),
    })
}
