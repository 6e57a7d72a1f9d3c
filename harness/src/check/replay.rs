//! The oracle of `lin`: the system itself, with one command at a time.
//!
//! A system cannot be copied, so going back means making a new one. What each order gave is
//! therefore kept in a tree, which all tries of a case share, and most tries replay nothing.
//!
//! An order is one of beginnings. A command that blocks has its result when a later one releases
//! it, and so a rendezvous or a barrier has an order too.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::History;
use super::order::{DeadEnd, Oracle};
use crate::run::{Log, Replica, Reply, Trial, Watch};

/// The empty order.
const ROOT: usize = 0;
/// The most systems that are made for one try.
const SYSTEMS: usize = 10_000;
/// The tree is forgotten once it holds the results of more systems than this.
const LOGS: usize = 20_000;
/// No more systems are made for a case that has left so many threads behind.
const THREADS_LEFT: usize = 32;
/// How often an order is run in the hope that its waiters wake as they did.
const ATTEMPTS: usize = 4;
/// What a second look may spend in all on making sure that commands are blocked.
const SECOND_LOOK: Duration = Duration::from_millis(300);

/// An order: that of `parent`, and then `command`.
#[derive(Default)]
struct Node {
    parent: usize,
    command: usize,
    /// The commands that returned at this point, and the log that has their results.
    returned: Vec<usize>,
    log: Option<Arc<Log>>,
    pending: Vec<usize>,
    key: Option<u64>,
}

impl Node {
    fn result(&self, command: usize) -> &Reply {
        let record = self.log.as_ref().and_then(|log| log.get(command));
        &record.expect("it has returned").result
    }
}

pub(super) struct Replays {
    nodes: Vec<Node>,
    children: HashMap<(usize, usize), usize>,
    logs: usize,
    /// How long a command must be blocked, at least, to count as that.
    pace: Duration,
}

impl Replays {
    pub(super) fn new(pace: Duration) -> Self {
        Self {
            nodes: vec![Node::default()],
            children: HashMap::new(),
            logs: 0,
            pace,
        }
    }

    /// Forgets the tree and gives blocked commands more time, unless there were none or they had it.
    pub(super) fn slow_down(&mut self) -> bool {
        let blocked = self.nodes.iter().filter(|it| !it.pending.is_empty());
        let pace = SECOND_LOOK.checked_div(blocked.count() as u32);
        let pace = pace.filter(|_| self.pace.is_zero());
        pace.map(|pace| *self = Self::new(pace)).is_some()
    }

    pub(super) fn oracle<'a>(
        &'a mut self,
        trial: &'a Arc<Trial>,
        watch: &'a Arc<Watch>,
        history: &'a History<'a>,
    ) -> Replay<'a> {
        if self.logs > LOGS {
            *self = Self::new(self.pace);
        }
        Replay {
            tree: self,
            trial,
            watch,
            history,
            live: None,
            systems: 0,
            is_incomplete: false,
        }
    }
}

pub(super) struct Replay<'a> {
    tree: &'a mut Replays,
    trial: &'a Arc<Trial>,
    watch: &'a Arc<Watch>,
    history: &'a History<'a>,
    /// A system, and the order that it has been through.
    live: Option<(Replica, usize)>,
    systems: usize,
    /// Whether orders were refused untried.
    pub(super) is_incomplete: bool,
}

/// A node, and how many commands have their place. One that was cancelled need not be in the tree.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    node: usize,
    count: usize,
}

enum Refusal {
    Untried,
    /// This command has to return first, and is blocked.
    Blocked(usize),
    /// In this node, this command has a result that it did not have.
    Differs(usize, usize),
}

