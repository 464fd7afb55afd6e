//! Which container's log the log page shows.

use crate::diagnose::facts::Facts;
use crate::diagnose::tree;
use crate::model::{Object, ObjectId, container, kinds};
use crate::workspace::logs::{ContainerId, Logs, Wanted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Run {
    /// The latest, unless a failing container has only just started again and has yet to say why.
    #[default]
    MostTelling,
    Latest,
    Previous,
}

pub struct Candidate {
    pub id: ContainerId,
    /// None once it is gone. A log that we followed outlasts it.
    pub pod: Option<Object>,
    pub is_failing: bool,
    pub is_running: bool,
}

#[derive(Default)]
pub struct LogChoice {
    pub candidates: Vec<Candidate>,
    pub chosen: Option<ContainerId>,
    /// The pod to open on, where the caller knows which one is at fault.
    pub suspect: Option<ObjectId>,
    pub run: Run,
    pub shows_times: bool,
}

impl LogChoice {
    pub fn position(&self) -> Option<usize> {
        self.candidates.iter().position(|candidate| Some(&candidate.id) == self.chosen.as_ref())
    }

    pub fn current(&self) -> Option<&Candidate> {
        self.candidates.get(self.position()?)
    }

    pub fn is_previous(&self) -> bool {
        match self.run {
            Run::MostTelling => self.current().is_some_and(|candidate| candidate.is_failing && candidate.is_running),
            run => run == Run::Previous,
        }
    }

    pub fn advance(&mut self, forwards: bool) {
        if let Some(at) = self.position() {
            let count = self.candidates.len();
            let next = &self.candidates[(at + if forwards { 1 } else { count - 1 }) % count];
            (self.chosen, self.run) = (Some(next.id.clone()), Run::default());
        }
    }

    /// Lists the containers below `owner` again, and gives the log to follow.
    pub fn refresh(&mut self, facts: Facts<'_>, logs: &Logs, owner: &ObjectId) -> Option<Wanted> {
        let live = facts.lookup(owner).object();
        let below = tree::of(facts, live).into_iter().map(|entry| entry.object);
        let mut pods: Vec<Object> = below.filter(|object| object.id().kind == kinds::POD).collect();
        let id_of = |pod: &Object, name: &str| ContainerId { pod: pod.id().clone(), name: name.into() };
        let telling = pods.iter().filter_map(|pod| Some((pod, container::most_telling(pod, facts.now)?)));
        let first = telling
            .min_by_key(|(pod, it)| {
                (Some(pod.id()) != self.suspect.as_ref(), !it.is_failing(pod, facts.now), !it.has_run())
            })
            .map(|(pod, container)| id_of(pod, container.name));

        pods.sort_by(|a, b| a.id().cmp(b.id()));
        self.candidates.clear();
        for pod in &pods {
            self.candidates.extend(container::of(pod).iter().map(|container| Candidate {
                id: id_of(pod, container.name),
                pod: Some(pod.clone()),
                is_failing: container.is_failing(pod, facts.now),
                is_running: container.is_running(),
            }));
        }
        for stream in logs.of(owner) {
            if self.candidates.iter().all(|known| known.id != stream.container) {
                self.candidates.push(Candidate {
                    id: stream.container.clone(),
                    pod: None,
                    is_failing: false,
                    is_running: false,
                });
            }
        }
        if self.position().is_none() {
            self.chosen = first.or_else(|| Some(self.candidates.last()?.id.clone()));
        }
        let Candidate { id, pod, .. } = self.current()?;
        Some(Wanted {
            owner: live?.clone(),
            pod: pod.clone()?,
            container: id.name.clone(),
            is_previous: self.is_previous(),
        })
    }
}
