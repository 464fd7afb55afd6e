//! Which app waits for which, by number.

use std::collections::BTreeSet;

use crate::model::AppName;
use crate::model::relations::AppRelations;

#[derive(Default)]
pub struct Topology {
    /// Sorted.
    pub apps: Vec<AppName>,
    pub projects: Vec<String>,
    /// None for an app of the home cluster.
    pub clusters: Vec<Option<String>>,
    /// For each app, the length of the longest chain before it.
    pub layers: Vec<usize>,
    needs: Vec<Vec<usize>>,
    /// For each app, all that it waits for, directly or not.
    pub upstream: Vec<BTreeSet<usize>>,
}

impl Topology {
    /// `apps` must be sorted. Records can hold a cycle, and an edge that would close one is left out.
    pub fn new<'a>(apps: impl Iterator<Item = (&'a AppName, &'a AppRelations)>) -> Self {
        let (apps, relations): (Vec<AppName>, Vec<&AppRelations>) =
            apps.map(|(app, relations)| (app.clone(), relations)).unzip();
        let count = apps.len();
        let mut needs: Vec<Vec<usize>> = relations
            .iter()
            .map(|relations| relations.upstream().filter_map(|needed| apps.binary_search(needed).ok()).collect())
            .collect();
        let (mut layers, mut upstream, mut is_placed) =
            (vec![0; count], vec![BTreeSet::new(); count], vec![false; count]);
        while let Some(unplaced) = is_placed.iter().position(|placed| !placed) {
            let free: Vec<usize> = (0..count)
                .filter(|&app| !is_placed[app] && needs[app].iter().all(|&needed| is_placed[needed]))
                .collect();
            for app in if free.is_empty() { vec![unplaced] } else { free } {
                needs[app].retain(|&needed| is_placed[needed]);
                layers[app] = needs[app].iter().map(|&needed| layers[needed] + 1).max().unwrap_or(0);
                // The apps of one wave all have the same upstream, so the first that is taken in covers the rest.
                let mut reached: BTreeSet<usize> = BTreeSet::new();
                let distinct: BTreeSet<&Vec<usize>> = needs[app].iter().map(|&needed| &needs[needed]).collect();
                distinct.into_iter().flatten().for_each(|&further| {
                    if reached.insert(further) {
                        reached.extend(&upstream[further])
                    }
                });
                reached.extend(&needs[app]);
                (upstream[app], is_placed[app]) = (reached, true);
            }
        }
        Self {
            projects: relations.iter().map(|relations| relations.project.clone()).collect(),
            clusters: Vec::new(),
            apps,
            layers,
            needs,
            upstream,
        }
    }

    pub fn index_of(&self, app: &AppName) -> Option<usize> {
        self.apps.binary_search(app).ok()
    }

    /// The chain of apps with the greatest sum of costs, first to last.
    pub fn critical_path(&self, cost: impl Fn(usize) -> usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.apps.len()).collect();
        order.sort_by_key(|&app| self.layers[app]);
        let (costs, mut best): (Vec<usize>, Vec<(usize, Option<usize>)>) =
            ((0..self.apps.len()).map(cost).collect(), vec![(0, None); self.apps.len()]);
        for &app in &order {
            let previous = self.needs[app]
                .iter()
                .copied()
                .filter(|&needed| best[needed].0 > 0)
                .max_by_key(|&needed| best[needed].0);
            best[app] = (costs[app] + previous.map_or(0, |previous| best[previous].0), previous);
        }
        let last = order.into_iter().filter(|&app| costs[app] > 0).max_by_key(|&app| best[app].0);
        let mut path: Vec<usize> = std::iter::successors(last, |&app| best[app].1).collect();
        path.reverse();
        path
    }
}
