//! What the command's CSV files share.

/// A spreadsheet would take some names for formulas.
pub fn as_text(name: &str) -> String {
    match name.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{name}"),
        false => name.into(),
    }
}

/// The heading of a column for a zone, a line or a class, such as `gate car in`. Words may be empty.
pub fn heading(words: &[&str]) -> String {
    let words: Vec<_> = words.iter().copied().filter(|word| !word.is_empty()).collect();
    as_text(&words.join(" "))
}
