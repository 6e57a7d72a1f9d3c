//! Loads that feed one arm of a choice.

use super::*;

/// The addresses that are chosen between, for a function with `body`.
fn choices(body: &str) -> Vec<String> {
    let source = format!("{HEADER} define i32 @f(ptr %p, ptr %q, i1 %c) {{ {body} }}");
    let context = Context::new(test_llvm());
    let module = context.parse_text(&source).unwrap();
    crate::pass::arms::load_only_the_chosen(&module);
    module.verify().unwrap();
    let text = module.to_string();
    let choices = text
        .lines()
        .filter_map(|line| line.split_once("select i1 %c, ptr "));
    choices.map(|(_, arms)| arms.to_owned()).collect()
}

const BOTH: &str = "%a = load i32, ptr %p  %b = load i32, ptr %q";
const CHOICE: &str = "%r = select i1 %c, i32 %a, i32 %b";

#[test]
fn only_the_chosen_arm_is_loaded() {
    assert_eq!(
        choices(&format!("{BOTH} {CHOICE} ret i32 %r")),
        ["%p, ptr @racewatch.idle", "@racewatch.idle, ptr %q"]
    );
}

#[test]
fn a_load_with_another_use_stays() {
    let body = format!("{BOTH} {CHOICE} %s = add i32 %r, %a  ret i32 %s");
    assert_eq!(choices(&body), ["@racewatch.idle, ptr %q"]);
}

#[test]
fn a_load_before_its_condition_stays() {
    let choice = "%late = xor i1 %c, true  %r = select i1 %late, i32 %a, i32 %b";
    assert!(choices(&format!("{BOTH} {choice} ret i32 %r")).is_empty());
}
