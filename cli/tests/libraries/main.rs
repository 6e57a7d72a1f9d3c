//! The system's libraries and interpreters, where a test takes more than one program.
//!
//! A test is ignored if the machine lacks what it needs.

mod gaps;
mod hosts;
mod ring;
// Shared with the tests of the cargo commands and of C, which use more of them.
#[allow(dead_code)]
#[path = "../cargo/project.rs"]
mod project;
#[allow(dead_code)]
#[path = "../c/subject.rs"]
mod subject;

use libtest_mimic::{Arguments, Trial};
use std::process::{Command, ExitCode};
use subject::works;

fn has_library(file: &str) -> bool {
    let output = Command::new("cc")
        .arg(format!("-print-file-name={file}"))
        .output();
    output.is_ok_and(|output| output.stdout.starts_with(b"/"))
}

/// Each test, and whether the machine has what it needs.
macro_rules! trials {
    ($($module:ident::$test:ident: $can_run:expr,)+) => {
        vec![$(
            Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
                $module::$test();
                Ok(())
            })
            .with_ignored_flag(!$can_run)
        ),+]
    };
}

fn main() -> ExitCode {
    let trials = trials![
        gaps::a_library_whose_code_cannot_be_changed_is_named: has_library("libglib-2.0.so"),
        gaps::a_library_that_leaves_no_room_for_a_hook_is_named: true,
        gaps::an_unknown_version_is_named: true,
        gaps::a_static_glib_is_named: has_library("libglib-2.0.a"),
        gaps::a_static_liburing_is_named: has_library("liburing.a"),
        hosts::a_deeply_bound_library_has_our_locks_and_its_own_functions: true,
        hosts::a_library_is_checked_in_a_program_that_was_not_rebuilt: true,
        hosts::a_race_is_kept_when_the_extensions_frames_are_cut_off: true,
        hosts::an_opened_libcxx_has_its_model: works("clang++-22") && has_library("libc++.so.1"),
        hosts::a_static_libstdcxx_has_its_model_inside_a_library: has_library("libstdc++.a"),
        hosts::an_opened_jemalloc_frees_its_blocks_by_either_function: has_library("libjemalloc.so.2"),
        hosts::pythons_locks_order_an_extension_until_it_releases_them: works("python3"),
        hosts::a_host_may_start_programs_that_have_a_runtime: works("python3"),
        hosts::the_manuals_module_is_checked_under_pytest: works("pytest"),
        ring::rusts_crate_orders_a_submission_before_its_completion: io_uring::IoUring::new(1).is_ok(),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
