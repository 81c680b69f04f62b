//! What a report shows, apart from how.

use serde::Serialize;

use crate::{Finding, Tone};

/// A report as people read it.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The title of its page.
    pub title: String,
    /// What it shows, from the top.
    pub blocks: Vec<Block>,
    /// Whether a terminal shows the blocks with no empty line between them.
    pub is_tight: bool,
}

/// One piece of a document.
#[derive(Clone, Debug)]
pub enum Block {
    /// The answer, in a word and a sentence.
    Headline {
        /// Whether the answer is good or bad.
        tone: Tone,
        /// The word.
        label: String,
        /// The sentence.
        text: String,
    },
    /// The title of the blocks that follow.
    Heading(String),
    /// Running text.
    Paragraph(String),
    /// Short facts under their names. A line with an empty name continues the one before.
    Facts(Vec<(String, String)>),
    /// Rows under headings.
    Table(Table),
    /// A finding with its evidence and its fix.
    Finding(Box<Finding>),
    /// Lines that keep their layout, such as a command or an excerpt.
    Code(String),
    /// A command to paste, which is never wrapped or indented.
    Command(String),
    /// Blocks for which a page has room, and a terminal has none.
    Aside(Vec<Block>),
    /// A question with a list to choose from, and an answer for each choice. Shown in HTML only.
    Picker(String, Vec<Choice>),
    /// Shown in HTML only.
    Treemap(TreeNode),
    /// Shown in HTML only, with its heading.
    Timeline(String, Vec<Span>),
}

/// Some entries of a picker's list that have one answer.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The heading of the entries.
    pub group: String,
    /// The entries.
    pub names: Vec<String>,
    /// Short facts under their names.
    pub answer: Vec<(String, String)>,
}

impl Block {
    /// The block that shows `finding`.
    pub fn finding(finding: Finding) -> Self {
        Self::Finding(Box::new(finding))
    }
}

impl Document {
    /// One with no block yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    /// Adds a block at the end.
    pub fn push(&mut self, block: Block) {
        self.blocks.push(block);
    }

    /// Adds a [`Block::Headline`].
    pub fn headline(&mut self, tone: Tone, label: impl Into<String>, text: impl Into<String>) {
        self.push(Block::Headline {
            tone,
            label: label.into(),
            text: text.into(),
        });
    }

    /// Adds a [`Block::Heading`].
    pub fn heading(&mut self, text: impl Into<String>) {
        self.push(Block::Heading(text.into()));
    }

    /// Adds a [`Block::Paragraph`].
    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.push(Block::Paragraph(text.into()));
    }

    /// Leaves out a table without rows.
    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.push(Block::Table(table));
        }
    }

    /// Adds a block for each finding.
    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) {
        self.blocks
            .extend(findings.into_iter().cloned().map(Block::finding));
    }
}

/// The side on which a column's cells line up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// For words.
    Left,
    /// For numbers.
    Right,
}

/// What a table does where it is too wide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// The middle is cut out of the longest cells, which suits paths.
    #[default]
    Shortened,
    /// Cells go on in the next line, so that no word is lost.
    Wrapped,
    /// Many narrow columns, whose headings are wrapped.
    Matrix,
}

/// Rows of cells under headings.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What it does where it is too wide.
    pub layout: Layout,
    /// Each column's heading and alignment.
    pub columns: Vec<(String, Align)>,
    /// Each has a cell for every column.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A heading that starts with `>` makes its column right-aligned.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let column = |heading: S| match heading.as_ref().strip_prefix('>') {
            Some(heading) => (heading.to_owned(), Align::Right),
            None => (heading.as_ref().to_owned(), Align::Left),
        };
        Self {
            columns: headings.into_iter().map(column).collect(),
            ..Self::default()
        }
    }

    /// With another way to fit a narrow place.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Adds a row, and fills it up with empty cells.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.resize(self.columns.len(), Cell::default());
        self.rows.push(cells);
    }
}

/// One cell of a table.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// What it says.
    pub text: String,
    /// Its colour.
    pub tone: Tone,
    /// A bar of this length, from 0 to 1, stands before the text.
    pub bar: Option<f64>,
    /// What the cell opens to in HTML.
    pub opens_to: Vec<Block>,
}

impl Cell {
    /// One in the plain colour.
    pub fn new(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            ..Self::default()
        }
    }

    /// One in a colour that means something.
    pub fn toned(text: impl ToString, tone: Tone) -> Self {
        Self {
            tone,
            ..Self::new(text)
        }
    }

    /// A bar and a percentage.
    pub fn share(part: f64, whole: f64) -> Self {
        let share = if whole > 0.0 {
            (part / whole).clamp(0.0, 1.0)
        } else {
            0.0
        };
        Self {
            bar: Some(share),
            ..Self::new(format!("{:5.1}%", 100.0 * share))
        }
    }

    /// The text, after a bar drawn in block characters.
    pub(crate) fn drawn(&self) -> String {
        const WIDTH: usize = 16;
        const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
        let Some(share) = self.bar else {
            return self.text.clone();
        };
        let eighths = (share * (8 * WIDTH) as f64).round() as usize;
        format!(
            "{:WIDTH$} {}",
            "█".repeat(eighths / 8) + EIGHTHS[eighths % 8],
            self.text
        )
    }
}

/// A box of a treemap. Its bytes include its children's.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TreeNode {
    /// What it is labelled with.
    #[serde(rename = "n")]
    pub name: String,
    /// What its area stands for.
    #[serde(rename = "b")]
    pub bytes: u64,
    /// The boxes within it, the largest first.
    #[serde(rename = "c", skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<TreeNode>,
}

impl TreeNode {
    /// A box with nothing in it.
    pub fn leaf(name: impl Into<String>, bytes: u64) -> Self {
        Self {
            name: name.into(),
            bytes,
            children: Vec::new(),
        }
    }

    /// A box that is as large as its children together.
    pub fn parent(name: impl Into<String>, mut children: Vec<Self>) -> Self {
        children.retain(|child| child.bytes > 0);
        children.sort_by_key(|child| std::cmp::Reverse(child.bytes));
        Self {
            name: name.into(),
            bytes: children.iter().map(|child| child.bytes).sum(),
            children,
        }
    }
}

/// A bar of a timeline, in seconds from its start. Spans of one group share a colour.
#[derive(Clone, Debug)]
pub struct Span {
    /// Its row, counted from the top.
    pub lane: usize,
    /// When it begins.
    pub start: f64,
    /// How long it lasts.
    pub seconds: f64,
    /// What pointing at it shows.
    pub label: String,
    /// Its entry in the legend.
    pub group: String,
}
