//! What is left of a kernel's name once the habits of its demangler are taken away.
//!
//! GNU's, LLVM's, NVIDIA's and kernfit's own demangler differ on literals (`2ul`, `(unsigned
//! long)2`), lambdas, anonymous namespaces, the place of `const`, and the signatures of the
//! functions that enclose a lambda. All of that is dropped or put into one form. Dropping too much
//! only makes more kernels match, which is the safe side.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Brackets nested deeper than this give no fingerprint.
const DEEPEST: usize = 1024;

/// A demangled name, without the scopes and tags that only some demanglers write.
pub(super) struct Spelling(String);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item<'a> {
    Word(&'a str),
    Number(&'a str),
    Lambda(u64),
    Scope,
    Sign(u8),
    Angles(u64),
    Parentheses(u64),
}

/// The inside of a pair of brackets, as far as it has been read.
#[derive(Default)]
struct Group<'a> {
    opener: u8,
    /// The arguments before the last comma.
    earlier: DefaultHasher,
    items: Vec<Item<'a>>,
    last_number: Option<&'a str>,
}

impl Spelling {
    pub fn new(demangled: &str) -> Self {
        let mut name = demangled.to_owned();
        // Nsight Compute shortens names, and may cut that of the anonymous namespace in two.
        for noise in [
            "(anonymous namespace)::",
            "<unnamed>::",
            "unnamed>::",
            "[abi:cxx11]",
        ] {
            name = name.replace(noise, "");
        }
        Self(name)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// A hash of the template arguments, or of the parameters where there are none. A template's
    /// parameters are left out because NVIDIA's demangler writes them as `T1`, `T2`.
    pub fn fingerprint(&self) -> Option<u64> {
        match top_level(&self.0)?[..] {
            [.., Item::Angles(hash), Item::Parentheses(_)]
            | [.., Item::Angles(hash) | Item::Parentheses(hash)] => Some(hash),
            _ => None,
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn top_level(name: &str) -> Option<Vec<Item<'_>>> {
    let (mut outer, mut group) = (Vec::new(), Group::default());
    let (bytes, mut at) = (name.as_bytes(), 0);
    while let Some(&byte) = bytes.get(at) {
        let (before, after) = (bytes[..at].last().copied(), bytes.get(at + 1));
        if is_word(byte) {
            let end = (at..bytes.len()).find(|at| !is_word(bytes[*at]));
            let end = end.unwrap_or(bytes.len());
            group.word(&name[at..end], before == Some(b'\''));
            at = end;
            continue;
        }
        // An expression's operators stand between its operands' parentheses: (A)>=(B).
        let is_operator = before == Some(b')') && matches!(after, Some(b'(' | b'='));
        let opens_arguments = match group.items[..] {
            [.., Item::Word("operator"), _] => true,
            [.., Item::Word(word)] => word != "operator",
            _ => false,
        };
        match (byte, group.opener) {
            (b'<', _) if !opens_arguments => {}
            (b'<' | b'(' | b'{' | b'[', _) if outer.len() < DEEPEST => {
                outer.push(std::mem::take(&mut group));
                group.opener = byte;
            }
            (b'<' | b'(' | b'{' | b'[', _) => return None,
            (b'>', b'<') if is_operator && outer.len() > 1 => {}
            (b'>', b'<') | (b')', b'(') | (b'}', b'{') | (b']', b'[') => {
                let inner = std::mem::replace(&mut group, outer.pop()?);
                group.close(inner);
            }
            (b')' | b'}' | b']', _) => return None,
            (b',', _) => group.end_argument(),
            (b':', _) if matches!(group.items.last(), None | Some(Item::Scope)) => {}
            (b':', _) => group.items.push(Item::Scope),
            (b'*' | b'-', _) => group.items.push(Item::Sign(byte)),
            _ => {}
        }
        at += 1;
    }
    outer.is_empty().then_some(group.items)
}

impl<'a> Group<'a> {
    fn word(&mut self, word: &'a str, is_quoted: bool) {
        let item = match word {
            "const" | "volatile" | "restrict" | "__restrict" | "__restrict__" => return,
            // The namespace for what is private to a file has a hash that differs between builds.
            _ if word.starts_with("_INTERNAL_") => Item::Word("_INTERNAL_"),
            "true" => Item::Number("1"),
            "false" => Item::Number("0"),
            _ if word.starts_with(|sign: char| sign.is_ascii_digit()) => {
                Item::Number(word.trim_end_matches(['u', 'l', 'U', 'L']))
            }
            // LLVM counts 'lambda', 'lambda0', 'lambda1' where the others count 1, 2, 3.
            _ => match word.strip_prefix("lambda").filter(|_| is_quoted) {
                Some(count) => {
                    Item::Lambda(count.parse().map_or(1, |count: u32| u64::from(count) + 2))
                }
                None => Item::Word(word),
            },
        };
        if let Item::Number(number) = item {
            self.last_number = Some(number);
        }
        self.items.push(item);
    }

    fn close(&mut self, mut inner: Self) {
        let is_lambda = inner.items.first() == Some(&Item::Word("lambda"));
        if inner.items.first() == Some(&Item::Word("instance")) {
            self.last_number = inner.last_number;
        }
        inner.end_argument();
        let hash = inner.earlier.finish();
        self.items.push(match inner.opener {
            b'{' | b'[' if is_lambda => {
                let number = inner.last_number.and_then(|number| number.parse().ok());
                Item::Lambda(number.unwrap_or(1))
            }
            b'(' if matches!(self.items.last(), Some(Item::Lambda(_))) => return,
            b'<' => Item::Angles(hash),
            _ => Item::Parentheses(hash),
        });
    }

    fn end_argument(&mut self) {
        let items = std::mem::take(&mut self.items);
        let mut kept = &items[name_start(&items)..];
        if let [Item::Parentheses(_), Item::Number(_)]
        | [Item::Parentheses(_), Item::Sign(b'-'), Item::Number(_)] = kept
        {
            kept = &kept[1..];
        }
        for (position, item) in kept.iter().enumerate() {
            if !encloses(&kept[position..]) {
                item.hash(&mut self.earlier);
            }
        }
        if !kept.is_empty() {
            b','.hash(&mut self.earlier);
        }
    }
}

/// Whether `items` start with the parameters of a function that encloses a lambda or a local type.
fn encloses(items: &[Item<'_>]) -> bool {
    matches!(items, [Item::Parentheses(_), Item::Scope, ..])
}

/// Where the argument starts, after the return type that some demanglers give its enclosing function.
fn name_start(items: &[Item<'_>]) -> usize {
    let parameters = (0..items.len()).find(|position| encloses(&items[*position..]));
    let starts_name =
        |at: &usize| matches!(items[*at], Item::Word(_)) && items[at - 1] != Item::Scope;
    (1..parameters.unwrap_or(0)).rfind(starts_name).unwrap_or(0)
}
