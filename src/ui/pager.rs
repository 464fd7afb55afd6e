//! A page of text over the board: what it shows and how far it is scrolled.

use std::cell::{Cell, RefCell};

use super::log_choice::LogChoice;
use crate::keys::Motion;
use crate::model::ObjectId;

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    Details(ObjectId),
    Yaml(ObjectId),
    Diff(ObjectId),
    Logs(ObjectId),
    Describe(ObjectId),
    /// Why this object is stuck.
    Chain(ObjectId),
    /// One of the Problems view, by its key.
    Problem(String),
    Why,
    Help,
    /// Those of the demo.
    Incidents,
}

impl Page {
    pub fn object(&self) -> Option<&ObjectId> {
        match self {
            Self::Details(id)
            | Self::Yaml(id)
            | Self::Diff(id)
            | Self::Logs(id)
            | Self::Describe(id)
            | Self::Chain(id) => Some(id),
            Self::Problem(_) | Self::Why | Self::Help | Self::Incidents => None,
        }
    }
}

/// Drawing decides how many lines there are, so it leaves the bounds here for the keys to use.
#[derive(Debug, Default)]
pub struct Scroll {
    top: usize,
    last_top: Cell<usize>,
    height: Cell<usize>,
    /// At the end, it stays at the end as lines are added.
    follows_end: bool,
}

impl Scroll {
    pub fn apply(&mut self, motion: Motion) {
        self.top = motion.along(self.top, self.last_top.get(), self.height.get().saturating_sub(1).max(1));
        if self.follows_end && self.top == self.last_top.get() {
            self.top = usize::MAX;
        }
    }

    pub fn top(&self) -> usize {
        self.top.min(self.last_top.get())
    }

    pub fn go_to(&mut self, line: usize) {
        self.top = line;
    }

    /// The range to draw of `lines` lines in `height` rows.
    pub fn window(&self, lines: usize, height: usize) -> std::ops::Range<usize> {
        self.last_top.set(lines.saturating_sub(height));
        self.height.set(height);
        let top = self.top.min(self.last_top.get());
        top..lines.min(top + height)
    }
}

pub struct Pager {
    pub page: Page,
    pub scroll: Scroll,
    pub search: String,
    /// Only for [`Page::Logs`].
    pub log: LogChoice,
    /// The lines as last drawn, in lower case.
    pub drawn: RefCell<Vec<String>>,
    /// The same, as they are and without wrapping.
    pub text: RefCell<Vec<String>>,
}

impl Pager {
    pub fn new(page: Page) -> Self {
        let follows_end = matches!(page, Page::Logs(_));
        Self {
            page,
            scroll: Scroll { top: if follows_end { usize::MAX } else { 0 }, follows_end, ..Scroll::default() },
            search: String::new(),
            log: LogChoice::default(),
            drawn: RefCell::default(),
            text: RefCell::default(),
        }
    }

    /// What a key acts on. On the log page that is the pod whose log is shown.
    pub fn object(&self) -> Option<&ObjectId> {
        self.log
            .current()
            .filter(|candidate| candidate.pod.is_some())
            .map(|candidate| &candidate.id.pod)
            .or(self.page.object())
    }

    /// Scrolls to the next match, `skip` lines or more from the top in that direction. False if there is none.
    pub fn find(&mut self, forwards: bool, skip: usize) -> bool {
        let (lines, needle) = (self.drawn.borrow(), self.search.to_lowercase());
        let (count, top) = (lines.len(), self.scroll.top.min(lines.len()));
        let mut order =
            (skip..count + skip).map(|step| if forwards { top + step } else { top + 2 * count - step } % count);
        let found = order.find(|&at| lines[at].contains(&needle));
        self.scroll.top = found.unwrap_or(self.scroll.top);
        found.is_some()
    }
}
