//! The URLs of servers, read as kubectl reads them.

use std::net::IpAddr;

use http::Uri;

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
pub fn split_user(text: &str) -> (Option<&str>, &str) {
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

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// The same for every spelling of one server's URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServerKey(String, Option<u16>, String);

pub fn key(text: &str) -> Option<ServerKey> {
    let url = parse(text)?;
    let host = if is_loopback(&host(&url)) { "localhost".to_owned() } else { host(&url) };
    let port = url.port_u16().filter(|port| ![80, 443].contains(port));
    Some(ServerKey(host.trim_end_matches('.').to_owned(), port, url.path().trim_end_matches('/').to_owned()))
}

pub fn is_same_server(one: &str, other: &str) -> bool {
    key(one).is_some() && key(one) == key(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_a_url_is_refused() {
        for text in ["", "/path", "https://", "a b", "host:port", "host:99999", "://host", ":6443", "é"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
