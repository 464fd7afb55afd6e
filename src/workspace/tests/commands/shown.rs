//! Reads a command's output as the operator does.

/// An object's line in a plan, with the lines that are indented below it.
#[derive(Debug)]
pub struct Entry {
    /// Where it starts in the output.
    pub position: usize,
    /// `+` create, `~` update, `!` recreate, `-` delete, `=` unchanged.
    pub sign: char,
    /// `KIND/NAME` or `KIND/NAMESPACE/NAME`.
    pub id: String,
    pub details: String,
}

pub fn entries(output: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let (mut position, mut open_indent) = (0, None);
    for line in output.split_inclusive('\n') {
        let indent = line.len() - line.trim_start().len();
        let words: Vec<&str> = line.split_whitespace().collect();
        match (entries.last_mut(), &words[..]) {
            (Some(entry), _) if open_indent.is_some_and(|open| indent > open) => entry.details.push_str(line),
            (_, [sign @ ("+" | "~" | "!" | "-" | "=" | "*"), id, rest @ ..]) if id.contains('/') => {
                let sign = sign.chars().next().unwrap();
                entries.push(Entry { position, sign, id: (*id).to_owned(), details: format!("{}\n", rest.join(" ")) });
                open_indent = Some(indent);
            }
            _ => open_indent = None,
        }
        position += line.len();
    }
    entries
}

/// Whether the text has this name as a word of its own. No two objects of a case share a name.
pub fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).any(|word| word.trim_end_matches('.') == name)
}

/// The flags for consent that an error asks for, each with its value.
pub fn requested_flags(output: &str) -> Vec<String> {
    let mut flags = Vec::new();
    for fix in output.lines().filter_map(|line| line.trim().strip_prefix("fix:")) {
        let mut words = fix.split_whitespace().map(|word| word.trim_end_matches([',', ';', '.', ':']));
        while let Some(word) = words.next() {
            match word {
                "--confirm" => flags.extend(words.next().map(|name| format!("--confirm={name}"))),
                "--adopt" | "--allow-mass-prune" => flags.push(word.to_owned()),
                _ => {}
            }
        }
    }
    flags.sort();
    flags.dedup();
    flags
}
