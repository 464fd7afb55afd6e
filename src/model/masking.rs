//! Hides credentials in text that programs in the cluster wrote, such as logs and termination messages.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::secret::{self, HIDDEN};
use super::{JsonExt, Object, container};

const SECRET_NAME: &str = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|(?:api|access|account|private|secret|signing|encryption|license|master)[-_ ]?key|authorization|cookie|signature)";

/// In each, the group `value` is what is hidden.
const SHAPES: [&str; 11] = [
    r"\b(?:mysql|mariadb)[\w-]*\s(?:[^;|]*?\s)?-p(?<value>\S+)",
    r"\b(?:redis-cli\s(?:[^;|]*?\s)?-a|(?:sshpass|login)\s(?:[^;|]*?\s)?-p)\s+(?<value>\S+)",
    r"\bcurl\s(?:[^;|]*?\s)?(?:-u|--user)[\s=]*[^\s:]+:(?<value>\S+)",
    r"(?i)<[\w:-]*(?:password|passwd|secret|token|apikey)>(?<value>[^<]+)</",
    r#"(?i)\b[a-z][a-z0-9+.-]*://[^\s/:@]*:(?<value>[^\s"']+)@"#,
    r"\b[\w.-]+:(?<value>[^\s/]+)@(?:tcp|unix)\(",
    r"\b(?:[Bb]earer|Basic)\s+(?<value>[\w+/.~-]*[0-9A-Z][\w+/.~-]{7,}=*)",
    r"(?<value>\beyJ[\w-]{8,}\.[\w-]{4,}(?:\.[\w-]*)?)",
    r"(?<value>\b(?:(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hv[sb]\.|npm_|hf_|[sr]k_(?:live|test)_|whsec_|SG\.)[\w.-]{12,}|sk-[\w-]{20,}))",
    r"(?<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*)",
    r"(?i)(?:^|\s)--[\w-]*(?:password|token|secret|api-key)\s+(?<value>[^\s-]\S*)",
];

/// After `password:` these begin a sentence, and are no value.
const PROSE: [&str; 30] = [
    "a",
    "access",
    "authentication",
    "cannot",
    "connection",
    "context",
    "could",
    "denied",
    "empty",
    "error",
    "expired",
    "failed",
    "false",
    "forbidden",
    "incorrect",
    "invalid",
    "is",
    "missing",
    "must",
    "no",
    "none",
    "not",
    "null",
    "permission",
    "required",
    "the",
    "true",
    "unable",
    "unauthorized",
    "yes",
];

static SHAPE_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| SHAPES.into_iter().map(pattern).collect());
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"\\"[^\\"]+\\"|"(?:[^"\\]|\\.)+"|'[^']+'"#;
    pattern(&format!(
        r#"(?i)(?<name>{SECRET_NAME})(?:\\?["']?\s*(?:=>?|:)\s*(?<quoted>{quoted})|(?<sign>=|\s=\s|["']?:\s*)(?:(?:bearer|basic|token)\s+)?(?<value>[^\s"'&;(]\S*))"#
    ))
});
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/_-]{30,}={0,2}"));
static SECRET_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){SECRET_NAME}$")));

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile each")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Hides whatever is shaped like a credential.
pub fn credentials(text: &str) -> String {
    let mut text = text.to_owned();
    for shape in SHAPE_PATTERNS.iter() {
        text = shape.replace_all(&text, |found: &Captures<'_>| without(found, "value")).into_owned();
    }
    let assigned = ASSIGNMENT.replace_all(&text, |found: &Captures<'_>| match found.name("value") {
        None => without(found, "quoted"),
        Some(value)
            if found["sign"].ends_with(": ") && is_prose(&found["name"], value.as_str(), &text[value.end()..]) =>
        {
            found[0].to_owned()
        }
        Some(_) => without(found, "value"),
    });
    let hide_random = |word: &Captures<'_>| if looks_random(&word[0]) { HIDDEN } else { &word[0] }.to_owned();
    LONG_WORD.replace_all(&assigned, hide_random).into_owned()
}

fn without(found: &Captures<'_>, group: &str) -> String {
    let (whole, Some(secret)) = (found.get_match(), found.name(group)) else { return found[0].to_owned() };
    let text = whole.as_str();
    format!("{}{HIDDEN}{}", &text[..secret.start() - whole.start()], &text[secret.end() - whole.start()..])
}

/// Errors are chained with colons, as in `cannot get token: dial tcp`.
fn is_prose(name: &str, word: &str, rest: &str) -> bool {
    let word = word.trim_end_matches([':', ',', '.', ')']);
    let is_status = word.len() == 3 && word.parse::<u16>().is_ok();
    let is_plain = word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) && !word.contains(char::is_numeric);
    let is_password = name.to_lowercase().starts_with(['p']);
    PROSE.contains(&&*word.to_lowercase()) || ((is_plain || is_status) && !is_password && !rest.trim().is_empty())
}

