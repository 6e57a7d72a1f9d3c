//! The part of the self-check that looks at the code generator, and at how LLVM reports errors.

use anyhow::{Context as _, Result, ensure};
use object::elf::{R_X86_64_32, R_X86_64_32S, R_X86_64_64};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSection as _, ObjectSymbol as _, RelocationFlags};
use racewatch_abi::entry::PLAIN;

use super::{Front, instrument};
use crate::llvm::{Context, Level, Llvm};

const PROGRAM: &str = "
    @variable = internal global i8 0
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 65535, ptr @first, ptr null }]
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    declare i32 @setjmp(ptr) returns_twice
    define void @first() {
        call i32 @setjmp(ptr @variable)
        ret void
    }
    define void @second(ptr %p, ptr %q, i64 %n) {
        call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 %n, i1 0)
        ret void
    }
";
const INVALID: &str = "define void @f() {\n%a = add i8 %b, 1\n%b = add i8 %a, 1\nret void\n}";

pub fn check(llvm: Llvm) -> Result<()> {
    let context = Context::new(llvm);
    let (module, machine) = instrument(&context, PROGRAM, Front::Rust, Level::O0)?;
    let bytes = machine.emit(&module)?;
    let elf = ElfFile64::<LittleEndian>::parse(&*bytes).context("it made no object file")?;

    let constructors = elf.section_by_name(".init_array");
    ensure!(
        constructors.is_some_and(|it| it.size() == 8),
        "it lost a constructor"
    );
    let section = |name| elf.symbol_by_name(name)?.section_index();
    let (first, second) = (section("first"), section("second"));
    ensure!(first != second, "two functions share a section");
    let plain = elf.symbol_by_name(&format!("{PLAIN}memcpy"));
    ensure!(plain.is_some(), "a checked copy would be checked again");

    let code = elf.section_by_index(first.context("it lost a function")?)?;
    let absolute = [R_X86_64_32, R_X86_64_32S, R_X86_64_64];
    let absolute = absolute.map(|r_type| RelocationFlags::Elf { r_type });
    ensure!(
        (code.relocations()).all(|(_, relocation)| !absolute.contains(&relocation.flags())),
        "its code is not position-independent"
    );

    let invalid = context.parse_text(INVALID)?;
    ensure!(invalid.verify().is_err(), "it lets an invalid module pass");
    let error = context.parse_bitcode(b"BC\xc0\xde").err();
    let is_told = error.is_some_and(|error| error.to_string().starts_with("LLVM: "));
    ensure!(is_told, "it does not hear LLVM's errors");
    Ok(())
}
