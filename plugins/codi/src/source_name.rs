use gst::glib;

/// A source's default name in results: the file name, or else the URI without its user,
/// password and query, which may be secret.
pub fn name_for_uri(uri: &str) -> String {
    if let Ok((path, _)) = glib::filename_from_uri(uri) {
        return path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    // Split by hand: cameras' passwords often hold characters that a URI parser refuses.
    let (scheme, rest) = uri.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let port = authority.rsplit(']').next().and_then(|host| host.split_once(':'));
    let is_host =
        !authority.contains('@') && port.is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    let public = match is_host {
        true => rest,
        // The password ends at the last "@" before the query.
        false => rest.split_once('@').map_or(rest, |(_, after)| {
            let before_query = after.split('?').next().unwrap_or_default();
            before_query.rsplit('@').next().unwrap_or_default()
        }),
    };
    // Some cameras take it in the path, as in /user=admin&password=1234.
    let is_public = |segment: &&str| {
        let segment = segment.to_lowercase();
        !(segment.contains('=') && ["pass", "pwd"].iter().any(|word| segment.contains(word)))
    };
    let segments = public.split(['?', '#']).next().unwrap_or_default().split_inclusive('/');
    format!("{scheme}://{}", segments.take_while(is_public).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::name_for_uri;

    #[test]
    fn names_hold_no_secrets() {
        assert_eq!(name_for_uri("file:///videos/north%20lot.mp4"), "north lot.mp4");
        assert_eq!(name_for_uri("rtsp://camera/user=me&Password=1234.sdp"), "rtsp://camera/");
        assert_eq!(
            name_for_uri("rtsp://admin:p@ss/w#rd@camera:554/main?token=1"),
            "rtsp://camera:554/main"
        );
        assert_eq!(
            name_for_uri("http://camera:80/a@2x.jpg?to=me@home&key=1"),
            "http://camera:80/a@2x.jpg"
        );
        assert_eq!(
            name_for_uri("http://me:pw@camera/a.jpg?to=me@home&key=1"),
            "http://camera/a.jpg"
        );
    }
}
