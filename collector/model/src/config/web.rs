//! `[web]` in the configuration.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::Duration;

const HTTPS: &str = "https://";
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table with `link_lasts`, `login_lasts`, `origins` or `proxy_port`"
)]
pub struct Web {
    pub link_lasts: Duration,
    pub login_lasts: Duration,
    /// Where the user's own proxy serves the page. Links use the first.
    pub origins: Vec<Origin>,
    /// The loopback port that the proxy forwards to. It is open while there is an origin.
    pub proxy_port: Port,
}

impl Default for Web {
    fn default() -> Self {
        Self {
            link_lasts: Duration::of("5m"),
            login_lasts: Duration::of("7d"),
            origins: Vec::new(),
            proxy_port: Port(7417),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Port(pub u16);

impl TryFrom<toml::Value> for Port {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let port = value.try_into::<NonZeroU16>().map_err(|_| "expected a port from 1 to 65535, without quotes")?;
        Ok(Self(port.get()))
    }
}

/// An HTTPS origin, written as a browser writes it in the Origin header.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(String);

impl Origin {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a Host header names this origin.
    pub fn has_host(&self, header: &str) -> bool {
        self.0[HTTPS.len()..].eq_ignore_ascii_case(header.strip_suffix(":443").unwrap_or(header))
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_ascii_lowercase();
        if text.starts_with("http://") {
            return Err(r#"an origin must start with "https://", because plain HTTP would expose your login"#);
        }
        let rest = text.strip_prefix(HTTPS).ok_or(r#"expected an origin such as "https://laptop.example.ts.net""#)?;
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        if authority.contains('*') {
            return Err("an origin cannot have a wildcard; list each name in full");
        }
        if authority.contains(['/', '?', '#']) {
            return Err("an origin cannot have a path; give Driga a host name or a port of its own");
        }
        if authority.contains('@') {
            return Err("an origin cannot have a user name or a password");
        }
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map(NonZeroU16::get)),
            None => (authority, Ok(HTTPS_PORT)),
        };
        let port = port.map_err(|_| "an origin's port must be a number from 1 to 65535")?;
        let host = canonical_host(host)
            .ok_or("an origin's host must be an IP address, or a name of ASCII letters, digits, hyphens and dots")?;
        Ok(Self(if port == HTTPS_PORT { format!("{HTTPS}{host}") } else { format!("{HTTPS}{host}:{port}") }))
    }
}

fn canonical_host(host: &str) -> Option<String> {
    if let Some(address) = host.strip_prefix('[') {
        return Some(format!("[{}]", address.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?));
    }
    // A browser takes any host that ends in a number for an IPv4 address.
    if host.rsplit('.').next()?.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(host.parse::<Ipv4Addr>().ok()?.to_string());
    }
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    host.split('.').all(|label| !label.is_empty() && label.bytes().all(is_letter)).then(|| host.into())
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Origin, &'static str> {
        text.to_owned().try_into()
    }

    #[test]
    fn an_origin_is_written_as_a_browser_writes_it() {
        for (written, canonical) in [
            ("HTTPS://Laptop.Example.ts.net/", "https://laptop.example.ts.net"),
            ("https://a.test:443", "https://a.test"),
            ("https://a.test:08443/", "https://a.test:8443"),
            ("https://10.0.0.7", "https://10.0.0.7"),
            ("https://[FD00:0::7]", "https://[fd00::7]"),
            ("https://[::1]:8443", "https://[::1]:8443"),
        ] {
            assert_eq!(parse(written).unwrap().as_str(), canonical);
        }
    }

    #[test]
    fn each_mistake_in_an_origin_is_named() {
        for (cause, texts) in [
            ("plain HTTP", &["http://a.test", "http://localhost"][..]),
            ("such as", &["", "*", "a.test", "wss://a.test"]),
            ("wildcard", &["https://*.a.test", "https://*", "https://a.test:*"]),
            ("path", &["https://a.test/driga", "https://a.test//", "https://a.test?a", "https://a.test/#a"]),
            ("user name", &["https://me:secret@a.test"]),
            ("port", &["https://a.test:", "https://a.test:0", "https://a.test:65536"]),
            ("host", &["https://", "https://a b", "https://a..test", "https://bücher.test", "https://10.7"]),
        ] {
            for text in texts {
                assert!(parse(text).unwrap_err().contains(cause), "{text} gave {:?}", parse(text));
            }
        }
    }

    #[test]
    fn a_host_header_matches_only_its_own_name_and_port() {
        let [plain, with_port] = ["https://a.test", "https://a.test:8443"].map(|text| parse(text).unwrap());
        assert!(plain.has_host("A.test") && plain.has_host("a.test:443") && with_port.has_host("a.test:8443"));
        for header in ["", "a.test:80", "b.a.test", "a.test.b.test", "a.test/"] {
            assert!(!plain.has_host(header) && !with_port.has_host(header), "{header}");
        }
        assert!(!plain.has_host("a.test:8443") && !with_port.has_host("a.test"));
    }
}
