//! The Markdown renderer, for pull-request comments and job summaries.

use crate::{Align, Block, Document, Finding, Severity, Table, Tone, words::printable};

/// GitHub refuses comments of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
/// Longer tables are folded away.
const OPEN_ROWS: usize = 25;

fn escape(text: &str) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    let in_word = |index: Option<usize>| {
        index
            .and_then(|index| characters.get(index))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut out = String::new();
    for (index, character) in characters.iter().enumerate() {
        match character {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // A word joiner keeps a name from becoming a mention.
            '@' => out.push_str("@&#8288;"),
            '_' if in_word(index.checked_sub(1)) && in_word(Some(index + 1)) => out.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => {
                out.extend(['\\', *character])
            }
            _ => out.push(*character),
        }
    }
    out
}

fn mark(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✅ ",
        Tone::Caution => "⚠️ ",
        Tone::Bad => "❌ ",
        Tone::Plain | Tone::Muted => "",
    }
}

/// The document in GitHub's Markdown, cut to fit a comment.
pub fn render(document: &Document) -> String {
    let mut out = String::new();
    let with_asides = document.blocks.iter().flat_map(|block| match block {
        Block::Aside(blocks) => &blocks[..],
        _ => std::slice::from_ref(block),
    });
    for block in with_asides {
        let room = MOST_BYTES.saturating_sub(out.len());
        let text = match block {
            Block::Headline { tone, label, text } => {
                format!("### {}{}: {}\n", mark(*tone), escape(label), escape(text))
            }
            Block::Heading(text) => format!("#### {}\n", escape(text)),
            Block::Paragraph(text) => escape(text) + "\n",
            Block::Facts(facts) => facts.iter().map(fact).collect(),
            Block::Table(table) => self::table(table, room / 2),
            Block::Finding(finding) => self::finding(finding),
            Block::Code(code) | Block::Command(code) => code_block(code),
            Block::Aside(_) | Block::Picker(..) | Block::Treemap(_) | Block::Timeline(..) => {
                continue;
            }
        };
        if text.len() > room {
            out.push_str("*Cut to fit a comment. The JSON and HTML reports have the rest.*\n\n");
            break;
        }
        out += &text;
        out.push('\n');
    }
    out.pop();
    out
}

fn fact((name, text): &(String, String)) -> String {
    if name.is_empty() {
        format!("  - {}\n", escape(text))
    } else {
        format!("- **{}:** {}\n", escape(name), escape(text))
    }
}

/// The fence is longer than any run of backticks inside it.
fn code_block(code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let lines: String = code.lines().map(|line| printable(line) + "\n").collect();
    format!("{fence}\n{lines}{fence}\n")
}

fn finding(finding: &Finding) -> String {
    let mark = if finding.severity == Severity::Note {
        ""
    } else {
        mark(finding.severity.tone())
    };
    let mut out = format!(
        "{mark}**{}** `{}`: {}\n",
        finding.severity,
        finding.rule,
        escape(&finding.message)
    );
    out.extend(
        finding
            .details
            .iter()
            .map(|line| format!("- {}\n", escape(line))),
    );
    out + &match &finding.allowed {
        Some(reason) => format!("- **Allowed:** {}\n", escape(reason)),
        None => {
            let command = finding
                .command
                .iter()
                .map(|command| format!("\n{}", code_block(command)));
            format!(
                "- **Fix:** {}\n{}",
                escape(finding.advice()),
                command.collect::<String>()
            )
        }
    }
}

fn table(table: &Table, room: usize) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut out = line(table.columns.iter().map(|(name, _)| escape(name)).collect());
    out += &line(
        table
            .columns
            .iter()
            .map(|(_, align)| if *align == Align::Right { "--:" } else { "---" }.to_owned())
            .collect(),
    );
    for (shown, row) in table.rows.iter().enumerate() {
        if out.len() > room {
            out += &format!("\n*and {} more rows*\n", table.rows.len() - shown);
            break;
        }
        let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        out += &line(
            row.iter()
                .map(|cell| format!("{}{}", mark(cell.tone), escape(&words(cell.drawn()))))
                .collect(),
        );
    }
    if table.rows.len() > OPEN_ROWS {
        return format!(
            "<details><summary>{} rows</summary>\n\n{out}\n</details>\n",
            table.rows.len()
        );
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cell;

    #[test]
    fn text_stays_text() {
        assert_eq!(
            escape("sm_90 _a_ <b>|[x](y)`"),
            "sm_90 \\_a\\_ &lt;b&gt;\\|\\[x\\](y)\\`"
        );
        assert_eq!(code_block("```\nx"), "````\n```\nx\n````\n");
    }

    #[test]
    fn a_huge_report_still_fits_a_comment() {
        let mut table = Table::new(["kernel"]);
        (0..50_000).for_each(|number| table.row([Cell::new(number)]));
        let document = Document {
            blocks: vec![Block::Table(table); 40],
            ..Document::default()
        };
        assert!((30_000..65_536).contains(&render(&document).len()));
    }
}
