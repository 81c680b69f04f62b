//! The HTML renderer: one file that needs no network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    Align, Block, Cell, Choice, Document, Finding, Layout, Span, Table, Tone, TreeNode,
    words::printable,
};

const STYLE: &str = include_str!("report.css");
const TREEMAP: &str = include_str!("treemap.js");
const PICKER: &str = include_str!("picker.js");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// The number of `.hue` classes in the style sheet.
const HUES: usize = 8;

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Caution => "caution",
        Tone::Bad => "bad",
        Tone::Muted => "muted",
    }
}

/// The whole page.
pub fn render(document: &Document) -> String {
    let has_treemap = document
        .blocks
        .iter()
        .any(|block| matches!(block, Block::Treemap(_)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (printable(&document.title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    p.title { (printable(&document.title)) }
                    @for block in &document.blocks { (self::block(block)) }
                }
                @if has_treemap { script { (PreEscaped(TREEMAP)) } }
            }
        }
    };
    page.into_string() + "\n"
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Headline { tone, label, text } => h1 { span.pill.(class(*tone)) { (printable(label)) } " " (printable(text)) },
            Block::Heading(text) => h2 { (printable(text)) },
            Block::Paragraph(text) => p { (printable(text)) },
            Block::Facts(facts) => dl { @for (name, text) in facts { dt { (printable(name)) } dd { (printable(text)) } } },
            Block::Table(table) => (self::table(table)),
            Block::Finding(finding) => (self::finding(finding)),
            Block::Aside(blocks) => @for inner in blocks { (self::block(inner)) },
            Block::Picker(question, choices) => (picker(question, choices)),
            Block::Code(code) | Block::Command(code) => pre { @for line in code.lines() { (printable(line)) "\n" } },
            Block::Treemap(root) => (treemap(root)),
            Block::Timeline(heading, spans) => { h2 { (printable(heading)) } (timeline(spans)) },
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    html! {
        section.finding.(class(finding.severity.tone())) {
            header { b { (finding.severity) } " " code { (finding.rule) } }
            p { (printable(&finding.message)) }
            @if !finding.details.is_empty() { ul { @for line in &finding.details { li { (printable(line)) } } } }
            @match &finding.allowed {
                Some(reason) => p { b { "Allowed: " } (printable(reason)) },
                None => {
                    p { b { "Fix: " } (printable(finding.advice())) }
                    @if let Some(command) = &finding.command { pre { (printable(command)) } }
                }
            }
        }
    }
}

fn table(table: &Table) -> Markup {
    let side = |align: &Align| (*align == Align::Right).then_some("right");
    html! {
        div.scroll { table.matrix[table.layout == Layout::Matrix] {
            thead { tr { @for (name, align) in &table.columns { th class=[side(align)] { (printable(name)) } } } }
            tbody { @for row in &table.rows {
                tr { @for (content, (_, align)) in row.iter().zip(&table.columns) { td class=[side(align)] { (cell(content)) } } }
            } }
        } }
    }
}

fn cell(cell: &Cell) -> Markup {
    html! {
        @if let Some(share) = cell.bar {
            span.share { span.bar { span style=(format!("width:{:.1}%", 100.0 * share)) {} } span { (printable(cell.text.trim())) } }
        } @else if cell.opens_to.is_empty() {
            span.(class(cell.tone)).long[cell.text.len() > 24] { (printable(&cell.text)) }
        } @else {
            // Cells of one name close each other.
            details name="cell" {
                summary.pill.(class(cell.tone)) { (printable(&cell.text)) }
                div.opened { @for inner in &cell.opens_to { (block(inner)) } }
            }
        }
    }
}

fn picker(question: &str, choices: &[Choice]) -> Markup {
    html! {
        section.picker {
            label {
                b { (printable(question)) } " "
                select {
                    option value="" { "Choose a GPU" }
                    @for (position, choice) in choices.iter().enumerate() {
                        optgroup label=(printable(&choice.group)) {
                            @for name in &choice.names { option value=(position) { (printable(name)) } }
                        }
                    }
                }
            }
            @for choice in choices { div hidden { (block(&Block::Facts(choice.answer.clone()))) } }
            script { (PreEscaped(PICKER)) }
        }
    }
}

fn treemap(root: &TreeNode) -> Markup {
    // Within a script element only `<` can start markup, and JSON has another spelling for it.
    let data = serde_json::to_string(root)
        .unwrap_or_default()
        .replace('<', "\\u003c");
    html! {
        figure.treemap {
            nav aria-label="Path in the treemap" {}
            div.boxes {}
            figcaption { "Choose a box to zoom in." }
            script type="application/json" { (PreEscaped(data)) }
        }
    }
}

fn timeline(spans: &[Span]) -> Markup {
    let end = spans
        .iter()
        .map(|span| span.start + span.seconds)
        .fold(f64::MIN_POSITIVE, f64::max);
    let lanes = spans.iter().map(|span| span.lane + 1).max().unwrap_or(0);
    let mut groups: Vec<_> = spans.iter().map(|span| span.group.as_str()).collect();
    groups.sort_unstable();
    groups.dedup();
    let hue = |group: &str| format!("hue{}", groups.binary_search(&group).unwrap_or(0) % HUES);
    let place = |span: &Span| {
        format!(
            "left:{:.3}%;width:{:.3}%;top:{}px",
            100.0 * span.start / end,
            100.0 * span.seconds / end,
            22 * span.lane
        )
    };
    html! {
        figure.timeline {
            div.lanes style=(format!("height:{}px", 22 * lanes)) {
                @for span in spans {
                    span.(hue(&span.group)) style=(place(span)) title=(format!("{}: {:.1} s", printable(&span.label), span.seconds)) {}
                }
            }
            div.axis { span { "0 s" } span { (format!("{end:.1} s")) } }
            figcaption { @for group in &groups { span.key { i.(hue(group)) {} (printable(group)) } " " } }
        }
    }
}
