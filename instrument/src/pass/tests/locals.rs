//! Where the end of a local is checked.

use super::*;

/// `@f` with a line outside std, and a variable `%v` whose scope is `!11`. `!20` is a place in that
/// scope, and `!21` one around it.
fn with_variable(level: Level, body: &str) -> Vec<String> {
    let source = format!(
        r#"declare void @lend(ptr)
        declare void @drop_in_place()
        declare void @join()
        declare void @llvm.lifetime.start.p0(i64, ptr)
        declare void @llvm.lifetime.end.p0(i64, ptr)
        define void @f(i1 %c) !dbg !10 {{
            %v = alloca [24 x i8]
            {body}
            ret void, !dbg !21
        }}
        !llvm.dbg.cu = !{{!1}}
        !llvm.module.flags = !{{!2}}
        !1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !3, emissionKind: FullDebug)
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = !DIFile(filename: "main.rs", directory: "/user")
        !4 = !DISubroutineType(types: !{{}})
        !10 = distinct !DISubprogram(name: "f", file: !3, type: !4, spFlags: DISPFlagDefinition, unit: !1)
        !11 = distinct !DILexicalBlock(scope: !10, file: !3, line: 2)
        !12 = !DILocalVariable(name: "v", scope: !11, file: !3, type: !5)
        !5 = !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)
        !13 = distinct !DILexicalBlock(scope: !11, file: !3, line: 3)
        !20 = !DILocation(line: 2, scope: !11)
        !21 = !DILocation(line: 9, scope: !10)
        !22 = !DILocation(line: 3, scope: !13)"#
    );
    let compiled = compile(&source, &settings(level)).unwrap();
    let names = [
        ("@lend(", "lend"),
        ("@drop_in_place(", "drop"),
        ("@join(", "join"),
        ("@__racewatch_write(", "END"),
    ];
    let name = |line: &str| Some(names.iter().find(|it| line.contains(it.0))?.1.to_owned());
    compiled.lines().into_iter().filter_map(name).collect()
}

#[test]
fn a_local_ends_at_each_marker_that_it_may_reach_alive() {
    let start = "call void @llvm.lifetime.start.p0(i64 24, ptr %v), !dbg !20";
    let end = "call void @llvm.lifetime.end.p0(i64 24, ptr %v), !dbg !20";
    let (lend, join) = ("call void @lend(ptr %v)", "call void @join()");
    let order = |lines: &[&str]| with_variable(Level::O2, &lines.join("\n"));
    assert_eq!(
        order(&[start, lend, end, join, end]),
        ["lend", "END", "join"]
    );
    assert_eq!(order(&[start, lend, join]), ["lend", "join", "END"]);
    assert_eq!(order(&[start, end, join]), ["join"]);
}

#[test]
fn without_markers_it_ends_after_its_scope_and_the_drops_that_follow() {
    if !Context::new(test_llvm()).reads_declarations() {
        racewatch_testing::does_not_apply("this LLVM does not tell a variable's scope");
    }
    let order = |body: &str| {
        let declare = "#dbg_declare(ptr %v, !12, !DIExpression(), !20)";
        with_variable(
            Level::O0,
            &format!("{declare}\n call void @lend(ptr %v), !dbg !20\n {body}"),
        )
    };
    let (drop, join) = ("call void @drop_in_place(), !dbg !21", "call void @join()");
    assert_eq!(
        order(&format!("{drop}\n {join}, !dbg !21")),
        ["lend", "drop", "END", "join", "END"]
    );
    assert_eq!(order(&format!("{join}, !dbg !22")), ["lend", "join", "END"]);
    // Code of its scope may still follow.
    let loops = format!(
        "br label %again
        again:
            {join}, !dbg !21
            br i1 %c, label %again, label %done, !dbg !20
        done:"
    );
    assert_eq!(order(&loops), ["lend", "join", "END"]);
}
