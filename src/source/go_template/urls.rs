//! Sprig's `urlParse` and `urlJoin`, after Go's `net/url`.

use percent_encoding::percent_decode_str;

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::{Element, Map, Value};
use super::{Result, unicode, unsupported};

pub const FUNCTIONS: &[Function] =
    &[("urlParse", Exactly(1), |a| parse(a.text(0)?)), ("urlJoin", Exactly(1), |a| Ok(join(&a.dict(0)?)?.into()))];

/// The marks that need no escape in a host.
const HOST_MARKS: &str = "!$&'()*+,;=:[]<>\"";

fn is_kept(c: char, marks: &str) -> bool {
    c.is_ascii_alphanumeric() || "-_.~".contains(c) || marks.contains(c)
}

/// Percent-encodes all but letters, digits, `-_.~` and `marks`.
pub fn escaped(text: &str, marks: &str) -> String {
    let written = |byte: u8| if is_kept(byte.into(), marks) { char::from(byte).into() } else { format!("%{byte:02X}") };
    text.bytes().map(written).collect()
}

fn unescaped(text: &str) -> Result<String> {
    let starts_with_hex = |part: &str| part.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(starts_with_hex) {
        return Err("invalid URL escape".into());
    }
    unicode::text_of(percent_decode_str(text).collect::<Vec<_>>())
}

/// Escaped as Go would write it.
fn user_info(text: &str) -> Result<String> {
    if !text.chars().all(|c| is_kept(c, ":!$&'()*+,;=%@")) {
        return Err("invalid userinfo".into());
    }
    let parts = text.splitn(2, ':').map(|part| Ok(escaped(&unescaped(part)?, "$&+,;=")));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

/// Without the port and brackets.
fn host_name(host: &str) -> Result<&str> {
    let port = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let name = port.map_or(host, |(name, _)| name);
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) if address.parse::<std::net::Ipv6Addr>().is_ok() => Ok(address),
        _ if name.chars().all(|c| !c.is_ascii() || is_kept(c, HOST_MARKS)) && !name.contains([':', '[', ']']) => {
            Ok(name)
        }
        _ => unsupported("a URL whose host is malformed or has escapes"),
    }
}

fn parse(url: &str) -> Result<Value> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.contains(|c: char| c.is_ascii_control()) {
        return Err("invalid control character in URL".into());
    }
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = url.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", url));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            let (authority, path) = unicode::split_while(rest, |c| c != '/');
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if unicode::split_while(rest, |c| c != '/').0.contains(':') => {
            return Err("first path segment in URL cannot contain colon".into());
        }
        _ => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts = [
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("userinfo", user_info(user)?.into()),
        ("host", host.into()),
        ("hostname", host_name(host)?.into()),
        ("path", unescaped(path)?.into()),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", unescaped(fragment)?.into()),
    ];
    Ok(Value::map(Element::Any, parts))
}

fn join(parts: &Map) -> Result<String> {
    let part = |key: &str| match parts.get(key) {
        None => Ok(String::new()),
        Some(Value::Text(text)) => Ok(text.to_string()),
        Some(other) => Err(format!("its {key} is {}, not string", other.type_name())),
    };
    let marked = |before: &str, text: &str, after: &str| {
        if text.is_empty() { String::new() } else { format!("{before}{text}{after}") }
    };
    let (scheme, opaque) = (marked("", &part("scheme")?, ":"), part("opaque")?);
    let host = escaped(&part("host")?, HOST_MARKS);
    let authority = marked("", &user_info(&part("userinfo")?)?, "@") + &host;
    let path = Some(part("path")?).filter(|path| path != "*").map_or("*".into(), |path| escaped(&path, "$&+,/:;=@"));
    let first_segment = unicode::split_while(&path, |c| c != '/').0;
    let middle = match (scheme.is_empty() && authority.is_empty(), first_segment) {
        _ if !opaque.is_empty() => opaque,
        (true, segment) if segment.contains(':') => format!("./{path}"),
        (true, _) => path,
        (false, segment) if !segment.is_empty() && !host.is_empty() => format!("//{authority}/{path}"),
        (false, _) => marked("//", &(authority + &path), ""),
    };
    let fragment = escaped(&part("fragment")?, "$&+,/:;=?@!()*");
    Ok(scheme + &middle + &marked("?", &part("query")?, "") + &marked("#", &fragment, ""))
}
