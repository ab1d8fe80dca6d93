//! Keeps the passwords in arguments out of messages, wherever on the command line they were typed.

use std::{env, path::Path};

use gstcodi::{UriParts, name_for_uri};

/// Whether `text` is meant as a network address, even if it is mistyped.
pub fn is_address(text: &str) -> bool {
    let UriParts { scheme, location, .. } = UriParts::of(unquoted(text));
    let has_parameters = location.contains('=') && name_for_uri(location) != location;
    // One slash is also what follows the name of a folder.
    let has_scheme = scheme.contains(':') || scheme.ends_with("//");
    (has_scheme || has_password(text) || has_parameters) && !Path::new(text).exists()
}

pub fn has_password(text: &str) -> bool {
    UriParts::of(unquoted(text)).userinfo.is_some_and(|userinfo| userinfo.contains([':', ';']))
}

/// Without the spaces and quotes that a pasted address brings along.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let is_quote = |c| "\"'<>“”".contains(c);
    if text.starts_with(is_quote) { text.trim_matches(is_quote) } else { text }
}

/// `message`, with the name of each address on the command line in place of the address.
pub fn hidden(message: &str) -> String {
    let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    arguments.fold(message.into(), |message, argument| {
        let flag = argument.split_once('=').filter(|_| argument.starts_with("--"));
        let address = unquoted(flag.map_or(&argument, |(_, value)| value));
        let escaped = address.escape_debug().to_string().replace("\\'", "'");
        let is_quoted = message.contains(address) || message.contains(&escaped);
        if !is_quoted || !is_address(address) || address.starts_with("file:") {
            return message;
        }
        let name = name_for_uri(address);
        message.replace(address, &name).replace(&escaped, &name)
    })
}
