//! Rust's crate `io-uring`.

use crate::project::Project;
use crate::subject::line_of;
use racewatch_testing::lacks;

const PROGRAM: &str = include_str!("files/ring.rs");

#[test]
fn rusts_crate_orders_a_submission_before_its_completion() {
    if io_uring::IoUring::new(1).is_err() {
        lacks("io_uring");
    }
    let project = Project::new("io_uring_crate");
    project.manifest("2021", "[dependencies]\nio-uring = '0.7'");
    project.file("src/main.rs", PROGRAM);
    project.run("run --offline").clean().prints("read 8");
    let racy = project.run("run --offline -- racy");
    racy.exits(66).says("2 findings").says("'io_uring'");
    for mark in ["// too late", "// too early"] {
        racy.says(&format!("main.rs:{}", line_of(PROGRAM, mark)));
    }
}
