//! The order of the app list, which holds still while the operator works in it.

use std::cell::Cell;
use std::time::Duration;

use super::short_names::ShortNames;
use crate::diagnose::describe::Tone;
use crate::drivers::AppView;
use crate::model::AppName;

/// For this long after a key, an app that has got better keeps its place.
pub const HOLD_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    WorstFirst,
    Name,
    Project,
    Cluster,
}

/// Which apps may change their place when their state changes. The selected one never does while any is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    Free,
    AllButSelected,
    OnlyUp,
    None,
}

#[derive(Default)]
pub struct AppList {
    pub sort: Sort,
    pub has_focus: bool,
    pub short_names: ShortNames,
    /// The urgency that each app is sorted by, in the order of their names. None while it has no state yet.
    ranks: Vec<(AppName, Option<u8>)>,
    /// As last drawn: the first row, and the selected app with its position.
    window: Cell<(usize, Option<(AppName, usize)>)>,
}

/// Lower is more in need of a look.
pub fn urgency(app: &dyn AppView) -> u8 {
    match app.badge().tone {
        Tone::Busy if app.is_busy() => 0,
        Tone::Bad => 1,
        Tone::Busy => 2,
        Tone::Good => 4,
        _ => 3,
    }
}

impl Sort {
    pub fn next(self) -> Self {
        match self {
            Self::WorstFirst => Self::Name,
            Self::Name => Self::Project,
            Self::Project => Self::Cluster,
            Self::Cluster => Self::WorstFirst,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::WorstFirst => "worst first",
            Self::Name => "by name",
            Self::Project => "by project",
            Self::Cluster => "by cluster",
        }
    }
}

impl AppList {
    /// `apps` are all that there are, in the order of their names.
    pub fn arrange(
        &mut self,
        apps: &[Box<dyn AppView + '_>],
        selected: Option<&AppName>,
        movement: Movement,
        is_listed: impl Fn(&dyn AppView) -> bool,
    ) -> Vec<AppName> {
        if !self.ranks.iter().map(|(name, _)| name).eq(apps.iter().map(|app| app.name())) {
            let known = |name: &AppName| self.ranks[self.ranks.binary_search_by(|(it, _)| it.cmp(name)).ok()?].1;
            self.ranks = apps.iter().map(|app| (app.name().clone(), known(app.name()))).collect();
            self.short_names = ShortNames::among(apps.iter().map(|app| app.name().clone()).collect());
        }
        let mut listed = Vec::with_capacity(apps.len());
        for ((name, rank), app) in self.ranks.iter_mut().zip(apps) {
            let now = urgency(&**app);
            let held = match (*rank, movement) {
                (None, _) | (_, Movement::Free) => now,
                (Some(old), _) if Some(&*name) == selected => old,
                (Some(old), Movement::None) => old,
                (Some(old), Movement::OnlyUp) => old.min(now),
                (_, Movement::AllButSelected) => now,
            };
            *rank = (rank.is_some() || !app.is_planning()).then_some(held);
            listed.extend(is_listed(&**app).then_some((held, app)));
        }
        match self.sort {
            Sort::WorstFirst => listed.sort_by_key(|(rank, _)| *rank),
            Sort::Name => {}
            Sort::Project => listed.sort_by_key(|(_, app)| &app.relations().project),
            Sort::Cluster => listed.sort_by_key(|(_, app)| app.cluster()),
        }
        listed.into_iter().map(|(_, app)| app.name().clone()).collect()
    }

    /// For when the operator asks for an order.
    pub fn sort_again(&mut self, sort: Sort) {
        self.sort = sort;
        self.ranks.iter_mut().for_each(|(_, rank)| *rank = None);
        self.window.take();
    }

    /// The first row to draw. It scrolls as little as it can, and with the selected app when others pass that.
    pub fn first_row(&self, listed: &[AppName], selected: usize, height: usize) -> usize {
        let first = match self.window.take() {
            (first, Some((app, at))) if first > 0 && listed.get(selected) == Some(&app) => {
                (first + selected).saturating_sub(at)
            }
            (first, _) => first,
        };
        let first =
            first.max((selected + 1).saturating_sub(height)).min(selected).min(listed.len().saturating_sub(height));
        self.window.set((first, listed.get(selected).map(|app| (app.clone(), selected))));
        first
    }
}
