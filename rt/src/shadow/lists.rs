//! A list of cells for each word of a page.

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
pub(super) struct Lists {
    words: u64,
    nodes: Vec<Node>,
    unused: Link,
    heads: [Link; PAGE_WORDS],
}

impl Default for Lists {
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
/// `nodes` are those of the lists in which the link was found, and it is not 0.
#[inline(always)]
unsafe fn follow<'a>(nodes: *mut Node, link: Link) -> &'a mut Node {
    // SAFETY: links are made by `add_node`, and nodes are never removed.
    unsafe { &mut *nodes.byte_add(link as usize).sub(1) }
}

impl Lists {
    #[cold]
    #[inline(never)]
    pub(super) fn boxed() -> Box<Self> {
        Box::default()
    }

    /// A bit for each word whose list is not empty.
    #[inline(always)]
    pub(super) fn words(&self) -> u64 {
        self.words
    }

    #[inline(always)]
    pub(super) fn push(&mut self, word: usize, cell: Cell) {
        debug_assert!(!cell.is_empty());
        let (word, link) = match self.unused {
            0 => (word % PAGE_WORDS, self.add_node()),
            link => (word % PAGE_WORDS, link),
        };
        // SAFETY: the link is one of theirs.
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

    /// As [`Spill::exchange`](super::spill::Spill::exchange).
    #[inline(always)]
    pub(super) fn exchange(
        &mut self,
        word: usize,
        mut change: impl FnMut(Cell) -> Cell,
        mut cell: Cell,
    ) {
        let (word, nodes) = (word % PAGE_WORDS, self.nodes.as_mut_ptr());
        let mut link = &mut self.heads[word];
        while *link != 0 {
            // SAFETY: the link is one of theirs. No list has a node twice.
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
        }
    }
}