/// In a generated key, upper case, lower case and digits follow each other far more often than in a name or a path.
fn looks_random(word: &str) -> bool {
    let class = |c: &u8| (c.is_ascii_uppercase(), c.is_ascii_digit());
    let letters: Vec<u8> = word.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let changes = letters.windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    let share = |test: fn(&u8) -> bool| letters.iter().filter(|c| test(c)).count() * 100 / letters.len().max(1);
    changes * 5 >= letters.len() * 2 && share(u8::is_ascii_uppercase) >= 22 && share(u8::is_ascii_lowercase) >= 15
}

/// The values of the Secrets in the source, in each spelling that a program may print.
#[derive(Clone, Default, PartialEq)]
pub struct SecretValues(BTreeSet<String>);

impl std::fmt::Debug for SecretValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} hidden values", self.0.len())
    }
}

impl SecretValues {
    pub fn add(&mut self, secret: &Value) {
        self.0.extend(secret::spellings(secret));
    }

    /// Also the values of the pod's variables that are named like a credential.
    #[must_use]
    pub fn with_variables_of(&self, pod: &Object) -> Self {
        let mut values = self.clone();
        for variable in container::of(pod).iter().flat_map(|container| container.spec.list("/env")) {
            let value = variable.text("/value");
            if value.len() > secret::SHORTEST_SCRUBBED + 1 && SECRET_VARIABLE.is_match(variable.text("/name")) {
                values.0.insert(value.to_owned());
            }
        }
        values
    }

    /// Hides these values, and whatever is shaped like a credential.
    pub fn mask(&self, text: &str) -> String {
        credentials(&self.hide(text))
    }

    pub fn hide(&self, text: &str) -> String {
        secret::without(text, self.0.iter().map(String::as_str))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_shaped_like_a_credential_is_hidden() {
        for text in [
            "cannot reach postgres://shop:hunter2@db:5432/shop",
            "dial redis://:p@ss/hunter2@cache",
            "shop:hunter2@tcp(db:3306)/shop",
            "DB_PASSWORD=hunter2 was refused",
            "password: hunter2 for user shop",
            "api_key = hunter2",
            r#"{"clientSecret" : "a hunter2 b"}"#,
            r#"msg="body {\"token\":\"hunter2\"}""#,
            "GET /?access_token=hunter2&x=1",
            "Authorization: Bearer hunter2",
            "sent Bearer abc1hunter2xyz to it",
            "run --db-password hunter2",
            "+ mysql -uroot -phunter2 shop",
            "redis-cli -h cache -a hunter2 ping",
            "curl -s -u admin:hunter2 http://x",
            "<password>hunter2</password>",
            "jwt eyJhbGciOiJIUzI1NiJ9.hunter2.c2ln",
            "ghp_hunter2abcdefghijklmnop",
            "-----BEGIN RSA PRIVATE KEY----- hunter2",
            "key wJalrXUtnFEMI/K7MDENG/bPxRfiCYhunter2EX4MpLeK3y",
        ] {
            let masked = credentials(text);
            assert!(!masked.contains("hunter2") && masked.contains(HIDDEN), "{masked}");
            assert_eq!(credentials(&masked), masked);
        }
        assert_eq!(credentials("at postgres://shop:hunter2@db:5432/x"), "at postgres://shop:(hidden)@db:5432/x");
    }

    #[test]
    fn ordinary_messages_stay_whole() {
        for text in [
            "FATAL: password authentication failed for user shop",
            "Access denied for user 'shop'@'10.0.0.1' (using password: YES)",
            "failed to fetch token: dial tcp 10.0.0.1:443: connection refused",
            "failed to fetch anonymous token: 401 Unauthorized",
            r#"MountVolume.SetUp failed for volume "token" : secret "creds" not found"#,
            "couldn't find key db-password in Secret shop/creds",
            "pulling 127.0.0.1:5000/x@sha256:0f3a9c1d2e4b5a697887766554433221100ffeeddccbbaa99887766554433221",
            "at com/example/AbstractAutowireCapableBeanFactory2/initializeBean",
            "Basic authentication is required",
            "mysql --port 3306 is not ready",
        ] {
            assert_eq!(credentials(text), text);
        }
    }

    #[test]
    fn the_values_of_a_secret_and_of_telling_variables_are_hidden() {
        let mut values = SecretValues::default();
        values.add(&json!({"kind": "Secret", "data": {"a": "c3dvcmRmaXNo"}, "stringData": {"b": "one two\nthree"}}));
        let env = json!([{"name": "DB_PASSWORD", "value": "opensesame"}, {"name": "HOST", "value": "database"}]);
        let pod = Object::new(json!({"spec": {"containers": [{"env": env}]}}));
        assert_eq!(
            values.with_variables_of(&pod).mask("swordfish, c3dvcmRmaXNo, one two, three, opensesame at database"),
            "(hidden), (hidden), (hidden), (hidden), (hidden) at database"
        );
    }
}
