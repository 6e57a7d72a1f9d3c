//! Finds the calls in a source file that have an ordering as an argument.

use std::ops::RangeInclusive;

use racewatch_abi::atomic::Order;

use super::tokens::{Token, tokens};

/// What follows `atomic_` in the names of C's operations that take no order.
const PLAIN: &str = "load store exchange compare_exchange_strong compare_exchange_weak fetch_add fetch_sub \
                     fetch_and fetch_or fetch_xor flag_test_and_set flag_clear";

#[derive(Debug, Default)]
pub(super) struct Scan {
    pub calls: Vec<Call>,
    /// The lines of Rust's items that are only for tests.
    pub tests: Vec<RangeInclusive<u32>>,
    /// The names of such modules that have files of their own.
    pub test_modules: Vec<String>,
    /// The words and marks of each of Rust's `use` declarations.
    pub imports: Vec<Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Call {
    /// The last part of the function's path.
    pub name: String,
    pub line: u32,
    /// From that path to the bracket. Compilers differ in which of these they give a call.
    pub columns: RangeInclusive<u32>,
    pub arguments: usize,
    /// It is empty only for C's operations that take no order, and are sequentially consistent.
    pub written: Vec<Written>,
}

impl Call {
    /// For an operation with an order on success and one on failure: which arguments those are.
    pub fn pair(&self) -> Option<[usize; 2]> {
        let is_exchange = self.name.contains("compare_exchange") && self.arguments >= 4;
        let is_update = self.name.ends_with("update") && self.arguments >= 3;
        let success = is_exchange
            .then(|| self.arguments - 2)
            .or(is_update.then_some(0))?;
        Some([success, success + 1])
    }
}

/// An argument that names an order.
#[derive(Debug)]
pub(super) struct Written {
    pub order: Order,
    /// Which argument it is, from 0.
    pub position: usize,
    /// Those of its last word.
    pub line: u32,
    pub column: u32,
}

/// A bracket that is open.
struct Open {
    at: usize,
    /// Where its latest argument begins.
    argument: usize,
    arguments: usize,
    written: Vec<Written>,
    is_test: bool,
}

pub(super) fn scan(text: &str, is_rust: bool) -> Scan {
    let tokens = tokens(text, is_rust);
    let (mut scan, mut open, mut awaits_test) = (Scan::default(), Vec::<Open>::new(), false);
    for (at, token) in tokens.iter().enumerate() {
        if let (Some(inner), "," | ")") = (open.last_mut(), token.text) {
            let argument = &tokens[inner.argument..at];
            (inner.written).extend(written(argument, inner.arguments, is_rust));
            inner.arguments += usize::from(!argument.is_empty());
            inner.argument = at + 1;
        }
        match token.text {
            "#" => awaits_test |= marks_test(&tokens[at..]),
            ";" => match tokens[..at] {
                [.., kind, name] if awaits_test && kind.text == "mod" => {
                    awaits_test = false;
                    scan.test_modules.push(name.text.to_owned());
                }
                _ => awaits_test = false,
            },
            "use" if is_rust => {
                let words = tokens[at..].iter().map(|it| it.text.to_owned());
                scan.imports
                    .push(words.take_while(|it| it != ";").collect());
            }
            "(" | "[" | "{" => open.push(Open {
                at,
                argument: at + 1,
                arguments: 0,
                written: Vec::new(),
                is_test: token.text == "{" && std::mem::take(&mut awaits_test),
            }),
            ")" | "]" | "}" => match open.pop() {
                Some(it) if it.is_test => scan.tests.push(tokens[it.at].line..=token.line),
                Some(it) => scan.calls.extend(call(&tokens[..=it.at], it, is_rust)),
                None => {}
            },
            _ => {}
        }
    }
    scan
}

fn marks_test(tokens: &[Token]) -> bool {
    let start: String = tokens.iter().take(8).map(|token| token.text).collect();
    ["#[test]", "#[cfg(test)]", "#[cfg(all(test,"]
        .iter()
        .any(|it| start.starts_with(it))
}

fn written(argument: &[Token], position: usize, is_rust: bool) -> Option<Written> {
    let is_path = argument.iter().all(|it| it.is_word() || it.text == ":");
    let mut words = argument.iter().rev().filter(|it| it.is_word());
    let (last, outer) = (words.next().filter(|_| is_path)?, words.next());
    let order = match outer.map(|it| it.text) {
        outer if is_rust => Order::of_name(last.text).filter(|it| {
            it.name(true) == last.text && outer.is_none_or(|it| it.ends_with("Ordering"))
        }),
        Some("memory_order") => Order::of_name(last.text.trim_start_matches("memory_order_")),
        _ => Order::of_name(
            super::C_PREFIXES
                .iter()
                .find_map(|it| last.text.strip_prefix(it))?,
        ),
    };
    Some(Written {
        order: order?,
        position,
        line: last.line,
        column: last.column,
    })
}

/// `before` ends with the bracket.
fn call(before: &[Token], open: Open, is_rust: bool) -> Option<Call> {
    let (bracket, before) = before.split_last()?;
    let (name, mut path) = before.split_last()?;
    let is_plain = !is_rust
        && name
            .text
            .strip_prefix("atomic_")
            .is_some_and(|it| PLAIN.split(' ').any(|own| own == it));
    if bracket.text != "(" || open.written.is_empty() && !is_plain || !name.is_word() {
        return None;
    }
    let mut first = name;
    while let [rest @ .., outer, one, other] = path {
        if [one.text, other.text] != [":", ":"] || !outer.is_word() || outer.line != name.line {
            break;
        }
        (first, path) = (outer, rest);
    }
    Some(Call {
        name: name.text.to_owned(),
        line: name.line,
        columns: first.column..=bracket.column,
        arguments: open.arguments,
        written: open.written,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(text: &str, is_rust: bool) -> Vec<String> {
        let show = |call: &Call| {
            let one = |it: &Written| format!(" {:?}@{}:{}", it.order, it.line, it.column);
            let written = String::from_iter(call.written.iter().map(one));
            format!("{}@{}:{:?}{written}", call.name, call.line, call.columns)
        };
        scan(text, is_rust).calls.iter().map(show).collect()
    }

    #[test]
    fn rusts_orderings_belong_to_their_own_calls() {
        let text = "\u{feff}a.store(b.load(Acquire), Ordering::Release);\r\n\
                    atomic::fence(SeqCst); f::<'a>('(', r#\"\"(\"#, \"\\\"g(Relaxed)\"); // h(Relaxed)\n\
                    é.compare_exchange(\n0, 1, AcqRel, /* ) */ Relaxed,\n);\n\
                    /* /* */ j(Release); */ i(Profile::Release, order == Acquire, release); use Ordering::{Acquire, Release};";
        let expected = [
            "load@1:11..=15 Acquire@1:16",
            "store@1:3..=8 Release@1:36",
            "fence@2:1..=14 SeqCst@2:15",
            "compare_exchange@3:4..=20 AcqRel@4:7 Relaxed@4:23",
        ];
        assert_eq!(calls(text, true), expected);
    }

    #[test]
    fn each_spelling_of_c_counts_outside_directives() {
        let text = "#define GET(x) \\\r\n get(x, memory_order_acquire)\n\
                    p->load(std::memory_order::consume); __atomic_store_n(p, 1'000, __ATOMIC_SEQ_CST);\n\
                    f(R\"x(g(memory_order_relaxed)\")x\", Release); h(std::memory_order_acq_rel);";
        let expected = [
            "load@3:4..=8 Acquire@3:28",
            "__atomic_store_n@3:38..=54 SeqCst@3:65",
            "h@4:46..=47 AcqRel@4:53",
        ];
        assert_eq!(calls(text, false), expected);
    }

    #[test]
    fn items_for_tests_are_known() {
        let text =
            "#[cfg(test)]\nuse a;\nfn f() {}\n#[cfg(test)]\nmod tests {\nfn g() {}\n}\nfn h() {}";
        assert_eq!(scan(text, true).tests, [5..=7]);
        let text = "mod a; #[cfg(test)] pub mod b; mod c;";
        assert_eq!(scan(text, true).test_modules, ["b"]);
    }
}
