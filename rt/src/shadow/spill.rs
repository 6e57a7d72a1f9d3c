//! A list of further cells for each word of a page.

use super::PAGE_WORDS;
use crate::cell::Cell;

/// One more than an index into the nodes; 0 ends a list.
type Link = u32;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Node {
    cell: Cell,
    next: Link,
}

/// In this order, so that all but the heads share a cache line.
#[repr(C)]
pub(crate) struct Spill {
    words: u64,
    nodes: Vec<Node>,
    unused: Link,
    heads: [Link; PAGE_WORDS],
}

impl Default for Spill {
    fn default() -> Self {
        Self {
            words: 0,
            nodes: Vec::new(),
            unused: 0,
            heads: [0; PAGE_WORDS],
        }
    }
}

impl Spill {
    #[cold]
    #[inline(never)]
    pub(crate) fn boxed() -> Box<Self> {
        Box::default()
    }

    /// A bit for each word whose list is not empty.
    #[inline(always)]
    pub(crate) fn words(&self) -> u64 {
        self.words
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, word: usize, cell: Cell) {
        debug_assert!(!cell.is_empty());
        let next = self.heads[word];
        self.heads[word] = match self.unused {
            0 => {
                self.nodes.push(Node { cell, next });
                self.nodes.len() as Link
            }
            link => {
                let node = &mut self.nodes[link as usize - 1];
                self.unused = std::mem::replace(node, Node { cell, next }).next;
                link
            }
        };
        self.words |= 1 << word;
    }

    /// Replaces each cell of a word, and drops those that become empty. Returns whether any is left.
    #[inline(always)]
    pub(crate) fn update(&mut self, word: usize, mut change: impl FnMut(Cell) -> Cell) -> bool {
        let word = word % PAGE_WORDS;
        if self.words >> word & 1 == 0 {
            return false;
        }
        let (mut previous, mut link) = (0, self.heads[word]);
        while link != 0 {
            let node = &mut self.nodes[link as usize - 1];
            let (cell, next) = (change(node.cell), node.next);
            node.cell = cell;
            if cell.is_empty() {
                node.next = std::mem::replace(&mut self.unused, link);
                match previous {
                    0 => self.heads[word] = next,
                    _ => self.nodes[previous as usize - 1].next = next,
                }
            } else {
                previous = link;
            }
            link = next;
        }
        if previous == 0 {
            self.words &= !(1 << word);
        }
        previous != 0
    }
}
