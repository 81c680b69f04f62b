//! The terminal renderer. It always writes colours; the output stream strips them where unwanted.

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSeparator, WordSplitter, core::display_width};

use crate::{
    Align, Block, Cell, Document, Finding, Layout, Table, Tone,
    words::{printable, shorten},
};

const GAP: &str = "  ";
/// A column is never cut below this to make a table fit.
const NARROWEST: usize = 28;
/// Nor is one wrapped below this.
const NARROWEST_WRAPPED: usize = 14;
/// The width of a report that goes to no terminal.
pub const USUAL_WIDTH: usize = 100;

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Caution => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Muted => Style::new().dimmed(),
    }
}

fn paint(text: &str, style: Style) -> String {
    format!("{style}{text}{style:#}")
}

/// Breaks at spaces only, so that paths and flags can be copied whole.
fn wrap(lead: &str, text: &str, indent: usize, width: usize) -> String {
    let indent = " ".repeat(indent);
    let options = Options::new(width)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options) + "\n"
}

/// The document for a terminal of `width` columns.
pub fn render(document: &Document, width: usize) -> String {
    let mut out = String::new();
    let mut after_heading = true;
    for block in &document.blocks {
        let text = match block {
            Block::Headline { tone, label, text } => {
                let lead = paint(&format!("{}:", printable(label)), style(*tone).bold()) + " ";
                wrap(&lead, text, 2, width)
            }
            Block::Heading(text) => paint(&printable(text), Style::new().bold()) + "\n",
            Block::Paragraph(text) => wrap("", text, 0, width),
            Block::Facts(facts) => self::facts(facts, width),
            Block::Table(table) => self::table(table, width),
            Block::Finding(finding) => self::finding(finding, width),
            Block::Code(code) => code
                .lines()
                .map(|line| format!("    {}\n", printable(line)))
                .collect(),
            Block::Command(lines) => lines
                .lines()
                .map(|line| paint(&printable(line), Style::new().bold()) + "\n")
                .collect(),
            Block::Aside(_) | Block::Picker(..) | Block::Treemap(_) | Block::Timeline(..) => {
                continue;
            }
        };
        if !after_heading && !document.is_tight {
            out.push('\n');
        }
        after_heading = matches!(block, Block::Heading(_));
        out.push_str(&text);
    }
    out
}

fn facts(facts: &[(String, String)], width: usize) -> String {
    let widest = facts
        .iter()
        .map(|(name, _)| display_width(&printable(name)))
        .max()
        .unwrap_or(0);
    let line = |(name, text): &(String, String)| {
        let lead = format!(
            "{GAP}{}{GAP}",
            paint(&format!("{:widest$}", printable(name)), style(Tone::Muted))
        );
        wrap(&lead, text, widest + 2 * GAP.len(), width)
    };
    facts.iter().map(line).collect()
}

fn finding(finding: &Finding, width: usize) -> String {
    let label = format!("{}[{}]:", finding.severity, finding.rule);
    let mut out = wrap(
        &(paint(&label, style(finding.severity.tone()).bold()) + " "),
        &finding.message,
        2,
        width,
    );
    out.extend(
        finding
            .details
            .iter()
            .map(|line| wrap("  - ", line, 4, width)),
    );
    let lead = |name: &str| format!("  {} ", paint(name, Style::new().bold()));
    if let Some(reason) = &finding.allowed {
        return out + &wrap(&lead("allowed:"), reason, "  allowed: ".len(), width);
    }
    out += &wrap(&lead("fix:"), finding.advice(), "  fix: ".len(), width);
    let lines = finding.command.iter().flat_map(|command| command.lines());
    out.extend(lines.map(|line| lead("run:") + &printable(line) + "\n"));
    out
}

/// The width of each column of `table`, whose `rows` of text begin with the headings.
fn column_widths(table: &Table, rows: &[Vec<(String, Tone)>], width: usize) -> Vec<usize> {
    let longest_word = |text: &str| text.split(' ').map(display_width).max().unwrap_or(0);
    let widest = |column: usize| {
        let needs = |(position, row): (usize, &Vec<(String, Tone)>)| match (position, table.layout)
        {
            (0, Layout::Matrix) => longest_word(&row[column].0),
            _ => display_width(&row[column].0),
        };
        rows.iter().enumerate().map(needs).max().unwrap_or(0)
    };
    let mut widths: Vec<_> = (0..table.columns.len()).map(widest).collect();
    let excess = (widths.iter().sum::<usize>() + GAP.len() * widths.len()).saturating_sub(width);
    if table.layout == Layout::Shortened {
        if let Some(widest) = widths.iter_mut().max() {
            *widest = widest.saturating_sub(excess).max(NARROWEST).min(*widest);
        }
        return widths;
    }
    let least = |column: usize| {
        rows.iter()
            .map(|row| longest_word(&row[column].0))
            .fold(NARROWEST_WRAPPED, usize::max)
    };
    let least: Vec<_> = (0..widths.len()).map(least).collect();
    for _ in 0..excess {
        let shrinkable = widths
            .iter_mut()
            .zip(&least)
            .filter(|(width, least)| **width > **least);
        match shrinkable.map(|(width, _)| width).max() {
            Some(widest) => *widest -= 1,
            None => break,
        }
    }
    widths
}

fn table(table: &Table, width: usize) -> String {
    let heading: Vec<_> = table
        .columns
        .iter()
        .map(|(name, _)| Cell::toned(name, Tone::Muted))
        .collect();
    let drawn = |row: &Vec<Cell>| {
        Vec::from_iter(row.iter().map(|cell| (printable(&cell.drawn()), cell.tone)))
    };
    let rows: Vec<_> = [&heading]
        .into_iter()
        .chain(&table.rows)
        .map(drawn)
        .collect();
    let widths = column_widths(table, &rows, width);
    let lines_of = |((text, _), width): (&(String, Tone), &usize)| match table.layout {
        Layout::Shortened => vec![shorten(text, *width)],
        _ => wrap("", text, 0, *width)
            .lines()
            .map(str::to_owned)
            .collect(),
    };
    let mut out = String::new();
    for row in &rows {
        let cells: Vec<_> = row.iter().zip(&widths).map(lines_of).collect();
        for nth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = String::new();
            for (column, lines) in cells.iter().enumerate() {
                let text = lines.get(nth).map_or("", String::as_str);
                let padding = " ".repeat(widths[column].saturating_sub(display_width(text)));
                let text = if text.is_empty() {
                    String::new()
                } else {
                    paint(text, style(row[column].1))
                };
                line += &match table.columns[column].1 {
                    Align::Right => format!("{GAP}{padding}{text}"),
                    Align::Left => format!("{GAP}{text}{padding}"),
                };
            }
            out += line.trim_end();
            out.push('\n');
        }
    }
    out
}
