//! Races on what libc keeps, and the edges of descriptors.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Run, build, build_with};

const LIBRARY: [&str; 3] = ["-shared", "-fPIC", "-DLIBRARY"];

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = build_with(&mut Command::new("cc"), "objects.c", "pages.so", &LIBRARY);
    linked("objects", library)
});

fn linked(name: &str, library: PathBuf) -> PathBuf {
    build(
        "objects.c",
        name,
        &["-Wl,--no-as-needed", library.to_str().unwrap()],
    )
}

fn run(word: &str) -> Run {
    Run::new(&*PROGRAM).args([word])
}

#[test]
fn each_kind_of_object_is_named_in_tsans_layout_and_has_its_switch() {
    let (fds, state) = ("report_fd_races=0", "report_libc_state_races=0");
    for (word, own, other, location) in [
        (
            "descriptor",
            fds,
            state,
            "file descriptor 50 created by main thread at:\n    #0 dup2 ",
        ),
        (
            "environment",
            state,
            fds,
            "the environment, which libc keeps.\n",
        ),
    ] {
        run(word).own(own).exits(0).is_silent();
        let outcome = run(word).own(other).tsan("format=tsan").exits(66);
        outcome.says(1, &format!("  Location is {location}"));
    }
}

#[test]
fn io_sync_chooses_the_output_that_input_follows() {
    for (level, same, other) in [(0, 66, 66), (1, 0, 66), (2, 0, 0)] {
        let option = format!("io_sync={level}");
        run("same_pipe").tsan(&option).exits(same);
        run("other_pipe").tsan(&option).exits(other);
    }
}

#[test]
fn a_library_that_is_not_instrumented_may_hand_out_its_pages_unseen() {
    run("mapping").exits(0).is_silent();
    let seen = linked(
        "objects_seen",
        build("objects.c", "seen_pages.so", &LIBRARY),
    );
    Run::new(seen).args(["mapping"]).exits(66).says(1, "mmap\n");
}
