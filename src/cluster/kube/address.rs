//! The URLs of servers and proxies, and the proxy variables, read as kubectl reads them.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

/// The result has a host, and no user or password. As for kubectl, the default scheme is http, even with a CA.
pub fn parse(text: &str) -> Option<Uri> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let url: Uri = format!("{}://{}", scheme.to_lowercase(), split_user(rest).1).parse().ok()?;
    let host = url.host().filter(|host| !host.is_empty())?;
    // The parser takes a port that is not a number for no port.
    let has_good_port = url.port().is_some() || url.authority()?.as_str().trim_end_matches(':') == host;
    (has_good_port && !scheme.is_empty()).then_some(url)
}

/// The URL as it may be shown.
pub fn without_password(text: &str) -> String {
    match text.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", split_user(rest).1),
        None => split_user(text).1.to_owned(),
    }
}

/// Splits `user:password@host/path` at the `@`.
fn split_user(text: &str) -> (Option<&str>, &str) {
    let authority = text.split('/').next().unwrap_or_default();
    match authority.rfind('@') {
        Some(at) => (Some(&text[..at]), &text[at + 1..]),
        None => (None, text),
    }
}

/// An IPv6 address comes without its brackets.
pub fn host(url: &Uri) -> String {
    url.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

pub fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(match url.scheme_str() {
        Some("https") => 443,
        Some("http") => 80,
        _ => 1080,
    })
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Whether these are two spellings of one server's URL.
pub fn is_same_server(one: &str, other: &str) -> bool {
    let key = |text: &str| {
        let url = parse(text)?;
        let host = if is_loopback(&host(&url)) { "localhost".to_owned() } else { host(&url) };
        let port = url.port_u16().filter(|port| ![80, 443].contains(port));
        Some((host.trim_end_matches('.').to_owned(), port, url.path().trim_end_matches('/').to_owned()))
    };
    key(one).is_some() && key(one) == key(other)
}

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

    #[test]
    fn what_is_not_a_url_is_refused() {
        for text in ["", "/path", "https://", "a b", "host:port", "host:99999", "://host", ":6443", "é"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
