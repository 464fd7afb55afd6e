//! A layered drawing, left to right, in terminal cells. An app takes one row, so that forty fit a small screen.

use std::collections::{BTreeMap, BTreeSet};

use unicode_width::UnicodeWidthStr;

use super::topology::Topology;
use crate::keys::Motion;
use crate::ui::short_names::ShortNames;
use crate::ui::text::fit_name;

/// A name gets the room that the layers leave it, within these bounds.
const NAME_WIDTHS: (usize, usize) = (28, 48);
/// The cursor, the state's symbol and a space.
pub const LABEL_MARGIN: usize = 3;
/// Beyond this, lines would hide everything and cost too much.
const MOST_WIRES: usize = 4000;

/// An app, or the folded apps of one project in one layer.
pub struct Shape {
    pub apps: Vec<usize>,
    pub label: String,
    pub layer: usize,
    pub x: usize,
    pub y: usize,
    pub seat: Seat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    InLayer,
    /// In the last layer, in the row of another shape that waits for the same.
    Beside {
        head: usize,
        column: usize,
    },
    /// It has no edge, and is in the grid below the rest.
    Alone,
}

pub struct Wishes<'a> {
    pub is_folded: &'a dyn Fn(usize) -> bool,
    pub names: &'a ShortNames,
    /// The columns and rows that are in view.
    pub room: (usize, usize),
}

/// An edge between two shapes, as its corners.
pub struct Wire {
    pub from: usize,
    pub to: usize,
    pub points: Vec<(usize, usize)>,
}

#[derive(Default)]
pub struct Layout {
    /// By layer.
    pub shapes: Vec<Shape>,
    pub wires: Vec<Wire>,
    pub width: usize,
    pub height: usize,
    pub omits_wires: bool,
}

/// A shape, or a place where the long edges of one shape pass through a layer.
#[derive(Clone, Default)]
struct Stop {
    layer: usize,
    row: usize,
    /// It has no row of its own in its layer.
    is_apart: bool,
    before: BTreeSet<usize>,
    after: BTreeSet<usize>,
}

impl Layout {
    pub fn new(topology: &Topology, shown: &[usize], wishes: &Wishes<'_>) -> Self {
        let mut shapes = shapes(topology, shown, wishes);
        let mut edges = essential_edges(topology, &shapes);
        let omits_wires = edges.len() > MOST_WIRES;
        edges.retain(|_| !omits_wires);
        if !omits_wires {
            assign_seats(&mut shapes, &edges, wishes.room);
            edges.retain(|(_, to)| shapes[*to].seat == Seat::InLayer);
        }
        let (mut stops, routes) = stops(&shapes, &edges);
        let layers = assign_rows(&mut stops);

        let (mut x, mut columns, mut tracks) = (0, Vec::new(), BTreeMap::new());
        for layer in &layers {
            let width = layer
                .iter()
                .filter_map(|&stop| shapes.get(stop))
                .map(|shape| shape.label.width() + LABEL_MARGIN)
                .max()
                .unwrap_or(0);
            let assigned = assign_tracks(layer, &stops);
            let count = assigned.values().max().map_or(0, |last| last + 1);
            tracks.extend(assigned.into_iter().map(|(stop, track)| (stop, x + width + 1 + track)));
            columns.push(x);
            x += width + count + 2;
        }
        for (shape, stop) in shapes.iter_mut().zip(&stops) {
            (shape.x, shape.y) = (columns.get(stop.layer).copied().unwrap_or(0), stop.row);
        }
        let height = stops.iter().filter(|stop| !stop.is_apart).map(|stop| stop.row + 1).max().unwrap_or(0);
        place_the_rest(&mut shapes, if height == 0 { 0 } else { height + 1 }, wishes.room.0);
        let wire = |route: Vec<usize>| {
            let (from, to) = (route[0], route[route.len() - 1]);
            let bends = route
                .windows(2)
                .filter_map(|hop| Some((*tracks.get(&hop[0])?, hop)))
                .flat_map(|(x, hop)| [(x, stops[hop[0]].row), (x, stops[hop[1]].row)]);
            let start = (shapes[from].x + shapes[from].label.width() + LABEL_MARGIN, shapes[from].y);
            Wire { from, to, points: [start].into_iter().chain(bends).chain([(shapes[to].x, shapes[to].y)]).collect() }
        };
        let wires = routes.into_iter().map(wire).collect();
        Self {
            height: shapes.iter().map(|shape| shape.y + 1).fold(height, usize::max),
            width: shapes.iter().map(|shape| shape.x + shape.label.width() + LABEL_MARGIN).max().unwrap_or(0),
            shapes,
            wires,
            omits_wires,
        }
    }

