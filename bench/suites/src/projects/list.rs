//! The projects: how each is built, and which of its tests run.

use super::explained;
use crate::findings::Explained;
use crate::results::Format::{self, Checks, GoogleTest, Tap, TinyTest};

/// The scripts run in a copy of the source.
pub struct Project {
    pub name: &'static str,
    /// Debian's source package, and the upstream version in it.
    pub package: &'static str,
    pub version: &'static str,
    /// Runs once, with no compiler, and is not timed.
    pub prepare: Option<&'static str>,
    pub build: &'static str,
    /// A script with no format is one test.
    pub tests: &'static [(Option<Format>, &'static str)],
    /// Tests that the project's source disables if the compiler says that it instruments.
    pub disabled: &'static [&'static str],
    pub explained: &'static [Explained],
}

/// The build type `None` adds no flags to ours, and so leaves assertions on.
macro_rules! cmake {
    ($options:literal, $targets:literal) => {
        concat!(
            "cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=None ",
            $options,
            "; ninja -C out -j1 ",
            $targets
        )
    };
}

/// Leaves out each test that resolves a name, or uses an address other than loopback's. That
/// includes the wildcard, to which a socket is bound if it listens or sends without a `bind`.
/// `spawn_empty_env` would skip itself for the library path that cargo and `racewatch run` set.
const LIBUV_TESTS: &str = "unset LD_LIBRARY_PATH; \
    out/uv_run_tests --list | cut -d' ' -f1 | grep -vE '^(\
    udp_|get(addr|name)info_|getsockname_|connect_unspecified|connection_fail|delayed_accept|\
    ipc_listen_|ipc_tcp_|multiple_listen|poll_duplex|poll_unidirectional|watcher_cross_stop|\
    tcp_(alloc_cb|bind|listen_without|close_while|connect_timeout|connect_error_fault|\
    create_early|read_stop_start|try_write|write_queue_order|ref2)|\
    threadpool_(multiple_event_loops|cancel_get))' | xargs -n1 out/uv_run_tests";

/// The groups `dns`, `http` and `rpc` and the tests of `getaddrinfo` resolve names.
const LIBEVENT_TESTS: &str = "test/regress :dns/.. :http/.. :rpc/.. :util/getaddrinfo..";

pub const PROJECTS: &[Project] = &[
    Project {
        name: "abseil",
        package: "abseil",
        version: "20220623.1",
        prepare: None,
        build: cmake!(
            "-DCMAKE_CXX_STANDARD=17 -DBUILD_TESTING=ON -DABSL_BUILD_TESTING=ON \
             -DABSL_USE_EXTERNAL_GOOGLETEST=ON",
            "absl_mutex_test absl_notification_test absl_barrier_test absl_blocking_counter_test \
             absl_call_once_test absl_spinlock_test absl_thread_identity_test"
        ),
        tests: &[
            // Without the loops of ten million locks.
            (
                Some(GoogleTest),
                "out/bin/absl_mutex_test --gtest_filter='-*.Mutex/*:*.Try/*:*.RW/*:ThreadCounts/*.Await/*'",
            ),
            (Some(GoogleTest), "out/bin/absl_notification_test"),
            (Some(GoogleTest), "out/bin/absl_barrier_test"),
            (Some(GoogleTest), "out/bin/absl_blocking_counter_test"),
            (Some(GoogleTest), "out/bin/absl_call_once_test"),
            (Some(GoogleTest), "out/bin/absl_spinlock_test"),
            (Some(GoogleTest), "out/bin/absl_thread_identity_test"),
        ],
        disabled: &[
            "Mutex.DeadlockDetectorBazelWarning",
            "Mutex.DeadlockIdBug",
            "Mutex.LockedMutexDestructionBug",
        ],
        explained: &[],
    },
    Project {
        name: "leveldb",
        package: "leveldb",
        version: "1.23",
        prepare: None,
        build: cmake!(
            "-DLEVELDB_BUILD_BENCHMARKS=OFF",
            "db_test env_test skiplist_test"
        ),
        tests: &[
            (
                Some(GoogleTest),
                "out/db_test --gtest_filter='-*.Randomized:*.SparseMerge:*.ApproximateSizes*'",
            ),
            (Some(GoogleTest), "out/env_test"),
            (
                Some(GoogleTest),
                "out/skiplist_test --gtest_filter='-*.Concurrent2:*.Concurrent3:*.Concurrent4:*.Concurrent5'",
            ),
        ],
        disabled: &[],
        explained: &[],
    },
    Project {
        name: "libevent",
        package: "libevent",
        version: "2.1.12-stable",
        // Debian's patches change Makefile.am.
        prepare: Some("autoreconf -fi"),
        build: "./configure --disable-openssl --disable-samples --disable-static; \
                make include/event2/event-config.h; make test/regress",
        tests: &[(Some(TinyTest), LIBEVENT_TESTS)],
        disabled: &[],
        explained: explained::LIBEVENT,
    },
    Project {
        name: "libuv",
        package: "libuv1",
        version: "1.44.2",
        prepare: None,
        build: cmake!("", "uv_run_tests"),
        tests: &[(Some(Tap), LIBUV_TESTS)],
        disabled: &[],
        explained: explained::LIBUV,
    },
    Project {
        // The crate has the plain name.
        name: "mimalloc-c",
        package: "mimalloc",
        version: "2.0.9+ds",
        prepare: None,
        build: cmake!(
            "",
            "mimalloc-test-api mimalloc-test-api-fill mimalloc-test-stress"
        ),
        tests: &[
            (Some(Checks), "out/mimalloc-test-api"),
            (Some(Checks), "out/mimalloc-test-api-fill"),
            // Threads, load and rounds.
            (None, "out/mimalloc-test-stress 8 10 5"),
        ],
        disabled: &[],
        explained: explained::MIMALLOC,
    },
    Project {
        name: "zstd",
        package: "libzstd",
        version: "1.5.4+dfsg2",
        prepare: None,
        build: "make -C tests poolTests zstreamtest",
        tests: &[
            (None, "tests/poolTests"),
            // The seed, and the first and last round. These rounds compress on several threads.
            (
                None,
                "tests/zstreamtest --newapi --no-big-tests -s1 -t1 -i40",
            ),
        ],
        disabled: &[],
        explained: &[],
    },
];
