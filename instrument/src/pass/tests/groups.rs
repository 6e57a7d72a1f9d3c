//! Which accesses share one check.

use super::*;

/// The calls for stores of `i64`s to words from `%p` on, each with the column that it is at.
fn stores(members: &[(i64, u32)], between: &str) -> Vec<String> {
    let mut body = String::new();
    for (number, (word, column)) in members.iter().enumerate() {
        body += &format!(
            "%at{number} = getelementptr i64, ptr %p, i64 {word}
            store i64 0, ptr %at{number}, align 8, !dbg !DILocation(line: 7, column: {column}, scope: !3)
            {between}\n"
        );
    }
    let source = format!(
        r#"define void @f(ptr %p) !dbg !3 {{ {body} ret void }}
        !llvm.dbg.cu = !{{!1}}
        !llvm.module.flags = !{{!0}}
        !0 = !{{i32 2, !"Debug Info Version", i32 3}}
        !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
        !2 = !DIFile(filename: "f.c", directory: "/")
        !3 = distinct !DISubprogram(name: "f", file: !2, unit: !1, type: !4, spFlags: DISPFlagDefinition)
        !4 = !DISubroutineType(types: !{{}})"#
    );
    let compiled = compile(&source, &settings(Level::O2)).unwrap();
    // The pointer's name is LLVM's choice.
    let brief = |call: &&str| match call.split_once(", i64 ") {
        Some((_, bits)) => format!(
            "group {:b}",
            bits[..bits.find(')').unwrap()].parse::<i64>().unwrap()
        ),
        None => "single".to_owned(),
    };
    let calls = compiled.calls();
    calls
        .iter()
        .filter(|call| call.starts_with("write"))
        .map(brief)
        .collect()
}

#[test]
fn those_of_one_place_share_a_check_in_any_order() {
    assert_eq!(stores(&[(1, 5), (0, 5), (4, 5)], ""), ["group 10011"]);
}

#[test]
fn another_column_keeps_its_own() {
    assert_eq!(
        stores(&[(0, 5), (1, 9), (2, 5)], ""),
        ["group 101", "single"]
    );
}

#[test]
fn nothing_that_may_synchronise_lies_between_members() {
    assert_eq!(
        stores(&[(0, 5), (1, 5)], "fence release"),
        ["single", "single"]
    );
}

#[test]
fn members_lie_within_the_reach_of_the_bits() {
    for far in [64, -64] {
        assert_eq!(stores(&[(0, 5), (far, 5)], ""), ["single", "single"]);
    }
}