    /// Sideways, a shape that is joined to this one comes first.
    pub fn neighbour(&self, at: usize, motion: Motion) -> Option<usize> {
        let here = &self.shapes[at];
        let all = self.shapes.iter().enumerate();
        let is_joined = |other: usize| {
            self.wires.iter().any(|wire| [wire.from, wire.to] == [at, other] || [wire.to, wire.from] == [at, other])
        };
        let sideways = |side: std::cmp::Ordering| {
            let beside = all.clone().filter(|(_, shape)| shape.x.cmp(&here.x) == side);
            beside
                .min_by_key(|(other, shape)| {
                    (
                        (shape.seat == Seat::Alone) != (here.seat == Seat::Alone),
                        shape.x.abs_diff(here.x),
                        !is_joined(*other),
                        shape.y.abs_diff(here.y),
                    )
                })
                .map(|(other, _)| other)
        };
        match motion {
            Motion::Left => sideways(std::cmp::Ordering::Less),
            Motion::Right => sideways(std::cmp::Ordering::Greater),
            _ => {
                let mut column: Vec<(usize, &Shape)> = all.clone().filter(|(_, shape)| shape.x == here.x).collect();
                column.sort_by_key(|(_, shape)| shape.y);
                Some(column[motion.along(column.iter().position(|(other, _)| *other == at)?, column.len() - 1, 10)].0)
            }
        }
    }
}

fn shapes(topology: &Topology, shown: &[usize], wishes: &Wishes<'_>) -> Vec<Shape> {
    let mut groups: BTreeMap<(usize, &str, Option<usize>), Vec<usize>> = BTreeMap::new();
    for &app in shown {
        let key = (topology.layers[app], &*topology.projects[app], (!(wishes.is_folded)(app)).then_some(app));
        groups.entry(key).or_default().push(app);
    }
    // A filter can leave layers empty.
    let used: Vec<usize> = groups.keys().map(|(layer, ..)| *layer).collect::<BTreeSet<_>>().into_iter().collect();
    let columns = used.len().max(groups.len().div_ceil(wishes.room.1.max(1)) + usize::from(used.len() > 1)).max(1);
    let width = (wishes.room.0 / columns).saturating_sub(LABEL_MARGIN + 3).clamp(NAME_WIDTHS.0, NAME_WIDTHS.1);
    let fold = |project: &str, apps: &[usize]| {
        format!("{} ×{}", fit_name(if project.is_empty() { "apps" } else { project }, width - 6), apps.len())
    };
    let folds: Vec<String> =
        groups.iter().filter(|(_, apps)| apps.len() > 1).map(|(key, apps)| fold(key.1, apps)).collect();
    let shape = |((layer, project, _), apps): ((usize, &str, _), Vec<usize>)| {
        let first = |width: usize| wishes.names.fit(&topology.apps[apps[0]], width);
        let label = match topology.clusters.get(apps[0]) {
            _ if apps.len() > 1 => match fold(project, &apps) {
                // Its first name tells it from a fold that would look the same.
                label if folds.iter().filter(|other| **other == label).count() > 1 => {
                    format!("{label}: {}, …", first(width - 8))
                }
                label => label,
            },
            Some(Some(cluster)) => format!("{} ({cluster})", first(width)),
            _ => first(width),
        };
        Shape { apps, label, layer: used.partition_point(|used| *used < layer), x: 0, y: 0, seat: Seat::InLayer }
    };
    groups.into_iter().map(shape).collect()
}

fn column_width<'a>(shapes: impl Iterator<Item = &'a Shape>) -> usize {
    shapes.map(|shape| shape.label.width()).max().unwrap_or(0) + LABEL_MARGIN + 1
}

