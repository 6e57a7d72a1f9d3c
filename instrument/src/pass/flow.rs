//! A function's control flow: an order of its blocks, their dominators, and its loops.
//!
//! LLVM's C API has none of these.

use std::collections::HashMap;

use crate::llvm::{Block, Opcode, Value};

/// A block's place in reverse postorder. Every edge that is no way round a cycle leads forward.
pub type Index = usize;

/// The blocks that can go on to an edge back to a `header` which dominates them.
pub struct Loop {
    /// In order, so the header is first.
    pub blocks: Vec<Index>,
    /// The sources of the edges back to the header.
    pub latches: Vec<Index>,
}

impl Loop {
    pub fn header(&self) -> Index {
        self.blocks[0]
    }

    pub fn contains(&self, block: Index) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

/// Covers only the blocks that the entry can reach.
pub struct Flow<'c> {
    pub blocks: Vec<Block<'c>>,
    indices: HashMap<Block<'c>, Index>,
    /// One for each edge.
    pub predecessors: Vec<Vec<Index>>,
    /// The immediate dominators. The entry is its own.
    pub dominators: Vec<Index>,
    /// Outer loops come before those inside them.
    pub loops: Vec<Loop>,
}

impl<'c> Flow<'c> {
    pub fn new(function: Value<'c>) -> Self {
        let blocks = reverse_postorder(function);
        let indices: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            for successor in block.successors() {
                predecessors[indices[&successor]].push(index);
            }
        }
        let mut flow = Self {
            dominators: dominators(&predecessors),
            blocks,
            indices,
            predecessors,
            loops: Vec::new(),
        };
        let headers = 0..flow.blocks.len();
        flow.loops = headers.filter_map(|block| flow.find_loop(block)).collect();
        flow
    }

    pub fn successors(&self, block: Index) -> impl Iterator<Item = Index> {
        self.blocks[block].successors().map(|to| self.indices[&to])
    }

    pub fn dominates(&self, upper: Index, mut lower: Index) -> bool {
        while lower > upper {
            lower = self.dominators[lower];
        }
        lower == upper
    }

    /// Whether `value` stays the same while `cycle` runs.
    pub fn is_invariant(&self, cycle: &Loop, value: Value<'c>) -> bool {
        !value.is_instruction() || !cycle.contains(self.indices[&value.block()])
    }

    pub fn loop_with_header(&self, header: Index) -> Option<&Loop> {
        let at = self.loops.binary_search_by_key(&header, Loop::header);
        Some(&self.loops[at.ok()?])
    }

    /// For each block, whether only unwinding leads to it, or it can neither return nor go round.
    pub fn rare_blocks(&self) -> Vec<bool> {
        let mut rare = vec![false; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate().skip(1) {
            let first = (block.instructions().map(Value::opcode)).find(|&op| op != Opcode::Phi);
            let mut sources = self.predecessors[index].iter();
            rare[index] = first == Some(Opcode::LandingPad) || sources.all(|&from| rare[from]);
        }
        for (index, block) in self.blocks.iter().enumerate().rev() {
            rare[index] |= block.terminator().opcode() != Opcode::Return
                && self.successors(index).all(|to| to > index && rare[to]);
        }
        rare
    }

    fn find_loop(&self, header: Index) -> Option<Loop> {
        let sources = self.predecessors[header].iter().copied();
        let latches: Vec<_> = sources.filter(|&from| from >= header).collect();
        if latches.is_empty() || !latches.iter().all(|&latch| self.dominates(header, latch)) {
            return None;
        }
        let mut blocks = std::collections::BTreeSet::from([header]);
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(&self.predecessors[block]);
            }
        }
        let blocks = blocks.into_iter().collect();
        Some(Loop { blocks, latches })
    }
}

fn reverse_postorder(function: Value<'_>) -> Vec<Block<'_>> {
    let entry = function.blocks().next().expect("the function has a body");
    let mut seen = std::collections::HashSet::from([entry]);
    // Last successor first, which keeps the blocks near the order that they were written in.
    let mut path = vec![(entry, entry.successors().collect::<Vec<_>>())];
    let mut order = Vec::new();
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => path.push((next, next.successors().collect())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// By the iteration of Cooper, Harvey and Kennedy.
fn dominators(predecessors: &[Vec<Index>]) -> Vec<Index> {
    const UNSET: Index = Index::MAX;
    let mut dominators = vec![UNSET; predecessors.len()];
    dominators[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in 1..predecessors.len() {
            let meet = |mut a: Index, mut b: Index| {
                while a != b {
                    (a, b) = (dominators[a.max(b)], a.min(b));
                }
                a
            };
            let sources = predecessors[block].iter().copied();
            let known = sources.filter(|&from| dominators[from] != UNSET);
            let new = known.reduce(meet).expect("one source comes earlier");
            changed |= std::mem::replace(&mut dominators[block], new) != new;
        }
    }
    dominators
}
