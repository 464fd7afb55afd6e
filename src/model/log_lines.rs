//! Tells apart the lines of a log that are no message: stack frames and private keys.

pub fn is_a_stack_frame(line: &str) -> bool {
    let bare = line.trim_start();
    let is_indented = bare.len() < line.len();
    (is_indented && ["at ", "File \"", "from ", "... ", "/"].iter().any(|start| bare.starts_with(start)))
        || ["goroutine ", "created by "].iter().any(|start| bare.starts_with(start))
        || (bare.ends_with(')')
            && bare.split_once('(').is_some_and(|(name, _)| name.contains('.') && !name.contains(' ')))
}

/// Follows a log line by line, since a key in PEM form takes many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KeyBlock {
    #[default]
    Outside,
    Inside,
}

impl KeyBlock {
    /// Whether this line continues a private key. A message that only names the first line of one hides nothing.
    pub fn takes(&mut self, line: &str) -> bool {
        let is_base64 = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let (line, last_word) = (line.trim(), line.split_whitespace().last().unwrap_or_default());
        // A logger may put its prefix in front of each line.
        let is_body = (is_base64(last_word) && (last_word == line || last_word.len() >= 40 || line.ends_with('=')))
            || ["Proc-Type:", "DEK-Info:"].iter().any(|header| line.contains(header));
        let (begins, ends) = (line.contains("-----BEGIN") && line.contains("PRIVATE KEY"), line.contains("-----END"));
        let is_taken = *self == Self::Inside && (is_body || ends);
        *self = if (begins || is_taken) && !ends { Self::Inside } else { Self::Outside };
        is_taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(log: &str) -> Vec<bool> {
        let mut block = KeyBlock::default();
        log.lines().map(|line| block.takes(line)).collect()
    }

    #[test]
    fn a_key_ends_at_its_last_line_or_at_the_next_message() {
        let key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQ\nINFO ab+c==\n-----END EC PRIVATE KEY-----\ndone";
        assert_eq!(taken(key), [false, true, true, true, false]);
        assert_eq!(taken("expected -----BEGIN PRIVATE KEY-----\nFATAL no key\nbye"), [false; 3]);
    }
}
