//! A source's default name, which is shown to everyone and must tell cameras apart.

use gst::glib;

use crate::uri::UriParts;

/// Parameters that choose a camera of a recorder, or one of its streams.
const SELECTORS: [&str; 14] = [
    "channel",
    "chn",
    "ch",
    "camera",
    "cam",
    "monitor",
    "src",
    "source",
    "stream",
    "subtype",
    "profile",
    "streamprofile",
    "resolution",
    "action",
];
/// Parts of the names of parameters that are secret, or that change from one session to the next.
const SECRET_WORDS: [&str; 17] = [
    "pas", "pw", "token", "key", "auth", "sig", "secret", "user", "usr", "login", "sess", "cred",
    "account", "expir", "hash", "code", "pin",
];
const PICTURE_EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "png", "webp"];
/// A number of so few digits is an index, whatever its name.
const MAX_INDEX_DIGITS: usize = 3;
/// Enough to tell cameras apart, and too few to give a secret away.
const DIGEST_DIGITS: usize = 5;

/// The file name, or else the URI without its user, its password and any parameter that may be
/// secret. It also takes a URI that is mistyped.
pub fn name_for_uri(uri: &str) -> String {
    if let Ok((path, _)) = glib::filename_from_uri(uri) {
        return path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    let UriParts { scheme, location, .. } = UriParts::of(uri.trim());
    // What stands in the place of a port and is none may be a password that has lost its `@`.
    let authority = location.split(['/', '?', '#']).next().unwrap_or_default();
    if let Some((host, port)) = authority.split_once(':').filter(|_| !authority.starts_with('['))
        && !port
            .split(';')
            .next()
            .is_some_and(|port| port.is_empty() || port.parse::<u16>().is_ok())
    {
        return format!("{scheme}{host}:…");
    }
    let (path, parameters) = location.split_at(public_length(location));
    let path = without_ambiguous_password(path);
    match public_parameters(parameters) {
        query if query.is_empty() => format!("{scheme}{path}"),
        query => format!("{scheme}{path}?{query}"),
    }
}

/// `admin:1234/56@camera` is a valid host, port and path, but more likely has a password, so what
/// precedes the `@` becomes a digest. A picture such as `camera:80/view@2x.jpg` is left whole.
fn without_ambiguous_password(path: &str) -> String {
    let has_port = path.split('/').next().is_some_and(|authority| authority.contains(':'));
    let is_picture = |name: &str| {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        extension.is_some_and(|extension| PICTURE_EXTENSIONS.contains(&extension.as_str()))
    };
    match path.rsplit_once('@') {
        Some((start, host)) if has_port && !host.contains('/') && !is_picture(host) => {
            format!("{}@{host}", digest(start))
        }
        _ => path.into(),
    }
}

/// Some cameras take parameters in the path, as in `/user=admin&password=1234` or `/main;token=a`.
fn public_length(location: &str) -> usize {
    let path = location.split(['?', '#', ';']).next().unwrap_or_default();
    let is_public = |segment: &&str| {
        let keys = segment.rsplit_once('=').map_or("", |(keys, _)| keys).to_lowercase();
        !keys.split(['&', '=']).any(is_secret)
    };
    path.split_inclusive('/').take_while(is_public).map(str::len).sum()
}

fn is_secret(key: &str) -> bool {
    ["u", "p"].contains(&key) || SECRET_WORDS.iter().any(|word| key.contains(word))
}

/// Those that are neither known to be public nor known to be secret become one digest.
fn public_parameters(text: &str) -> String {
    // As in /user=admin_password=1234_channel=1_stream=0.sdp.
    let text = text.replace("_channel=", "&channel=").replace("_stream=", "&stream=");
    let (mut kept, mut others, mut follows_secret) = (Vec::new(), Vec::new(), false);
    for parameter in text.split(['?', '#', ';', '&', '/']).filter(|text| !text.is_empty()) {
        let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let key = key.to_lowercase();
        let is_index =
            (1..=MAX_INDEX_DIGITS).contains(&value.len()) && value.parse::<u16>().is_ok();
        let is_word = value.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if SELECTORS.contains(&key.as_str()) && is_word && !value.is_empty() {
            follows_secret = false;
            kept.push(parameter);
        } else if is_secret(&key) || value.contains('@') {
            follows_secret = true;
        } else if is_index && !follows_secret {
            // After a secret it could be the rest of that, which may hold a separator.
            kept.push(parameter);
        } else if !(follows_secret && value.is_empty()) {
            others.push(parameter);
        }
    }
    let digest = (!others.is_empty()).then(|| digest(&others.join("&")));
    kept.extend(digest.as_deref());
    kept.join("&")
}

fn digest(text: &str) -> String {
    let whole = glib::compute_checksum_for_string(glib::ChecksumType::Sha256, text);
    whole.unwrap_or_default().chars().take(DIGEST_DIGITS).collect()
}

#[cfg(test)]
mod tests {
    use super::name_for_uri;

    #[test]
    fn names_hold_no_secrets() {
        for (uri, name) in [
            ("file:///videos/north%20lot.mp4", "north lot.mp4"),
            ("rtsp://camera/user=me&Password=1234.sdp", "rtsp://camera/"),
            ("rtsp://admin:p@ss/w#rd@camera:554/main?token=1", "rtsp://camera:554/main"),
            ("http://camera:80/a@2x.jpg?to=me@home&key=1", "http://camera:80/a@2x.jpg"),
            ("http://me:pw@camera/a.jpg?to=me@home&key=1", "http://camera/a.jpg"),
            ("http://camera/snap.cgi?loginuse=me&loginpas=a&b/c", "http://camera/snap.cgi"),
            ("rtsp://camera/u=me&p=1234", "rtsp://camera/"),
            ("rtsp://nvr:554/live?password=Admin@123", "rtsp://nvr:554/live"),
            ("rtsp://camera/main;token=abc", "rtsp://camera/main"),
            (" rtsp:/admin:1234@camera/main", "rtsp:/camera/main"),
            ("admin:12/34@camera/main", "camera/main"),
            ("rtsp://admin:secret.camera/main", "rtsp://admin:…"),
        ] {
            assert_eq!(name_for_uri(uri), name);
        }
    }

    #[test]
    fn a_password_that_reads_as_a_port_and_a_path_becomes_a_digest() {
        let [one, other] =
            ["1234/56", "1234/78"].map(|word| name_for_uri(&format!("http://admin:{word}@camera")));
        assert!(one != other && one.ends_with("@camera") && !one.contains(":1234"), "{one}");
    }

    #[test]
    fn channels_of_one_recorder_have_different_names() {
        for (uri, name) in [
            ("rtsp://me:pw@nvr/cam?channel=2&subtype=0", "rtsp://nvr/cam?channel=2&subtype=0"),
            ("http://nvr/a.jpg?token=abc&src=gate", "http://nvr/a.jpg?src=gate"),
            ("rtsp://nvr/user=me_password=a_channel=3_stream=0", "rtsp://nvr/?channel=3&stream=0"),
            ("rtsp://nvr/live;idc=4", "rtsp://nvr/live?idc=4"),
        ] {
            assert_eq!(name_for_uri(uri), name);
        }
        let [north, south] =
            ["north", "south"].map(|view| name_for_uri(&format!("http://nvr/a?view={view}")));
        assert!(north != south && !north.contains("north"));
    }
}
