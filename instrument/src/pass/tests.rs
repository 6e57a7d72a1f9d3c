//! Runs the pass on small modules, through the libLLVM of [`test_llvm`].

mod arms;
mod atomics;
mod clang;
mod frames;
mod groups;
mod hits;
mod locals;
mod loops;
mod modules;
mod plain;
mod sharing;
mod sweeps;
mod vectors;

use racewatch_abi::entry::{
    GROUP_SIZES, IN_C_CONVENTION, PREFIX, READ_GROUP, READ_MISS, WRITE_GROUP, WRITE_MISS,
};

use super::*;
use crate::llvm::Context;
use crate::toolchain::test_llvm;

const HEADER: &str = r#"
    target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    target triple = "x86_64-unknown-linux-gnu"
    declare void @unknown(...)
    declare i32 @personality(...)
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
"#;

/// Settings under which the optimiser leaves the test's code as it is written.
fn settings(level: Level) -> Settings {
    Settings {
        level,
        optimised: true,
        cpu: "skylake-avx512".to_owned(),
        output: Output::Executable,
        shortcuts: true,
    }
}

struct Compiled {
    text: String,
    object: Vec<u8>,
}

fn compile(source: &str, settings: &Settings) -> Result<Compiled> {
    let context = Context::new(test_llvm());
    let module = context.parse_text(&format!("{HEADER}{source}"))?;
    let machine = Machine::new(&module, &settings.cpu, settings.level)?;
    run(&module, &machine, settings)?;
    module.verify()?;
    let text = module.to_string();
    let object = machine.emit(&module)?;
    Ok(Compiled { text, object })
}

/// Compiles `source`, which brings its own runtime, and loads it.
fn load(source: &str, settings: Settings) -> libloading::Library {
    let (cpu, output) = ("x86-64".to_owned(), Output::Shared);
    let settings = Settings {
        cpu,
        output,
        ..settings
    };
    let directory = tempfile::tempdir().unwrap();
    let object = compile(source, &settings).unwrap().object;
    std::fs::write(directory.path().join("code.o"), object).unwrap();
    let mut driver = std::process::Command::new("cc");
    driver.current_dir(&directory);
    // Lazy binding does not keep to `preserve_most`.
    driver.args(["-shared", "-Wl,-z,now", "code.o", "-o", "code.so"]);
    assert!(driver.status().unwrap().success());
    // SAFETY: the library has no constructors.
    unsafe { libloading::Library::new(directory.path().join("code.so")) }.unwrap()
}

/// The entry points for misses of the common sizes and of groups, which lead to those for any size.
fn sized_misses() -> String {
    let (mut source, unchecked) = (String::new(), "disable_sanitizer_instrumentation");
    for (miss, group) in [(READ_MISS, READ_GROUP), (WRITE_MISS, WRITE_GROUP)] {
        for (convention, suffix) in [("preserve_mostcc", ""), ("", IN_C_CONVENTION)] {
            for size in GROUP_SIZES {
                source += &format!(
                    "define {convention} void @{miss}{size}{suffix}(ptr %p, ptr %slot) {unchecked} {{
                        call preserve_mostcc void @{miss}(ptr %p, i64 {size})
                        ret void
                    }}
                    define {convention} void @{group}{size}{suffix}(ptr %p, i64 %all) {unchecked} {{
                    start:
                        br label %member
                    member:
                        %bits = phi i64 [%all, %start], [%left, %member]
                        %index = call i64 @llvm.cttz.i64(i64 %bits, i1 true)
                        %at = getelementptr [{size} x i8], ptr %p, i64 %index
                        call preserve_mostcc void @{miss}(ptr %at, i64 {size})
                        %below = sub i64 %bits, 1
                        %left = and i64 %bits, %below
                        %done = icmp eq i64 %left, 0
                        br i1 %done, label %end, label %member
                    end:
                        ret void
                    }}\n"
                );
            }
        }
    }
    source + "declare i64 @llvm.cttz.i64(i64, i1)\n"
}

impl Compiled {
    /// The lines of the function `@f`.
    fn lines(&self) -> Vec<&str> {
        (self.text.lines())
            .skip_while(|line| !(line.starts_with("define") && line.contains("@f(")))
            .skip(1)
            .take_while(|&line| line != "}")
            .map(str::trim)
            .collect()
    }

    /// The calls that `@f` makes to the runtime, but for those that keep its frame.
    fn calls(&self) -> Vec<&str> {
        (self.lines().into_iter())
            .filter(|line| line.contains("call "))
            .filter_map(|line| line.split_once(PREFIX))
            .map(|(_, call)| &call[..=call.rfind(')').unwrap()])
            .filter(|call| !call.starts_with("enter"))
            .map(|call| match call.split_once(", ") {
                Some((start, slot)) if slot.contains("racewatch.sites") => start,
                _ => call,
            })
            .collect()
    }

    fn count(&self, text: &str) -> usize {
        self.lines()
            .iter()
            .filter(|line| line.contains(text))
            .count()
    }
}

/// Instruments a function with `body`, which can use `%p`, `%q`, `%n` and `%c`, and the `rest`.
fn function(level: Level, body: &str, rest: &str) -> Compiled {
    let source = format!(
        "define void @f(ptr %p, ptr %q, i64 %n, i1 %c) personality ptr @personality {{
            {body}
            ret void
        }}
        {rest}"
    );
    compile(&source, &settings(level)).unwrap()
}

#[track_caller]
fn assert_calls(body: &str, rest: &str, expected: &[&str]) {
    assert_eq!(
        function(Level::O0, body, rest).calls(),
        expected,
        "in {body}"
    );
}
