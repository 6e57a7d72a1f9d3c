//! The `#[test]` of `racewatch-testing`.

#![forbid(unsafe_code)]

use proc_macro::{TokenStream, TokenTree};

/// Registers a function as a test. It may have `#[ignore]`, but not `#[should_panic]`.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens = function.clone().into_iter();
    let attributes: Vec<String> = (tokens.by_ref())
        .take_while(|token| token.to_string() != "fn")
        .filter_map(|token| match token {
            TokenTree::Group(group) => Some(group.stream().into_iter().next()?.to_string()),
            _ => None,
        })
        .collect();
    let has = |name: &str| attributes.iter().any(|it| it == name);
    assert!(!has("should_panic"), "use `catch_unwind` here");
    let name = tokens.next().expect("a test is a function");
    let entry = format!(
        "::racewatch_testing::submit!(::racewatch_testing::Test {{
            path: concat!(module_path!(), \"::{name}\"), run: {name}, is_ignored: {}
        }});",
        has("ignore")
    );
    [function, entry.parse().expect("it is valid")]
        .into_iter()
        .collect()
}
