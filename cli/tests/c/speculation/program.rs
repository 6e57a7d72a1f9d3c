//! Seeded programs in C and Rust, with a function for each line of `shapes.txt`.
//!
//! One thread runs the functions. Then another, unordered with it, touches one cell for each.
//! Without an argument the program has no race, and with one, every function has.

use fastrand::Rng;

/// How a language spells the parts of a program.
pub struct Language {
    /// The shapes whose names start so are for another language.
    foreign: &'static str,
    types: &'static [&'static str],
    /// The program, around `$cases` and `$table`.
    frame: &'static str,
    /// The data and the functions of one case, around `$body` and `$touch`.
    case: &'static str,
    words: &'static [(&'static str, &'static str)],
}

pub const C: Language = Language {
    foreign: "rust_",
    types: &[
        "uint8_t", "int16_t", "int32_t", "int64_t", "float", "double",
    ],
    frame: include_str!("frame.c.in"),
    case: include_str!("case.c.in"),
    words: &[
        ("$for", "for (size_t i = 0; i <"),
        ("$do", "; i++)"),
        ("$let", "__auto_type"),
        ("$at", "&"),
        ("$index", "($T)i"),
        ("$opaque", "opaque()"),
        ("$release", "release(&gate$id)"),
        ("$pointer", "p->"),
        ("$0", "($T)0"),
        ("$1", "($T)1"),
        ("$2", "($T)2"),
    ],
};

pub const RUST: Language = Language {
    foreign: "c_",
    types: &["u8", "i16", "i32", "i64", "f32", "f64"],
    frame: include_str!("frame.rs.in"),
    case: include_str!("case.rs.in"),
    words: &[
        ("$for", "for i in 0.."),
        ("$do", ""),
        ("$let", "let mut"),
        ("$at", "&raw mut"),
        ("$index", "(i as $T)"),
        ("$opaque", "black_box(())"),
        ("$release", "release(&gate$id)"),
        ("$pointer", "(*p)."),
        ("$0", "(0 as $T)"),
        ("$1", "(1 as $T)"),
        ("$2", "(2 as $T)"),
    ],
};

pub struct Program {
    pub text: String,
    /// The second thread has a function `touch_<shape>_` for each.
    pub shapes: Vec<&'static str>,
}

pub fn generate(language: &Language, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (mut text, mut table, mut shapes) = (String::new(), String::new(), Vec::new());
    for line in include_str!("shapes.txt").lines() {
        if line.is_empty() || line.starts_with('#') || line.starts_with(language.foreign) {
            continue;
        }
        let parts: Vec<_> = line.splitn(3, '|').map(str::trim).collect();
        let (shape, id) = (parts[0], format!("_{}_", parts[0]));
        text += &case(language, parts[1], parts[2], &mut rng).replace("$id", &id);
        table += &format!("CASE(fill{id}, run{id}, touch{id}),\n");
        shapes.push(shape);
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
    let pointer = language.words.iter().find(|word| word.0 == "$pointer");
    let place = rng
        .choice(["lone$id", "all$id.", pointer.unwrap().1])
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
