//! Seeded programs in C and Rust, with a function for each line of `shapes.txt` and for some
//! random shapes.
//!
//! One thread runs the functions. Then another, unordered with it, touches one cell for each.
//! Without an argument the program has no race, and with one, every function has.

use super::drawn;
use fastrand::Rng;

/// How a language spells the parts of a program.
pub struct Language {
    has_c_shapes: bool,
    types: &'static [&'static str],
    /// The program, around `$cases` and `$table`.
    frame: &'static str,
    /// The data and the functions of one case, around `$body` and `$touch`.
    case: &'static str,
    /// What stands before a field that is reached through `p`.
    pointer: &'static str,
    words: &'static [(&'static str, &'static str)],
}

pub const C: Language = Language {
    has_c_shapes: true,
    types: &[
        "uint8_t", "int16_t", "int32_t", "int64_t", "float", "double",
    ],
    frame: include_str!("frame.c.in"),
    case: include_str!("case.c.in"),
    pointer: "p->",
    words: &[
        ("$for", "for (size_t i = 0; i <"),
        ("$do", "; i++)"),
        ("$let", "__auto_type"),
        ("$at", "&"),
        ("$index", "($T)i"),
        ("$opaque", "opaque()"),
        ("$release", "release(&gate$id)"),
        ("$0", "($T)0"),
        ("$1", "($T)1"),
        ("$2", "($T)2"),
    ],
};

pub const RUST: Language = Language {
    has_c_shapes: false,
    types: &["u8", "i16", "i32", "i64", "f32", "f64"],
    frame: include_str!("frame.rs.in"),
    case: include_str!("case.rs.in"),
    pointer: "(*p).",
    words: &[
        ("$for", "for i in 0.."),
        ("$do", ""),
        ("$let", "let mut"),
        ("$at", "&raw mut"),
        ("$index", "(i as $T)"),
        ("$opaque", "black_box(())"),
        ("$release", "release(&gate$id)"),
        ("$0", "(0 as $T)"),
        ("$1", "(1 as $T)"),
        ("$2", "(2 as $T)"),
    ],
};

pub struct Program {
    pub text: String,
    /// The second thread has a function `touch_<shape>_` for each.
    pub shapes: Vec<String>,
}

pub fn generate(language: &Language, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (mut text, mut table, mut shapes) = (String::new(), String::new(), Vec::new());
    let mut add = |shape: String, touch: &str, body: &str, rng: &mut Rng| {
        let id = format!("_{shape}_");
        text += &case(language, touch, body, rng).replace("$id", &id);
        table += &format!("CASE(fill{id}, run{id}, touch{id}),\n");
        shapes.push(shape);
    };
    for line in include_str!("shapes.txt").lines() {
        let is_for_us = language.has_c_shapes || !line.starts_with("c_");
        if is_for_us && !line.is_empty() && !line.starts_with('#') {
            let parts: Vec<_> = line.splitn(3, '|').map(str::trim).collect();
            add(parts[0].into(), parts[1], parts[2], &mut rng);
        }
    }
    for letter in 'a'..='z' {
        let (touch, body) = drawn::shape(&mut rng);
        add(format!("drawn_{letter}"), &touch, &body, &mut rng);
    }
    let text = (language.frame.replace("$cases", &text)).replace("$table", &table);
    Program { text, shapes }
}

/// Draws the cells' type, number and place, and what surrounds the code.
fn case(language: &Language, touch: &str, body: &str, rng: &mut Rng) -> String {
    let (verb, cell) = touch.split_once(' ').unwrap();
    // `rounds` is 1.
    let body = match rng.u8(..4) {
        0 => format!("$for rounds $do {{ {body} }}"),
        _ => body.to_owned(),
    };
    let mut text = language.case.replace("$body", &body);
    text = text.replace("$writes", if verb == "write" { "1" } else { "0" });
    text = text.replace("$cell", cell).replace("$peek", "peek$id");
    text = text.replace("$linkage", rng.choice(["", "static"]).unwrap());
    text = text.replace("$extent", rng.choice(["", "static 1"]).unwrap());
    for (word, spelling) in language.words {
        text = text.replace(word, spelling);
    }
    let place = rng
        .choice(["lone$id", "all$id.", language.pointer])
        .unwrap();
    for name in ["a", "b", "c", "d", "v", "w"] {
        text = text.replace(&format!("${name}"), &format!("{place}{name}"));
    }
    for name in ["e", "f", "g", "h"] {
        text = text.replace(&format!("${name}"), &format!("p->{name}"));
    }
    let length = rng.choice([16, 32, 64, 256]).unwrap();
    text = text.replace("$N", &length.to_string());
    text = text.replace("$K", &rng.usize(2..8).to_string());
    text.replace("$T", rng.choice(language.types).unwrap())
}
