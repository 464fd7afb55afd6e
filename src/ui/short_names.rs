//! Shortens an app's name and keeps what tells it from the others, wherever in the name that is.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

use super::text::fit_name;
use crate::model::AppName;

/// Words beyond these stay.
const MOST_WORDS: usize = 64;

#[derive(Default)]
pub struct ShortNames {
    all: Vec<AppName>,
    widest: usize,
    known: RefCell<HashMap<(AppName, usize), String>>,
}

impl ShortNames {
    pub fn among(all: Vec<AppName>) -> Self {
        Self { widest: all.iter().map(|app| app.as_str().width()).max().unwrap_or(0), all, known: RefCell::default() }
    }

    pub fn fit(&self, app: &AppName, width: usize) -> String {
        if self.widest.max(app.as_str().width()) <= width {
            return app.to_string();
        }
        let others = self.all.iter().filter(|other| *other != app).map(AppName::as_str);
        let mut known = self.known.borrow_mut();
        known.entry((app.clone(), width)).or_insert_with(|| shortened(app.as_str(), others, width)).clone()
    }
}

/// Leaves out the words that most others have too, as long as the rest fits no other name.
fn shortened<'a>(name: &str, others: impl Iterator<Item = &'a str>, width: usize) -> String {
    let words: Vec<&str> = name.splitn(MOST_WORDS, '-').collect();
    let (mut shared, mut differences, mut prefix) = (vec![0usize; words.len()], Vec::new(), None);
    for other in others {
        let theirs: Vec<&str> = other.splitn(MOST_WORDS, '-').collect();
        shared.iter_mut().zip(&words).for_each(|(count, word)| *count += usize::from(theirs.contains(word)));
        let common = words.iter().zip(&theirs).take_while(|(own, other)| own == other).count();
        prefix = Some(common.min(prefix.unwrap_or(words.len() - 1)).min(theirs.len() - 1));
        let differing = (0..words.len()).filter(|&at| theirs.get(at) != Some(&words[at]));
        differences.extend((theirs.len() == words.len()).then(|| differing.fold(0u64, |bits, at| bits | 1 << at)));
    }
    let mut order: Vec<usize> = (0..words.len()).collect();
    order.sort_by_key(|&at| (Reverse(shared[at]), words[at].len(), at));
    order.pop();
    // What all names begin with goes from all of them, so that they line up.
    let mut dropped = (1u64 << prefix.unwrap_or(0)) - 1;
    for at in order.into_iter().filter(|&at| shared[at] > 0) {
        let next = dropped | 1 << at;
        if without(&words, dropped).width() > width && differences.iter().all(|differing| differing & !next != 0) {
            dropped = next;
        }
    }
    fit_name(&without(&words, dropped), width)
}

fn without(words: &[&str], dropped: u64) -> String {
    let mut text = String::new();
    for (at, word) in words.iter().enumerate() {
        match (dropped >> at & 1 == 1, text.ends_with('…')) {
            (true, true) => {}
            (true, false) => text.push('…'),
            (false, is_after_gap) => text.extend([if is_after_gap || at == 0 { "" } else { "-" }, word]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_tell_names_apart_stay() {
        let name = |service: &str, stage: &str| {
            AppName::from_cluster(&format!("acme-platform-{service}-service-{stage}-eu-west"))
        };
        let all = vec![name("cart", "prod"), name("cart", "test"), name("search", "prod"), name("search", "test")];
        let names = ShortNames::among(all.clone());
        assert_eq!(names.fit(&all[0], 12), "…cart…prod…");
        assert_eq!(names.fit(&all[3], 30), "…search-service-test-eu-west");
        assert_eq!(names.fit(&all[0], 39), "…cart-service-prod-eu-west");
        assert_eq!(ShortNames::default().fit(&all[0], 15), "acme-plat…-west");
    }
}
