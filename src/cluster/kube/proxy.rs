//! The URLs of proxies, and the proxy variables, read as kubectl reads them.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use crate::model::server_url::{host, is_https, is_loopback, parse, port, split_user};

#[derive(Clone)]
pub struct Proxy {
    pub url: Uri,
    /// The user and the password.
    pub login: Option<(String, String)>,
}

impl Proxy {
    pub fn parse(text: &str) -> Option<Self> {
        let url = parse(text)?;
        if !matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")) {
            return None;
        }
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = split_user(text.split_once("://").map_or(text, |(_, rest)| rest)).0.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (decoded(user), decoded(password))
        });
        let url = format!("{}://{}:{}", url.scheme_str()?, url.host()?, port(&url)).parse().ok()?;
        Some(Self { url, login })
    }

    /// Like kubectl, this ignores a variable that does not hold a URL.
    pub fn from_environment(server: &Uri) -> Option<Self> {
        let variable = |name: &str| {
            [name.to_uppercase(), name.to_owned()].iter().flat_map(std::env::var).find(|value| !value.is_empty())
        };
        if bypasses_proxy(server, &variable("no_proxy").unwrap_or_default()) {
            return None;
        }
        Self::parse(&variable(if is_https(server) { "https_proxy" } else { "http_proxy" })?)
    }

    pub fn is_socks(&self) -> bool {
        matches!(self.url.scheme_str(), Some("socks5" | "socks5h"))
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.login.as_ref()?;
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))).ok()
    }
}

fn bypasses_proxy(server: &Uri, no_proxy: &str) -> bool {
    let (host, port) = (host(server), port(server));
    is_loopback(&host) || no_proxy.to_lowercase().split(',').any(|entry| entry_matches(entry.trim(), &host, port))
}

fn entry_matches(entry: &str, host: &str, port: u16) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    // An entry with another port keeps it, and then matches no host.
    let name = entry.strip_suffix(&format!(":{port}")).filter(|_| entry.parse::<IpAddr>().is_err()).unwrap_or(entry);
    match ip {
        _ if entry == "*" => true,
        _ if name.is_empty() => false,
        Some(ip) => name.trim_matches(['[', ']']).parse() == Ok(ip),
        None if name.starts_with('.') || name.starts_with("*.") => host.ends_with(name.trim_start_matches('*')),
        None => host == name || host.ends_with(&format!(".{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, bypasses) in [
            ("localhost:6443", "", true),
            ("[::1]:6443", "", true),
            ("api.example.com", ",", false),
            ("api.example.com", "other, *", true),
            ("api.example.com", "EXAMPLE.com", true),
            ("api.example.com", "*.example.com", true),
            ("example.com", ".example.com", false),
            ("badexample.com", "example.com", false),
            ("example.com", "example.com:443", true),
            ("example.com:6443", "example.com:443", false),
            ("10.1.2.3:6443", "10.0.0.0/8", true),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("10.1.2.3", "2.3", false),
            ("[fd00::443]", "fd00::443", true),
            ("[fd00::1]", "[fd00::1]:443", true),
        ] {
            assert_eq!(
                bypasses_proxy(&parse(&format!("https://{server}")).unwrap(), no_proxy),
                bypasses,
                "{server} {no_proxy}"
            );
        }
    }
}
