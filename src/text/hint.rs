//! What to do about the mistakes that the TOML parser explains badly.

use super::normalised;

pub(super) const BACKSLASHES: &str = "put a path with backslashes in single quotes";

/// For the parser's `message` about the byte at `offset`.
pub(super) fn at(text: &str, offset: usize, message: &str) -> Option<&'static str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next()?;
    let begins = |words: &[&str]| words.iter().any(|word| normalised(line).starts_with(word));
    let is_unknown_key = message.starts_with("unknown field");
    Some(if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if line.contains(['“', '”', '‘', '’', '„']) {
        "write straight quotes, not curly ones"
    } else if line.contains('\u{a0}') {
        "the line has a no-break space"
    } else if line.contains('\\') && !is_unknown_key {
        BACKSLASHES
    } else if begins(&["```"]) {
        "take away the lines of ``` that were copied with it"
    } else if begins(&["[class]", "[zone]", "[ignore]", "[camera]"]) {
        "write [[class]], [[zone]], [[ignore]] and [[camera]] with double brackets"
    } else if is_unknown_key && begins(&["exemplar-image", "parking-json"]) {
        "put this line above the first [[class]] or [[zone]]"
    } else if message.ends_with("expected u32") {
        "write a whole number from 0, without quotes"
    } else if message.ends_with("expected f32") || message.ends_with("expected f64") {
        "write a number without quotes"
    } else if begins(&["threshold"]) && line.contains(',') {
        "write decimals with a point"
    } else {
        return None;
    })
}
