//! The address at which a browser has the page. Its Origin, its cookie and its login all depend on that.

use std::borrow::Cow;

use driga_model::config::Origin;
use driga_proto::time::{Millis, SECOND};
use hyper::HeaderMap;
use hyper::header::{COOKIE, HOST};
use serde::{Deserialize, Serialize};

/// Calls live below this, so that the cookie's path keeps it off other servers' ordinary requests.
pub const CALLS: &str = "/rpc";
const FORWARDING_HEADERS: [&str; 4] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"];

/// Which of the two loopback ports a request came to. Neither accepts the other's names, links or logins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entrance {
    /// For a browser on this machine, or behind an SSH forward.
    Local,
    /// For the user's own HTTPS proxy.
    Proxy,
}

/// A loopback host and port such as `127.0.0.1:4000`, or one of `web.origins`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address(String);

impl Address {
    /// Checks a request's Host, because any other name that led here would make its site the page's own origin.
    pub fn of(headers: &HeaderMap, entrance: Entrance, origins: &[Origin]) -> Result<Self, Cow<'static, str>> {
        let host = only(headers, HOST.as_str()).unwrap_or_default();
        if entrance == Entrance::Local {
            if FORWARDING_HEADERS.iter().any(|name| headers.contains_key(*name)) {
                return Err("this port takes no proxy; set `web.origins`, and forward to `web.proxy_port`".into());
            }
            return Self::loopback(host).ok_or("Driga answers only at 127.0.0.1, localhost and [::1]".into());
        }
        let origin = origins.iter().find(|origin| origin.has_host(host));
        let origin = origin.ok_or_else(|| {
            // Anyone can write the header, so it is repeated only if it is a well-formed host.
            let named = Origin::try_from(format!("https://{host}")).map_or("this address".into(), |it| it.to_string());
            format!("{named} is not in `web.origins`, or the proxy has changed the Host header")
        })?;
        // Tailscale Serve and Caddy both drop a client's own value of this header.
        if only(headers, "x-forwarded-proto") != Some("https") {
            return Err(
                "Driga answers only over HTTPS, which the proxy must report with `X-Forwarded-Proto: https`".into()
            );
        }
        Ok(origin.into())
    }

    /// Any port is accepted, since an SSH forward may use a different one.
    pub fn loopback(host: &str) -> Option<Self> {
        let rest = ["127.0.0.1", "localhost", "[::1]"].iter().find_map(|name| host.strip_prefix(name))?;
        let is_port = |port: &str| port.parse::<u16>().is_ok_and(|number| number.to_string() == port);
        (rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port)).then(|| Self(host.into()))
    }

    pub fn entrance(&self) -> Entrance {
        if self.0.starts_with("https://") { Entrance::Proxy } else { Entrance::Local }
    }

    pub fn origin(&self) -> String {
        if self.entrance() == Entrance::Proxy { self.0.clone() } else { format!("http://{}", self.0) }
    }

    pub fn is_among(&self, origins: &[Origin]) -> bool {
        origins.iter().any(|origin| origin.as_str() == self.0)
    }

    /// Cookies ignore ports, so the name tells the logins of several collectors apart.
    fn cookie_name(&self) -> String {
        let port = self.0.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
        match self.entrance() {
            Entrance::Local => format!("driga-{}", port.unwrap_or(80)),
            // Browsers let no plain HTTP page set a cookie with this prefix.
            Entrance::Proxy => format!("__Secure-driga-{}", port.unwrap_or(443)),
        }
    }

    /// The page itself needs no cookie, so a strict one does not hinder a link that another app opens.
    pub fn set_cookie(&self, value: &str, lasts: Millis) -> String {
        let (name, seconds) = (self.cookie_name(), lasts / SECOND + 1);
        let secure = if self.entrance() == Entrance::Proxy { "; Secure" } else { "" };
        format!("{name}={value}; Path={CALLS}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
    }

    pub fn cookies<'a>(&self, headers: &'a HeaderMap) -> Vec<&'a str> {
        let start = format!("{}=", self.cookie_name());
        // Read as bytes, since another server's cookie need not be text.
        let pairs = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
        pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(&start)).collect()
    }
}

impl From<&Origin> for Address {
    fn from(origin: &Origin) -> Self {
        Self(origin.to_string())
    }
}

/// A header's value, unless it is missing or repeated.
pub fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cookie_name(entrance: Entrance, lines: &str) -> Option<String> {
        let pairs = lines.lines().filter_map(|line| line.split_once(": "));
        let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let origins = ["https://a.test", "https://[::1]:8443"].map(|text| text.to_owned().try_into().unwrap());
        Address::of(&headers, entrance, &origins).ok().map(|address| address.cookie_name())
    }

    #[test]
    fn the_local_port_takes_only_loopback_names_and_no_proxy() {
        let name = |rest: &str| cookie_name(Entrance::Local, &format!("host: {rest}"));
        for (host, cookie) in [("127.0.0.1:81", "driga-81"), ("localhost", "driga-80"), ("[::1]", "driga-80")] {
            assert_eq!(name(host).unwrap(), cookie);
            assert_eq!(name(&format!("{host}\nx-forwarded-for: 10.0.0.7")), None);
        }
        for host in ["", "a.test", "localhost.a.test", "127.0.0.1.a.test:80", "localhost:80@a.test", "127.0.0.12:80"] {
            assert_eq!(name(host), None, "{host}");
        }
    }

    #[test]
    fn the_proxys_port_takes_only_a_listed_origin_over_https() {
        let name = |host: &str, rest: &str| cookie_name(Entrance::Proxy, &format!("host: {host}\n{rest}"));
        let https = "x-forwarded-proto: https";
        assert_eq!(name("a.test", https).unwrap(), "__Secure-driga-443");
        assert_eq!(name("[::1]:8443", https).unwrap(), "__Secure-driga-8443");
        for host in ["b.test", "a.test:8443", "127.0.0.1:7417", "localhost", "a.test\nhost: b.test"] {
            assert_eq!(name(host, &format!("{https}\nx-forwarded-host: a.test")), None, "{host}");
        }
        // Tailscale Serve sends no such header for plain HTTP, and Caddy sends "http".
        for rest in ["", "x-forwarded-proto: http", "x-forwarded-proto: https, http", &format!("{https}\n{https}")] {
            assert_eq!(name("a.test", rest), None, "{rest}");
        }
    }
}
