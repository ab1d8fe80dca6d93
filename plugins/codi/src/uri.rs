//! Splits a camera's URI as people type it. A URI parser would refuse it, or misread it, since
//! passwords are seldom escaped. The `codi` command shares this; it is not a public interface.

use std::net::IpAddr;

const AUTHORITY_ENDS: [char; 3] = ['/', '?', '#'];

/// Each part as it was typed.
pub struct UriParts<'a> {
    /// With whatever separates it from the rest. Empty if there is none.
    pub scheme: &'a str,
    /// `user:password`.
    pub userinfo: Option<&'a str>,
    /// From the host on.
    pub location: &'a str,
}

impl<'a> UriParts<'a> {
    pub fn of(uri: &'a str) -> Self {
        let (scheme, rest) = uri.split_at(scheme_length(uri));
        let is_rtsp = scheme.to_lowercase().starts_with("rtsp");
        match userinfo_end(rest, is_rtsp) {
            Some(end) => Self { scheme, userinfo: Some(&rest[..end]), location: &rest[end + 1..] },
            None => Self { scheme, userinfo: None, location: rest },
        }
    }
}

/// Up to the host or the user: `rtsp://`, and also `rtsp:/`, `rtsp//` and `rtsp:\\`.
fn scheme_length(uri: &str) -> usize {
    let rest = uri.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let name = uri[..uri.len() - rest.len()].to_lowercase();
    // Otherwise it may be a user, and the start of a password.
    let is_known = ["rtsp", "rtmp", "http"].iter().any(|known| name.starts_with(known));
    match rest.strip_prefix("://") {
        Some(rest) => uri.len() - rest.len(),
        None if is_known && rest.starts_with([':', ';', '/', '\\']) => {
            uri.len() - rest.trim_start_matches([':', ';', '/', '\\']).len()
        }
        None => 0,
    }
}

/// The `@` before the host. Others may be in the password, the path or the query.
fn userinfo_end(rest: &str, is_rtsp: bool) -> Option<usize> {
    let authority = rest.split(AUTHORITY_ENDS).next().unwrap_or_default();
    let standard = authority.rfind('@');
    let host = Host::at_start_of(&rest[standard.map_or(0, |at| at + 1)..]);
    let has_password = authority.contains(':');
    let later = rest.rmatch_indices('@').map(|(at, _)| at).filter(|&at| at > authority.len());
    let host_after = |at: usize| Host::at_start_of(&rest[at + 1..]);
    let convincing = later.clone().find(|&at| {
        host_after(at).is_some_and(|host| is_rtsp || host.is_numeric || host.has_port_or_path)
    });
    // As in `nvr:554/live?password=Admin@123`.
    let is_in_parameter = |at: usize| {
        let before = &rest[authority.len()..at];
        before.rsplit_once('=').is_some_and(|(keys, _)| keys.contains(['?', '&', ';']))
    };
    match host {
        Some(host) if host.is_numeric || !has_password => standard,
        Some(_) => convincing.filter(|&at| !is_in_parameter(at)).or(standard),
        None => convincing
            .or_else(|| later.clone().find(|&at| host_after(at).is_some()))
            .or_else(|| rest.rfind('@')),
    }
}

struct Host {
    is_numeric: bool,
    has_port_or_path: bool,
}

impl Host {
    fn at_start_of(text: &str) -> Option<Self> {
        let authority = text.split(AUTHORITY_ENDS).next()?;
        let (name, port) = match authority.rsplit_once(':') {
            Some((name, port)) if !port.contains(']') => (name, Some(port.parse::<u16>().ok()?)),
            _ => (authority, None),
        };
        let is_numeric = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let is_name = name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
        let has_port_or_path = port.is_some() || text[authority.len()..].starts_with('/');
        (is_numeric || (is_name && !name.is_empty()))
            .then_some(Self { is_numeric, has_port_or_path })
    }
}

#[cfg(test)]
mod tests {
    use super::UriParts;

    #[test]
    fn a_password_may_hold_any_character() {
        let passwords = ["p@ss", "50%", "a/b", "1/b", "a?b#c", "a@b/c", "a:b", "a b", "/@/", "é@"];
        for location in ["camera/main", "10.0.0.2", "[::1]:554/a?b=c", "cam.example:81"] {
            for (scheme, password) in ["rtsp://", "http://", "rtsp:/", ""]
                .into_iter()
                .flat_map(|scheme| passwords.map(|password| (scheme, password)))
            {
                let userinfo = format!("admin:{password}");
                let uri = format!("{scheme}{userinfo}@{location}");
                let parts = UriParts::of(&uri);
                assert_eq!(
                    (parts.scheme, parts.userinfo, parts.location),
                    (scheme, Some(&*userinfo), location)
                );
            }
        }
    }

    #[test]
    fn an_at_sign_after_the_host_is_left_there() {
        for (start, location) in [
            ("http://", "camera:80/a@2x.jpg"),
            ("http://", "camera/me@home/a.jpg"),
            ("http://", "10.0.0.2:80/me@home/a"),
            ("rtsp://", "nvr:554/live?password=Admin@123"),
            ("rtsp://", "nvr:554/user=me&password=Admin@123"),
            ("rtsp://me:pw@", "nvr/live;token=a@b"),
        ] {
            let uri = format!("{start}{location}");
            assert_eq!(UriParts::of(&uri).location, location);
        }
    }
}
