use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::bail;

use super::samples::sample;
use super::*;
use crate::toolchain::test_llvm;

/// A cache, and a file in it that stands for a library.
fn cache() -> (tempfile::TempDir, std::path::PathBuf) {
    let cache = tempfile::tempdir().unwrap();
    let library = cache.path().join("libLLVM.so");
    fs::write(&library, "one build").unwrap();
    (cache, library)
}

#[test]
fn the_llvm_of_the_tests_passes() {
    let (cache, library) = cache();
    once(test_llvm(), &library, cache.path()).unwrap();
}

#[test]
fn it_fails_when_llvm_names_or_orders_things_otherwise() {
    // Each sample is changed as a later LLVM might change it.
    for (name, old, new, told) in [
        (
            "memset",
            "@llvm.memset.p0.i64",
            "(...) @unknown",
            r#"made [], not ["write 7"]"#,
        ),
        ("byval", "byval([3 x i8])", "", r#"made [], not ["read 3"]"#),
        (
            "a vptr",
            ", !tbaa !0",
            "",
            r#"made ["write 8"], not ["vptr_update"]"#,
        ),
        ("a fence", "acquire", "release", "for a fence it made"),
        ("atomic nand", "nand", "or", "for atomic nand it made"),
        (
            "masked.load",
            "i1 0, i1 1",
            "i1 1, i1 1",
            r#"made ["read 4", "read 4"]"#,
        ),
        ("a load", "load", "fetch", "LLVM: "),
    ] {
        let mut samples = samples::of(Front::Clang);
        let sample = samples.iter_mut().find(|it| it.name == name).unwrap();
        sample.body = sample.body.replace(old, new);
        let error = check_calls(test_llvm(), Front::Clang, &samples).unwrap_err();
        assert!(error.to_string().contains(told), "{name}: {error}");
    }
    let unchecked = sample("nothing", "", &["write_miss8"]);
    assert!(check_calls(test_llvm(), Front::Rust, &[unchecked]).is_err());
}

#[test]
fn a_panic_is_a_failure() {
    let (cache, library) = cache();
    let error = remember(&library, cache.path(), || {
        let context = Context::new(test_llvm());
        let module = context.parse_text("declare void @f()")?;
        module.function("f").unwrap().add_attribute("gone");
        Ok(())
    });
    let message = format!("{:#}", error.unwrap_err());
    assert!(message.contains("fails its self-check on this LLVM: it panicked"));
    assert!(
        message.contains("LLVM has no attribute `gone`"),
        "{message}"
    );
}

#[test]
fn only_a_success_is_remembered_and_only_for_its_library() {
    let (cache, library) = cache();
    let runs = AtomicUsize::new(0);
    let attempt = |passes: bool| {
        let outcome = remember(&library, cache.path(), || {
            runs.fetch_add(1, Relaxed);
            if passes { Ok(()) } else { bail!("no") }
        });
        (outcome.is_ok(), runs.load(Relaxed))
    };
    assert_eq!(attempt(false), (false, 1));
    assert_eq!(attempt(true), (true, 2));
    assert_eq!(attempt(false), (true, 2));
    fs::write(&library, "another build").unwrap();
    assert_eq!(attempt(false), (false, 3));
}