/// A parent's many children, and apps without edges, would make one column far taller than the screen.
fn assign_seats(shapes: &mut [Shape], edges: &[(usize, usize)], (width, height): (usize, usize)) {
    let mut sources = vec![Vec::new(); shapes.len()];
    edges.iter().for_each(|&(from, to)| sources[to].push(from));
    let joined: BTreeSet<usize> = edges.iter().flat_map(|&(from, to)| [from, to]).collect();
    let last = shapes.last().map_or(0, |shape| shape.layer);
    let mut siblings: BTreeMap<&Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (at, shape) in shapes.iter_mut().enumerate() {
        if !joined.contains(&at) {
            shape.seat = Seat::Alone;
        } else if shape.layer == last {
            siblings.entry(&sources[at]).or_default().push(at);
        }
    }
    let of_layer =
        |layer| column_width(shapes.iter().filter(|shape| shape.layer == layer && shape.seat != Seat::Alone));
    let fitting = width.saturating_sub((0..last).map(|layer| of_layer(layer) + 2).sum()) / of_layer(last);
    let columns = siblings.values().map(Vec::len).sum::<usize>().div_ceil(height.max(1)).min(fitting).max(1);
    for row in siblings.values().flat_map(|members| members.chunks(columns)) {
        (1..row.len()).for_each(|column| shapes[row[column]].seat = Seat::Beside { head: row[0], column });
    }
}

/// `top` is the first row below the layers.
fn place_the_rest(shapes: &mut [Shape], top: usize, width: usize) {
    let last = shapes.last().map_or(0, |shape| shape.layer);
    let beside = column_width(shapes.iter().filter(|shape| shape.layer == last && shape.seat != Seat::Alone));
    let alone = column_width(shapes.iter().filter(|shape| shape.seat == Seat::Alone));
    let (columns, mut placed) = ((width / alone).max(1), 0);
    for at in 0..shapes.len() {
        (shapes[at].x, shapes[at].y) = match shapes[at].seat {
            Seat::InLayer => continue,
            Seat::Beside { head, column } => (shapes[head].x + column * beside, shapes[head].y),
            Seat::Alone => (placed % columns * alone, top + placed / columns),
        };
        placed += usize::from(shapes[at].seat == Seat::Alone);
    }
}

/// Without the edges that a longer path implies.
fn essential_edges(topology: &Topology, shapes: &[Shape]) -> Vec<(usize, usize)> {
    let mut shape_of = vec![None; topology.apps.len()];
    shapes.iter().enumerate().for_each(|(index, shape)| shape.apps.iter().for_each(|&app| shape_of[app] = Some(index)));
    let upstream = |shape: &Shape| {
        shape
            .apps
            .iter()
            .flat_map(|&app| &topology.upstream[app])
            .filter_map(|&app| shape_of[app])
            .collect::<BTreeSet<usize>>()
    };
    let upstream: Vec<BTreeSet<usize>> = shapes.iter().map(upstream).collect();
    let mut edges = Vec::new();
    for (to, candidates) in upstream.iter().enumerate() {
        let mut implied = vec![false; shapes.len()];
        for &from in candidates.iter().rev() {
            if !implied[from] && edges.len() <= MOST_WIRES {
                edges.push((from, to));
                upstream[from].iter().for_each(|&further| implied[further] = true);
            }
        }
    }
    edges
}

/// The first stops are the shapes. Also gives each edge as the stops that it visits.
fn stops(shapes: &[Shape], edges: &[(usize, usize)]) -> (Vec<Stop>, Vec<Vec<usize>>) {
    let mut stops: Vec<Stop> = shapes
        .iter()
        .map(|shape| Stop { layer: shape.layer, is_apart: shape.seat != Seat::InLayer, ..Stop::default() })
        .collect();
    let (mut passes, mut routes) = (BTreeMap::new(), Vec::new());
    for &(from, to) in edges {
        let mut route = vec![from];
        for layer in shapes[from].layer + 1..shapes[to].layer {
            route.push(*passes.entry((from, layer)).or_insert_with(|| {
                stops.push(Stop { layer, ..Stop::default() });
                stops.len() - 1
            }));
        }
        route.push(to);
        for hop in route.windows(2) {
            stops[hop[0]].after.insert(hop[1]);
            stops[hop[1]].before.insert(hop[0]);
        }
        routes.push(route);
    }
    (stops, routes)
}

