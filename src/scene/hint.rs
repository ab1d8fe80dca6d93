//! What to do about the mistakes in a scene file that the TOML parser explains badly.

/// For the parser's `message` about the byte at `offset`.
pub(super) fn at(text: &str, offset: usize, message: &str) -> Option<&'static str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next()?.trim();
    let begins = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
    let is_unknown_key = message.starts_with("unknown field");
    Some(if line.contains(['“', '”', '‘', '’']) {
        "write straight quotes, not curly ones"
    } else if line.contains('\u{a0}') {
        "the line has a no-break space"
    } else if line.contains('\\') && !is_unknown_key {
        "put a path with backslashes in single quotes"
    } else if begins(&["[class]", "[zone]", "[ignore]"]) {
        "write [[class]], [[zone]] and [[ignore]] with double brackets"
    } else if is_unknown_key && begins(&["exemplar-image", "parking-json"]) {
        "put this line above the first [[class]] or [[zone]]"
    } else if message.ends_with("expected u32") {
        "write a whole number from 0, without quotes"
    } else {
        return None;
    })
}
