//! The crates, and what is known about each. Cargo.toml has their versions.

use crate::findings::Explained;

pub struct Suite {
    pub name: &'static str,
    /// For `cargo test`.
    pub arguments: &'static str,
    /// Development dependencies that the chosen tests do without.
    pub unused: &'static [&'static str],
    pub explained: &'static [Explained],
}

const fn suite(name: &'static str, arguments: &'static str) -> Suite {
    Suite {
        name,
        arguments,
        unused: &[],
        explained: &[],
    }
}

pub const SUITES: &[Suite] = &[
    Suite {
        unused: &["criterion"],
        ..suite("arc-swap", "--tests --features weak")
    },
    suite("bytes", "--tests"),
    suite("crossbeam-channel", "--tests"),
    suite("crossbeam-deque", "--tests"),
    suite("crossbeam-epoch", "--tests"),
    suite("dashmap", "--tests"),
    Suite {
        unused: &["criterion"],
        ..suite("flume", "--tests")
    },
    // One test runs an example, which `--tests` would not build.
    suite("once_cell", ""),
    suite("parking_lot", "--tests"),
    suite("rayon", "--tests"),
    suite("thread_local", ""),
    Suite {
        unused: &["futures-concurrency", "futures-test", "mio-aio", "mockall"],
        ..suite("tokio", "--test sync_* --features full,test-util")
    },
];

/// Those that are only searched.
pub const SMALL: &[Suite] = &[
    Suite {
        unused: WASM,
        ..suite("async-channel", "--tests")
    },
    Suite {
        unused: WASM,
        ..suite("async-lock", "--tests")
    },
    suite("async-task", "--tests"),
    Suite {
        unused: &["criterion"],
        ..suite("boxcar", "--tests")
    },
    Suite {
        unused: &["criterion", "wasm-bindgen-test"],
        ..suite("concurrent-queue", "--tests")
    },
    Suite {
        unused: &["criterion", "wasm-bindgen-test"],
        ..suite("event-listener", "--tests")
    },
    Suite {
        unused: &["async-std", "criterion", "tokio"],
        ..suite(
            "oneshot",
            "--test sync --test raw --test miri --features std",
        )
    },
];

const WASM: &[&str] = &["wasm-bindgen-test"];
