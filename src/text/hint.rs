//! Advice to add to the TOML parser's errors. It is chosen from the file's text, never from the
//! parser's wording.

use std::ops::Range;

use super::normalised;

pub(super) const BACKSLASHES: &str = "put a path with backslashes in single quotes";

/// For text that is not valid TOML at `span`.
pub(super) fn for_syntax(text: &str, span: Range<usize>) -> Option<&'static str> {
    let line = line_at(text, span.start)?;
    Some(if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if line.contains(['“', '”', '‘', '’', '„']) {
        "write straight quotes, not curly ones"
    } else if line.contains('\u{a0}') {
        "the line has a no-break space"
    } else if line.contains('\\') {
        BACKSLASHES
    } else if starts_with_any(line, &["```"]) {
        "take away the lines of ``` that were copied with it"
    } else if starts_with_any(line, &["threshold"]) && line.contains(',') {
        "write decimals with a point"
    } else {
        return for_single_brackets(line);
    })
}

/// For valid TOML with an unexpected key or value at `span`.
pub(super) fn for_contents(text: &str, span: Range<usize>) -> Option<&'static str> {
    let (line, culprit) = (line_at(text, span.start)?, text.get(span)?);
    let is_quoted_number = culprit.starts_with(['"', '\''])
        && culprit.trim_matches(['"', '\'']).parse::<f64>().is_ok();
    Some(if ["exemplar-image", "parking-json"].contains(&&*normalised(culprit)) {
        "put this line above the first [[class]] or [[zone]]"
    } else if is_quoted_number {
        "write a number without quotes"
    } else if starts_with_any(line, &["capacity"]) && !starts_with_any(culprit, &["capacity"]) {
        "write a whole number from 0"
    } else {
        return for_single_brackets(line);
    })
}

/// One `[zone]` is a table where a list is expected; a second is a duplicate key.
fn for_single_brackets(line: &str) -> Option<&'static str> {
    starts_with_any(line, &["[class]", "[zone]", "[ignore]", "[camera]"])
        .then_some("write [[class]], [[zone]], [[ignore]] and [[camera]] with double brackets")
}

fn line_at(text: &str, offset: usize) -> Option<&str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next()
}

fn starts_with_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| normalised(text).starts_with(word))
}

#[cfg(test)]
mod tests {
    use crate::text::Document;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[allow(dead_code, reason = "only the errors are read")]
    struct Table {
        capacity: Option<u32>,
        threshold: Option<f32>,
        name: Option<String>,
        zone: Option<Vec<Table>>,
    }

    #[test]
    fn errors_name_the_line_and_the_remedy() {
        for (text, line, remedy) in [
            ("name = “lot”", 2, "straight quotes"),
            ("name = \"C:\\lots\"", 2, "single quotes"),
            ("threshold = 0,3", 2, "with a point"),
            ("threshold = \"0.3\"", 2, "without quotes"),
            ("capacity = '4'", 2, "without quotes"),
            ("capacity = -4", 2, "whole number"),
            ("[zone]\nname = 'a'", 2, "double brackets"),
            ("[zone]\n[zone]", 3, "double brackets"),
            ("[[zone]]\nParking_JSON = 'a\\b'", 3, "above the first"),
            ("\n```", 3, "take away"),
        ] {
            let error = Document(&format!("version = 1\n{text}")).parse::<Table>(1).unwrap_err();
            assert!(error.line == line && error.cause.contains(remedy), "{text}: {error}");
        }
    }
}
