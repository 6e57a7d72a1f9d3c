//! Random shapes, in the notation of `shapes.txt`, for the passes that nobody has thought of.

use fastrand::Rng;

/// Conditions that hold only in the racy run. No drawn code writes their cells.
const GUARDS: [&str; 4] = ["on != 0", "$a != $0", "$v[1] > $0", "$a == $1 && on == 1"];
/// What keeps `INNER` from running unless `GUARD` holds.
const GATES: [&str; 7] = [
    "if (GUARD) { INNER }",
    "if (GUARD) { INNER } else { NOISE }",
    "if (!(GUARD)) { return r; } INNER",
    "$for n / 4 $do { if (!(GUARD)) { break; } INNER }",
    "$for n / 4 $do { if ($v[i] == $0) { continue; } INNER }",
    "$for 4 * on $do { INNER }",
    "if (GUARD) { INNER } NOISE if (GUARD) { USE }",
];
/// What runs `INNER` in both runs. `$a` is never 2.
const SURROUNDINGS: [&str; 6] = [
    "$for n / 4 $do { INNER }",
    "$for 4 $do { NOISE INNER }",
    "if ($a != $2) { INNER } else { USE }",
    "if ($a == $2) { USE } INNER",
    "$for n / 4 $do { INNER if ($v[i] == $2) { USE break; } }",
    "NOISE INNER NOISE",
];
const NOISES: [&str; 5] = [
    "$c += $1;",
    "r += $d;",
    "r += $w[0];",
    "if ($c > $d) { $d = $1; }",
    "$opaque;",
];
/// The first two write.
const USES: [&str; 4] = [
    "CELL = $2;",
    "CELL += $1;",
    "r += CELL;",
    "if (CELL != $0) { r += $1; }",
];

/// What the other thread does, and the code.
pub fn shape(rng: &mut Rng) -> (String, String) {
    let cell = rng.choice(["$b", "$w[1]", "$w[$K]"]).unwrap();
    let (verb, uses) = match rng.u8(..4) {
        0 => ("read", &USES[..2]),
        _ => ("write", &USES[..]),
    };
    let (mut code, gate) = ("USE".to_owned(), rng.u8(..3));
    for depth in 0..3 {
        let layers = if depth == gate {
            &GATES[..]
        } else {
            &SURROUNDINGS
        };
        code = rng.choice(layers).unwrap().replace("INNER", &code);
    }
    for (word, choices) in [("GUARD", &GUARDS[..]), ("NOISE", &NOISES), ("USE", uses)] {
        while code.contains(word) {
            code = code.replacen(word, rng.choice(choices).unwrap(), 1);
        }
    }
    (format!("{verb} {cell}"), code.replace("CELL", cell))
}
