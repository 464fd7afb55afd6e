//! One name for a repository, however it was cloned.

/// Drops the scheme, port and credentials, so that SSH and HTTPS clones agree and no token is recorded.
pub fn canonical(url: &str) -> String {
    name(url, false)
}

/// For a cache: two servers on one host are two repositories.
pub fn with_port(url: &str) -> String {
    name(url, true)
}

fn name(url: &str, keeps_port: bool) -> String {
    let (authority, path) = match url.split_once("://").map(|(_, rest)| after_user(rest)) {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => {
            let has_user = url.split('/').next().is_some_and(|start| start.contains('@') && start.contains(':'));
            let rest = if has_user { after_user(url) } else { url };
            rest.split_once(':').unwrap_or(("", rest))
        }
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = if keeps_port { host } else { host.split(':').next().unwrap_or_default() };
    let path = path.split('?').next().unwrap_or_default().trim_matches('/');
    format!("{}/{}", host.to_lowercase(), path.strip_suffix(".git").unwrap_or(path))
}

/// Takes the user, password and query out of every URL in a text.
pub fn without_credentials(text: &str) -> String {
    let (mut shown, mut rest) = (String::new(), text);
    // A tool that tries a URL as a path leaves one slash of the two.
    while let Some(colon) = rest.find(":/") {
        let (before, after) = rest.split_at(colon + if rest[colon..].starts_with("://") { 3 } else { 2 });
        let url = after_user(after);
        let (url, tail) =
            url.split_at(url.find(|c: char| c.is_whitespace() || "'\"`".contains(c)).unwrap_or(url.len()));
        shown.extend([before, url.split('?').next().unwrap_or_default()]);
        rest = tail;
    }
    shown + rest
}

/// `rest` starts after a URL's scheme. A password may hold a slash that nobody has escaped.
fn after_user(rest: &str) -> &str {
    let url = rest.split(char::is_whitespace).next().unwrap_or_default();
    let authority = url.split('/').next().unwrap_or_default();
    let is_no_port = |(_, port): (&str, &str)| port.parse::<u16>().is_err() && !authority.starts_with('[');
    let is_cut_short = !authority.contains('@') && authority.split_once(':').is_some_and(is_no_port);
    (if is_cut_short { url } else { authority }).rfind('@').map_or(rest, |at| &rest[at + 1..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn clones_of_one_repository_agree_and_hold_no_credentials() {
        for url in [
            "git@example.com:team/shop.git",
            "https://user:token@Example.com/team/shop/",
            "https://user:to/ken@example.com/team/shop",
            "user:token@example.com:team/shop",
            "ssh://git@example.com:2222/team/shop.git",
        ] {
            assert_eq!(super::canonical(url), "example.com/team/shop");
        }
    }
}
