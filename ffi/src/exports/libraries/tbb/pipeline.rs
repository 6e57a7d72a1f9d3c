//! `parallel_pipeline`. An item changes threads only in the queue of a serial filter, whose calls
//! follow each other. A new item may wait for the end of an old one, and so reuse its buffers.

use super::super::hook::{acquire, release};
use super::hook_class;
use crate::sys::given::Given;
use crate::sys::unwinder::finally;

/// A `filter_node`: two halves of the pipeline, or else what makes one filter.
#[derive(Clone, Copy)]
#[repr(C)]
struct Node {
    _table: usize,
    _count: usize,
    halves: [Given<Node>; 2],
}

/// The start of a `base_filter`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Filter {
    _table: usize,
    next: Given<Filter>,
    _queue: usize,
    mode: u32,
}

fn is_serial(filter: &Given<Filter>) -> bool {
    filter.get().is_some_and(|it| it.mode & 1 != 0)
}

/// Stands for the calls of the filter that have ended. Its own address stands for its queue.
fn ends(filter: Given<Filter>) -> usize {
    filter.addr() + 1
}

fn hook_makers(node: Given<Node>) {
    match node.read().halves {
        [left, _] if left.is_null() => hook_class(node.cast(), &[(0, create_filter as _)]),
        halves => halves.into_iter().for_each(hook_makers),
    }
}

hooks! {
    fn create_filter(node: Given) -> Given = |real, _| {
        let made = real(node);
        hook_class(made, &[(0, apply as _), (1, destroy as _), (2, destroy as _), (3, discard as _)]);
        made
    };

    fn apply(filter: Given<Filter>, item: usize) -> usize = |real, _| {
        // The first filter gets no item.
        if item == 0 {
            let chain = std::iter::successors(Some(filter), |it| Some(it.read().next).filter(|it| !it.is_null()));
            chain.last().inspect(|last| acquire(ends(*last)));
        }
        if is_serial(&filter) {
            acquire(filter.addr());
        }
        finally(|| real(filter, item), || {
            let queues = [filter, filter.read().next].into_iter().filter(is_serial);
            queues.for_each(|queue| release(queue.addr()));
            release(ends(filter));
        })
    };

    // An item of a pipeline that is cancelled.
    fn discard(filter: Given<Filter>, item: usize) = |real, _| {
        acquire(filter.addr());
        real(filter, item);
        release(ends(filter));
    };

    // The pipeline's caller destroys each filter before it returns.
    fn destroy(filter: Given<Filter>) = |real, _| {
        acquire(ends(filter));
        real(filter)
    };
}

hooks! { HOOKS:
    fn parallel_pipeline as "_ZN3tbb6detail2r117parallel_pipelineERNS0_2d118task_group_contextEmRKNS2_11filter_nodeE"
        (group: usize, tokens: usize, root: Given<Node>) = |real, _| {
        hook_makers(root);
        real(group, tokens, root)
    };
}
