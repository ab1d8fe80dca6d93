//! Chooses a request's proxy as curl does. ureq's choice ignores the scheme, subdomains and CIDR ranges.

use std::net::IpAddr;

#[derive(Clone)]
pub(super) struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// `NO_PROXY`: domains, addresses and CIDR ranges between commas, or `*`.
    pub exempt: String,
}

impl Proxies {
    pub(super) fn choose(&self, is_https: bool, host: &str) -> Option<&str> {
        let host = host.trim_matches(['[', ']']).to_lowercase();
        let is_exempt =
            self.exempt.to_lowercase().split(',').any(|entry| covers(entry.trim(), &host));
        let proxy = if is_https { &self.https } else { &self.http };
        proxy.as_deref().filter(|_| !is_exempt)
    }
}

fn covers(entry: &str, host: &str) -> bool {
    let domain = entry.trim_start_matches(['*', '.']);
    match host.parse() {
        _ if entry == "*" => true,
        Ok(address) => in_range(entry, address) == Some(true),
        Err(_) if domain.is_empty() => false,
        Err(_) => {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

fn in_range(range: &str, address: IpAddr) -> Option<bool> {
    let (network, prefix) = range.split_once('/').unwrap_or((range, "128"));
    let common_bits = match (network.trim_matches(['[', ']']).parse().ok()?, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(common_bits >= prefix.parse().ok()? || network.parse() == Ok(address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exemptions_cover_subdomains_and_ranges() {
        let exempt = "Corp.test, .lab.test,10.1.0.0/16,192.0.2.1,[::1],,1/x".into();
        let mut proxies = Proxies { http: None, https: Some("proxy".into()), exempt };
        for host in ["corp.test", "hub.CORP.test", "lab.test", "10.1.2.3", "192.0.2.1", "[::1]"] {
            assert_eq!(proxies.choose(true, host), None, "{host}");
        }
        for host in ["notcorp.test", "test.", "10.2.0.1", "192.0.2.2", "[::2]"] {
            assert_eq!(
                [true, false].map(|is_https| proxies.choose(is_https, host)),
                [Some("proxy"), None]
            );
        }
        proxies.exempt = "*".into();
        assert_eq!(proxies.choose(true, "10.2.0.1"), None);
    }
}
