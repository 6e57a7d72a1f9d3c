use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSection as _, ObjectSymbol as _};

use super::*;

fn elf(compiled: &Compiled) -> ElfFile64<'_, LittleEndian> {
    ElfFile64::parse(&*compiled.object).unwrap()
}

#[test]
fn the_optimiser_runs_but_does_not_speculate_loads() {
    let source = "@g = global i64 0
        define i64 @f(i1 %c, ptr %p) {
        entry:
            %unused = load i8, ptr %p
            br i1 %c, label %then, label %done
        then:
            %v = load i64, ptr @g
            br label %done
        done:
            %r = phi i64 [ 7, %entry ], [ %v, %then ]
            ret i64 %r
        }";
    let at = |level| {
        let optimised = false;
        compile(
            source,
            &Settings {
                optimised,
                ..settings(level)
            },
        )
        .unwrap()
    };
    assert_eq!(at(Level::O0).calls().len(), 2);
    assert_eq!(at(Level::O3).calls(), ["read_miss8_c(ptr @g"]);
    assert_eq!(
        (
            at(Level::O3).count("br i1 %c"),
            at(Level::O3).count("select i1 %c")
        ),
        (1, 0)
    );
}

#[test]
fn constructors_go_where_the_loader_runs_them() {
    let rest = "@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
            { i32, ptr, ptr } { i32 65535, ptr @f, ptr null },
            { i32, ptr, ptr } { i32 101, ptr @f, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [
            { i32, ptr, ptr } { i32 65535, ptr @f, ptr null }]";
    let compiled = function(Level::O0, "", rest);
    let elf = elf(&compiled);
    for name in [".init_array", ".init_array.00101", ".fini_array"] {
        assert_eq!(elf.section_by_name(name).unwrap().size(), 8);
    }
    assert!(
        elf.sections()
            .all(|section| !section.name().unwrap().contains("tors"))
    );
}

#[test]
fn functions_and_tables_get_sections_of_their_own() {
    let rest = "define void @g() { ret void }
        @a = constant ptr @f
        @b = constant { i8, ptr } { i8 0, ptr @g }";
    let compiled = function(Level::O0, "", rest);
    let elf = elf(&compiled);
    let section = |name| elf.symbol_by_name(name).unwrap().section_index().unwrap();
    assert_ne!(section("f"), section("g"));
    assert_ne!(section("a"), section("b"));
}

#[test]
fn only_a_program_may_assume_that_it_holds_the_runtime() {
    let source = "define void @f(ptr %p) { store i8 0, ptr %p\n ret void }";
    let text = |output| {
        compile(
            source,
            &Settings {
                output,
                ..settings(Level::O2)
            },
        )
        .unwrap()
        .text
    };
    let (program, library) = (text(Output::Executable), text(Output::Shared));
    assert!(program.contains("dso_local") && program.contains("localexec"));
    assert!(!library.contains("dso_local") && library.contains("initialexec"));
}

#[test]
fn std_announces_a_threads_whole_name() {
    let announces = |thread: &str| {
        let source = format!(
            "declare i32 @pthread_setname_np(i64, ptr)
            declare i64 @pthread_self()
            declare i64 @llvm.umin.i64(i64, i64)
            define void @f(ptr %name, i64 %length) {{
                %self = call i64 @pthread_self()
                %first = alloca [16 x i8]
                %second = alloca [16 x i8]
                %cut = call i64 @llvm.umin.i64(i64 %length, i64 15)
                call void @llvm.memcpy.p0.p0.i64(ptr %first, ptr %name, i64 %cut, i1 0)
                call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 16, i1 0)
                call i32 @pthread_setname_np(i64 {thread}, ptr %second)
                ret void
            }}"
        );
        let text = compile(&source, &settings(Level::O2)).unwrap().text;
        text.contains("@__racewatch_name_thread(ptr %name, i64 %length)")
    };
    assert!(announces("%self"));
    assert!(!announces("7"));
}

#[test]
fn a_lock_of_threads_that_cannot_be_hidden_is_an_error() {
    let known = "_ZN3std14stack_overflow11thread_info4LOCK";
    let outcome = |lock: &str, user: &str, order: &str| {
        let source = format!(
            "@{lock} = global i32 0
            declare void @sigaltstack()
            declare void @mprotect()
            define void @rust_eh_personality() {{ ret void }}
            define void @{user}() {{
                cmpxchg ptr @{lock}, i32 0, i32 1 {order} monotonic
                ret void
            }}
            define void @f() {{
                call void @sigaltstack()
                call void @{user}()
                call void @mprotect()
                ret void
            }}"
        );
        let compiled = compile(&source, &settings(Level::O2));
        compiled.map(|compiled| compiled.text.contains("@__racewatch_hide("))
    };
    assert!(outcome(known, "stack_overflow_set", "acquire").unwrap());
    assert!(!outcome("COUNTER", "count", "monotonic").unwrap());
    for lock in [known, "RENAMED"] {
        let message = outcome(lock, "moved", "acquire").unwrap_err().to_string();
        assert!(message.contains("`moved` takes a lock"), "{message}");
    }
}

#[test]
fn an_allocator_with_other_parameters_is_an_error() {
    let source = "define void @__rust_dealloc(i64 %size, ptr %block) { ret void }";
    let error = compile(source, &settings(Level::O0)).err().unwrap();
    assert!(error.to_string().contains("`__rust_dealloc` has other"));
}

#[test]
fn bad_input_is_an_error_and_no_abort() {
    let error = |source| {
        compile(source, &settings(Level::O0))
            .err()
            .unwrap()
            .to_string()
    };
    let message = error("define void @f() { call void asm \"nonsense\", \"\"()\n ret void }");
    assert!(
        message.contains("invalid instruction mnemonic 'nonsense'"),
        "{message}"
    );

    let context = Context::new(test_llvm());
    let message = context
        .parse_bitcode(b"BC\xc0\xde")
        .err()
        .unwrap()
        .to_string();
    assert!(message.starts_with("LLVM: "), "{message}");
    let module = context
        .parse_text("target triple = \"aarch64-unknown-linux-gnu\"")
        .unwrap();
    let message = Machine::new(&module, "", Level::O0)
        .err()
        .unwrap()
        .to_string();
    assert!(message.contains("supports only x86_64"), "{message}");
}

#[test]
fn helpers_are_inlined_into_functions_with_fewer_features_than_the_processor() {
    for features in ["-avx512f", "-sse,-mmx,-x87"] {
        let source = format!(
            r#"define void @f(ptr %p) "target-features"="{features}" {{
                store i32 1, ptr %p
                ret void
            }}"#
        );
        let text = compile(&source, &settings(Level::O2)).unwrap().text;
        let mut calls = text.lines().filter(|line| line.contains(" call "));
        assert!(
            !calls.any(|line| line.contains("void @racewatch.")),
            "{text}"
        );
        assert!(!text.contains("call i64 @racewatch."), "{text}");
    }
}
