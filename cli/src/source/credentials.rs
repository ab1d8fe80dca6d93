//! The user and the password in a URI, whether or not they were escaped.

use gst::prelude::*;
use gstcodi::UriParts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// As they were typed. A source tries these if the camera refuses those in its URI.
#[derive(Clone)]
pub(super) struct Credentials {
    user: String,
    password: String,
}

impl Credentials {
    pub(super) fn apply(&self, source: &gst::Element) {
        if source.has_property("user-id") && source.has_property("user-pw") {
            source.set_property("user-id", &self.user);
            source.set_property("user-pw", &self.password);
        }
    }
}

/// A URI that GStreamer parses rightly. `%41` may stand for `A` or for itself, so where there is
/// such an escape, the second reading comes with it.
pub(super) fn escaped(uri: &str) -> (String, Option<Credentials>) {
    let UriParts { scheme, userinfo, location } = UriParts::of(uri);
    let scheme = scheme.to_lowercase();
    let Some(userinfo) = userinfo else { return (format!("{scheme}{location}"), None) };
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    let meant = [user, password].map(|typed| unescaped(typed).unwrap_or_else(|| typed.into()));
    let [meant_user, meant_password] = meant.each_ref().map(|it| utf8_percent_encode(it, RESERVED));
    let literal = Credentials { user: meant[0].clone(), password: password.into() };
    let uri = format!("{scheme}{meant_user}:{meant_password}@{location}");
    (uri, (meant[1] != password).then_some(literal))
}

/// `None` if a `%` in it is no escape.
fn unescaped(text: &str) -> Option<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let decoded = percent_decode_str(text).decode_utf8().ok()?;
    (text.split('%').skip(1).all(is_escape) && !decoded.contains(char::is_control))
        .then(|| decoded.into())
}
