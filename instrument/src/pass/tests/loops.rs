//! What is moved out of a loop or dropped in it, and what keeps that from happening.

use super::*;

/// A loop that runs `body` with `%at` at each `i64` from `%p` on.
fn over_words(before: &str, body: &str) -> Compiled {
    let source = format!(
        "entry:
            {before}
            br label %round
        round:
            %i = phi i64 [0, %entry], [%next, %round]
            %at = getelementptr i64, ptr %p, i64 %i
            {body}
            %next = add i64 %i, 1
            %more = icmp ult i64 %next, %n
            br i1 %more, label %round, label %done
        done:"
    );
    function(Level::O2, &source, "")
}

#[test]
fn a_loop_that_may_synchronise_gets_no_sweep() {
    let checks = |between: &str| {
        let compiled = over_words("", &format!("store i64 0, ptr %at\n {between}"));
        ["write_sweep(", "@__racewatch_write_miss8"].map(|call| compiled.count(call))
    };
    assert_eq!(checks(""), [1, 0]);
    for between in [
        "store atomic i8 0, ptr %q release, align 1",
        "fence release",
        "call void (...) @unknown()",
        "call void asm sideeffect \"\", \"\"()",
        "store volatile i64 %i, ptr %q",
    ] {
        let stores = 1 + usize::from(between.starts_with("store volatile"));
        assert_eq!(checks(between), [0, stores], "{between}");
    }
}

#[test]
fn a_read_that_could_crash_its_loop_is_checked_first() {
    let sweeps = |body| over_words("", body).count("read_sweep(");
    assert_eq!(sweeps("%v = load i64, ptr %at\n store i64 %v, ptr %q"), 1);
    assert_eq!(sweeps("%v = load ptr, ptr %at\n store i64 0, ptr %v"), 0);
    assert_eq!(sweeps("%v = load i64, ptr %at\n udiv i64 1, %v"), 0);
}

#[test]
fn a_check_before_a_loop_covers_it_unless_the_loop_may_synchronise() {
    let reads = |after| {
        let compiled = over_words("load i64, ptr %q", &format!("load i64, ptr %q\n {after}"));
        compiled.count("@__racewatch_read_miss8")
    };
    assert_eq!([reads(""), reads("fence release")], [1, 2]);
}

#[test]
fn the_cells_of_a_fixed_pointer_are_looked_up_before_the_loop() {
    let compiled = over_words("", "load i64, ptr %q\n fence release");
    let line = |text| compiled.lines().iter().position(|it| it.contains(text));
    assert_eq!(compiled.count("lshr"), 1);
    assert!(line("lshr") < line("%i = phi"));
    assert!(line("%i = phi") < line("@__racewatch_read_miss8"));
}

#[test]
fn only_a_loop_without_calls_has_its_registers_preserved() {
    let calls = |after| {
        let body = format!("%v = load ptr, ptr %at\n load i8, ptr %v\n {after}");
        let compiled = over_words("", &body);
        ["read_miss1(", "read_miss1_c("].map(|call| compiled.count(call))
    };
    assert_eq!(calls(""), [1, 0]);
    assert_eq!(calls("call void (...) @unknown()"), [0, 1]);
}

#[test]
fn a_sweep_is_made_in_the_frame_of_its_function() {
    let compiled = over_words("", "store i64 0, ptr %at");
    let lines = compiled.lines();
    let last = |text| lines.iter().rposition(|it| it.contains(text)).unwrap();
    assert!(last("write_sweep(") < last("store volatile"));
}