/// Moves each stop towards the mean row of its neighbours, sweeping right and left. Gives the stops of each layer.
fn assign_rows(stops: &mut [Stop]) -> Vec<Vec<usize>> {
    let mut layers = vec![Vec::new(); stops.iter().map(|stop| stop.layer + 1).max().unwrap_or(0)];
    stops
        .iter()
        .enumerate()
        .filter(|(_, stop)| !stop.is_apart)
        .for_each(|(index, stop)| layers[stop.layer].push(index));
    let tallest = layers.iter().map(Vec::len).max().unwrap_or(0);
    let height = tallest + if tallest > 20 { 0 } else { tallest / 4 };
    layers.iter().for_each(|layer| {
        layer.iter().enumerate().for_each(|(row, &stop)| stops[stop].row = row * height / layer.len())
    });
    for sweep in 0..9 {
        let rightwards = sweep % 2 == 0;
        for at in 0..layers.len() {
            let layer = if rightwards { at } else { layers.len() - 1 - at };
            let wanted = |stop: &Stop| {
                let anchors = if rightwards { &stop.before } else { &stop.after };
                (anchors.iter().map(|&anchor| stops[anchor].row * 16).sum::<usize>().checked_div(anchors.len()))
                    .unwrap_or(stop.row * 16)
            };
            let mut plans: Vec<(usize, usize, usize)> =
                layers[layer].iter().map(|&stop| (wanted(&stops[stop]), stops[stop].row, stop)).collect();
            plans.sort_unstable();
            let mut free = 0;
            for (rank, &(approved, _, stop)) in plans.iter().enumerate() {
                // Stops that want one row spread out around it.
                let rivals = plans[rank..].iter().take_while(|(other, ..)| *other == approved).count();
                stops[stop].row =
                    ((approved + 8) / 16).saturating_sub((rivals - 1) / 2).clamp(free, height - (plans.len() - rank));
                free = stops[stop].row + 1;
            }
        }
    }
    let top = stops.iter().filter(|stop| !stop.is_apart).map(|stop| stop.row).min().unwrap_or(0);
    stops.iter_mut().for_each(|stop| stop.row = stop.row.saturating_sub(top));
    layers
}

/// Gives each stop of a layer the column in which its edges change rows. Stops with the same targets share one.
fn assign_tracks(layer: &[usize], stops: &[Stop]) -> BTreeMap<usize, usize> {
    let mut bundles: BTreeMap<&BTreeSet<usize>, Vec<usize>> = BTreeMap::new();
    layer
        .iter()
        .filter(|&&stop| !stops[stop].after.is_empty())
        .for_each(|&stop| bundles.entry(&stops[stop].after).or_default().push(stop));
    let rows = |(targets, sources): &(&BTreeSet<usize>, Vec<usize>)| {
        let rows = targets.iter().chain(sources).map(|&stop| stops[stop].row);
        (rows.clone().min().unwrap_or(0), rows.max().unwrap_or(0))
    };
    let mut pending: Vec<_> = bundles.into_iter().filter(|bundle| rows(bundle).0 < rows(bundle).1).collect();
    let (mut placed, mut tracks): (Vec<((usize, usize), usize)>, _) = (Vec::new(), BTreeMap::new());
    while !pending.is_empty() {
        // A line must leave its row before another bundle's line arrives in it, or the two would look joined.
        let arrivals_on_others = |at: usize| {
            let sources = pending
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != at)
                .flat_map(|(_, (targets, sources))| sources.iter().map(move |source| (targets, source)));
            sources
                .filter(|(theirs, source)| {
                    pending[at]
                        .0
                        .iter()
                        .any(|target| stops[*target].row == stops[**source].row && !theirs.contains(target))
                })
                .count()
        };
        let next = if pending.len() > 60 {
            0
        } else {
            (0..pending.len()).min_by_key(|&at| arrivals_on_others(at)).unwrap_or(0)
        };
        let bundle = pending.remove(next);
        let (top, bottom) = rows(&bundle);
        let track = placed
            .iter()
            .filter(|((above, below), _)| *above <= bottom && top <= *below)
            .map(|(_, track)| track + 1)
            .max()
            .unwrap_or(0);
        placed.push(((top, bottom), track));
        tracks.extend(bundle.1.into_iter().map(|source| (source, track)));
    }
    tracks
}
