//! `explain CODE` and `probes`: the doctor's own reference.

use colored::Colorize;
use model::Code;

use crate::arguments::Color;
use crate::error::{Result, unknown};
use crate::output;
use crate::probes::Registry;
use crate::terminal::{PROSE_WIDTH, Style, column_width};

/// The code with this name.
pub fn find(registry: &Registry, id: &str) -> Result<&'static Code> {
    let missing = || unknown("finding code", id, registry.codes().map(|code| code.id), "cudnn-doctor explain");
    registry.codes().find(|code| code.id == id).ok_or_else(missing)
}

/// Prints one code's page, or without a code the list of all.
pub fn code(registry: &Registry, id: Option<&str>, color: Color) -> Result<()> {
    let style = Style::choose(color, true);
    let Some(id) = id else {
        return output::print(&table(registry.codes().map(|code| (code.id, code.title)), style));
    };
    output::print(&page(find(registry, id)?, Style { width: style.width.or(Some(PROSE_WIDTH)), ..style }))
}

pub fn probes(registry: &Registry) -> Result<()> {
    output::print(&table(registry.probes().map(|probe| (probe.name, probe.about)), Style::default()))
}

fn table<'a>(rows: impl Iterator<Item = (&'a str, &'a str)>, style: Style) -> String {
    let rows: Vec<_> = rows.collect();
    let width = column_width(rows.iter().map(|(name, _)| *name));
    rows.iter().map(|(name, about)| style.paragraph(&format!("{name:width$}  "), about)).collect()
}

fn page(code: &Code, style: Style) -> String {
    let mut page = format!("{}: {}\n\n", code.id.bold(), code.title);
    page += &style.paragraph("", code.explanation);
    page += &format!("\n{}\n{}", "The cure".bold(), style.paragraph("  ", code.cure));
    if !code.signatures.is_empty() {
        page += &format!("\n{}\n", "What programs print".bold());
        page.extend(code.signatures.iter().map(|signature| format!("  {}\n", signature.pieces.join(" ... "))));
    }
    page
}