impl Replay<'_> {
    fn are_same(&self, command: usize, results: (&Reply, &Reply)) -> bool {
        let op = &self.trial.subject.ops[self.trial.case.steps[command].op];
        match (results, op.same) {
            ((Err(_), _), _) if !op.may_panic => false,
            (_, None) => true,
            ((Ok(a), Ok(b)), Some(same)) => same((**a).as_any(), (**b).as_any()),
            ((Err(a), Err(b)), _) => a.message == b.message,
            _ => false,
        }
    }

    /// Takes a new system through an order again. Waiters that compete may not end as they did.
    fn retrace(&self, path: &[usize]) -> Option<Replica> {
        let mut replica = Replica::new(self.trial, self.watch);
        let mut is_as_before = |node: &Node| {
            let is_contested = replica.pending().len() > 1;
            let will_return = node.pending.is_empty();
            replica.run(node.command, will_return, Duration::ZERO)
                && replica.pending() == node.pending
                && (!is_contested
                    || node.returned.iter().all(|&command| {
                        let again = replica.log().get(command).map(|record| &record.result);
                        again.is_some_and(|it| self.are_same(command, (it, node.result(command))))
                    }))
        };
        let mut nodes = path.iter().rev().map(|&at| &self.tree.nodes[at]);
        nodes.all(&mut is_as_before).then_some(replica)
    }

    /// A system that has been through the order of `node`.
    fn system_at(&mut self, node: usize) -> Option<Replica> {
        // The old system goes first: both might want the same file.
        if let Some((replica, _)) = self.live.take().filter(|(_, at)| *at == node) {
            return Some(replica);
        }
        self.systems += 1;
        self.tree.logs += 1;
        if self.systems > SYSTEMS || self.watch.left_behind() > THREADS_LEFT {
            return None;
        }
        let nodes = &self.tree.nodes;
        let ancestors = std::iter::successors(Some(node), |&at| Some(nodes[at].parent));
        let path: Vec<_> = ancestors.take_while(|&at| at != ROOT).collect();
        (0..ATTEMPTS).find_map(|_| self.retrace(&path))
    }

    fn child(&mut self, parent: usize, command: usize) -> Option<usize> {
        if let Some(&node) = self.tree.children.get(&(parent, command)) {
            return Some(node);
        }
        if self.watch.is_abandoned() {
            return None;
        }
        self.watch.beat();
        let mut replica = self.system_at(parent)?;
        let mut returned = [&[command], replica.pending()].concat();
        replica.run(command, false, self.tree.pace).then_some(())?;
        returned.retain(|command| !replica.pending().contains(command));
        let node = self.tree.nodes.len();
        self.tree.nodes.push(Node {
            parent,
            command,
            returned,
            log: Some(replica.log().clone()),
            pending: replica.pending().to_vec(),
            key: replica.key(),
        });
        self.tree.children.insert((parent, command), node);
        self.live = Some((replica, node));
        Some(node)
    }

    fn next(&mut self, place: Place, command: usize, way: usize) -> Result<Place, Refusal> {
        let (History { log, spans, .. }, trial) = (self.history, self.trial);
        let lane = |index: usize| trial.case.steps[index].lane(trial.subject.threads.len());
        let comes_first = |&&other: &&usize| {
            lane(other) == lane(command) || spans[other].precedes(spans[command])
        };
        if let Some(&other) = self.tree.nodes[place.node].pending.iter().find(comes_first) {
            return Err(Refusal::Blocked(other));
        }
        let mut node = place.node;
        if !self.history.is_cancelled(command) || way > 0 {
            node = self.child(node, command).ok_or(Refusal::Untried)?;
            let fits = |&&index: &&usize| {
                let replayed = self.tree.nodes[node].result(index);
                log.get(index)
                    .is_some_and(|record| match record.is_cancelled() {
                        true => replayed.is_ok(),
                        false => self.are_same(index, (replayed, &record.result)),
                    })
            };
            if let Some(&index) = self.tree.nodes[node].returned.iter().find(|it| !fits(it)) {
                return Err(Refusal::Differs(node, index));
            }
        }
        let (count, mut pending) = (place.count + 1, self.tree.nodes[node].pending.iter());
        match pending.find(|&&index| log.get(index).is_some()) {
            Some(&index) if count == self.history.count() => Err(Refusal::Blocked(index)),
            _ => Ok(Place { node, count }),
        }
    }

    /// Why `command` cannot follow the order of `end`. Both have been tried.
    pub(super) fn reason(&mut self, end: &DeadEnd, command: usize) -> String {
        let mut order = end.order.iter().zip(&end.ways);
        let place = order.try_fold(Place::default(), |at, (&it, &way)| self.next(at, it, way));
        let (calls, _) = self.trial.case.calls(&self.trial.subject);
        match place.and_then(|place| self.next(place, command, 0)) {
            Err(Refusal::Blocked(other)) if other == command => "blocks on one thread".to_owned(),
            Err(Refusal::Blocked(other)) => format!("leaves {} blocked", calls[other]),
            Err(Refusal::Differs(node, index)) => {
                let result = match self.tree.nodes[node].result(index) {
                    Ok(value) => format!("returns {value:?}"),
                    Err(panic) => format!("panics with {:?}", panic.message),
                };
                match index == command {
                    true => format!("{result} on one thread"),
                    false => format!("releases {}, which {result}", calls[index]),
                }
            }
            Ok(_) | Err(Refusal::Untried) => "is not judged the same way twice".to_owned(),
        }
    }
}

impl Oracle for Replay<'_> {
    type State = Place;

    fn ways(&self, command: usize) -> usize {
        self.history.ways(self.trial, command)
    }

    fn step(&mut self, &place: &Place, command: usize, way: usize) -> Option<Place> {
        let next = self.next(place, command, way);
        self.is_incomplete |= matches!(next, Err(Refusal::Untried));
        next.ok()
    }

    fn key(&self, place: &Place) -> Option<u64> {
        self.tree.nodes[place.node].key
    }
}
