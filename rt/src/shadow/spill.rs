//! A list of further cells for each word of a page.

use super::PAGE_WORDS;
use crate::cell::Cell;

/// The offset of a node's end, in bytes. 0 ends a list.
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

/// The node that `link` leads to.
///
/// # Safety
///
/// `nodes` are those of the spill in which the link was found, and it is not 0.
#[inline(always)]
unsafe fn follow<'a>(nodes: *mut Node, link: Link) -> &'a mut Node {
    // SAFETY: a spill's links are made by `add_node`, and its nodes are never removed.
    unsafe { &mut *nodes.byte_add(link as usize).sub(1) }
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
        let (word, link) = match self.unused {
            0 => (word % PAGE_WORDS, self.add_node()),
            link => (word % PAGE_WORDS, link),
        };
        // SAFETY: the link is this spill's.
        let node = unsafe { follow(self.nodes.as_mut_ptr(), link) };
        let next = std::mem::replace(&mut self.heads[word], link);
        self.unused = std::mem::replace(node, Node { cell, next }).next;
        self.words |= 1 << word;
    }

    #[cold]
    #[inline(never)]
    fn add_node(&mut self) -> Link {
        let (cell, next) = (Cell::EMPTY, 0);
        self.nodes.push(Node { cell, next });
        Link::try_from(size_of_val(&*self.nodes)).expect("a page has fewer accesses")
    }

    /// Replaces each cell of a word, and drops those that become empty. Returns whether any is left.
    #[inline(always)]
    pub(crate) fn update(&mut self, word: usize, change: impl FnMut(Cell) -> Cell) -> bool {
        self.exchange(word, change, Cell::EMPTY)
    }

    /// [`update`](Self::update), which then adds `cell` unless that is empty.
    #[inline(always)]
    pub(crate) fn exchange(
        &mut self,
        word: usize,
        mut change: impl FnMut(Cell) -> Cell,
        mut cell: Cell,
    ) -> bool {
        let (word, nodes) = (word % PAGE_WORDS, self.nodes.as_mut_ptr());
        let mut link = &mut self.heads[word];
        while *link != 0 {
            // SAFETY: the link is this spill's. No list has a node twice.
            let node = unsafe { follow(nodes, *link) };
            node.cell = change(node.cell);
            if { node.cell }.is_empty() {
                if cell.is_empty() {
                    let dropped = std::mem::replace(link, node.next);
                    node.next = std::mem::replace(&mut self.unused, dropped);
                    continue;
                }
                node.cell = std::mem::take(&mut cell);
            }
            link = &mut node.next;
        }
        if !cell.is_empty() {
            self.push(word, cell);
        } else if self.heads[word] == 0 {
            self.words &= !(1 << word);
            return false;
        }
        true
    }
}
