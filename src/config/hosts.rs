//! Host names, and the config's lists of them.

use std::net::IpAddr;

/// What to do with hosts that arrive through `HTTPS_PROXY`.
#[derive(Debug, Clone, Default)]
pub struct Hosts {
    pub record: Vec<HostPattern>,
    pub allow: Vec<HostPattern>,
    pub block: Vec<HostPattern>,
}

/// A host in lower case, in which `*` stands for any text. Without a port it fits every port.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern(String);

impl HostPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_exact(&self) -> bool {
        !self.0.contains('*')
    }

    pub fn fits(&self, authority: &str) -> bool {
        fits(&self.0, authority) || fits(&self.0, without_port(authority))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_:[]".contains(c)) {
            return Err(format!("`{text}` is not a host; write it as `api.example.com` or `*.example.com`"));
        }
        Ok(Self(text.trim_end_matches(":443").to_ascii_lowercase()))
    }
}

pub(super) fn fits(pattern: &str, host: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == host };
    let Some(host) = host.strip_prefix(start) else { return false };
    (0..=host.len()).any(|skipped| host.get(skipped..).is_some_and(|tail| fits(rest, tail)))
}

pub fn without_port(authority: &str) -> &str {
    authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(authority, |(host, _)| host)
}

/// Whether a host, with or without a port, can only be this machine.
pub fn is_loopback(authority: &str) -> bool {
    let host = without_port(authority);
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_fits_whole_hosts() {
        let pattern = HostPattern::try_from("*.Example.com".to_owned()).unwrap();
        assert!(pattern.fits("a.b.example.com") && pattern.fits("a.example.com:8443"));
        assert!(!pattern.fits("example.com") && !pattern.fits("a.example.com.evil.test"));
    }

    #[test]
    fn a_name_that_only_looks_local_is_not_loopback() {
        assert!(["localhost:3000", "127.0.0.1", "[::1]:80", "[::1]", "app.localhost"].into_iter().all(is_loopback));
        assert!(!["localhost.site.test", "127.0.0.1.site.test", "null", "10.0.0.1:80"].into_iter().any(is_loopback));
    }
}
