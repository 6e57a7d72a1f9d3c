//! The true findings in the projects. Each reason is model-labelled, from the project's source.

use crate::findings::Explained;

pub const LIBEVENT: &[Explained] = &[Explained {
    reason: "every thread sets the plain flag `event_debug_mode_too_late`, under no common lock",
    fingerprints: &["75036450a4adab0d", "7d4217191bcd1409", "a6c65e8d664707df"],
}];

pub const LIBUV: &[Explained] = &[
    Explained {
        reason: "a signal handle's flags are written after the lock of the tree that holds it is \
                 released, and other threads read them in the tree",
        fingerprints: &["a4a0bfbc3775a717", "c212484f6fc49bdf", "f0aaab70f3d44489"],
    },
    Explained {
        reason: "`uv__load_relaxed` is a plain load before gcc 4.7, and clang claims to be gcc 4.2",
        fingerprints: &["596ab9426df328d7"],
    },
    Explained {
        reason: "the test compares a buffer before it joins the thread that fills it",
        fingerprints: &["f80aeaab7d600703"],
    },
    Explained {
        reason: "the test's two threads receive into one static buffer",
        fingerprints: &["4a5c9a6cee2c1481"],
    },
    Explained {
        reason: "the test stops its threads with a volatile flag",
        fingerprints: &["d84fb357552d6c20"],
    },
    Explained {
        reason: "the test neither joins nor detaches its thread",
        fingerprints: &["603aa28e8de1c33a"],
    },
];

pub const MIMALLOC: &[Explained] = &[Explained {
    reason: "a page's owner writes the bit-field `in_full` while a thread that frees a block reads \
             `has_aligned`, in the same byte",
    fingerprints: &["95bb0fcb4f4de444"],
}];
