//! The digest by which a token knows that its case is still the same.
//!
//! A `HashSet` prints its elements in another order in each process, so that must not count.

use std::str::Chars;

use crate::random::digest;

/// That of format 1, which is blind to any change of order.
pub(super) fn of_characters(text: &str) -> u32 {
    let mut characters: Vec<_> = text.chars().collect();
    characters.sort_unstable();
    digest(&String::from_iter(characters))
}

/// It is blind only to the order of the items between braces.
pub(super) fn of_text(text: &str) -> u32 {
    digest(&items(&mut text.chars(), None).join(","))
}

/// What stands between commas up to the bracket `end`, with the items of all braces sorted.
fn items(text: &mut Chars<'_>, end: Option<char>) -> Vec<String> {
    let (mut all, mut item) = (Vec::new(), String::new());
    while let Some(c) = text.next().filter(|&c| Some(c) != end) {
        let closer = match c {
            '(' => ')',
            '[' => ']',
            '{' => '}',
            '"' | '\'' => {
                item += &format!("{c}{}{c}", quoted(text, c));
                continue;
            }
            ',' => {
                all.push(std::mem::take(&mut item).trim().to_owned());
                continue;
            }
            _ => {
                item.push(c);
                continue;
            }
        };
        let mut inner = items(text, Some(closer));
        if c == '{' {
            inner.sort_unstable();
        }
        item += &format!("{c}{}{closer}", inner.join(","));
    }
    all.push(item.trim().to_owned());
    all
}

fn quoted(text: &mut Chars<'_>, quote: char) -> String {
    let mut content = String::new();
    while let Some(c) = text.next().filter(|&c| c != quote) {
        content.push(c);
        if c == '\\' {
            content.extend(text.next());
        }
    }
    content
}

#[cfg(test)]
mod tests {
    use super::of_text;

    #[test]
    fn only_the_order_between_braces_does_not_count() {
        for (one, other) in [
            ("f({1, 2})", "f({2, 1})"),
            (
                "f({(1, 2): {3, 4}, (5, 6): {}})",
                "f({(5, 6): {}, (1, 2): {4, 3}})",
            ),
            (r#"f({"}\",", '{', '\''})"#, r#"f({'\'', '{', "}\","})"#),
        ] {
            assert_eq!(of_text(one), of_text(other), "{one}");
        }
        for (one, other) in [
            ("f(12)", "f(21)"),
            ("f(1, 2)", "f(2, 1)"),
            ("f([1, 2])", "f([2, 1])"),
            ("f(1) | f(2)", "f(2) | f(1)"),
            ("f({1: 2, 3: 4})", "f({1: 4, 3: 2})"),
            (r#"f("{a, b}")"#, r#"f("{b, a}")"#),
        ] {
            assert_ne!(of_text(one), of_text(other), "{one}");
        }
    }
}
