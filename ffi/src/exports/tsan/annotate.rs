//! Edges, regions and names that a program declares by hand.
//!
//! The `Annotate*` functions take a file and a line first, which the stack makes needless.

use std::ffi::{c_char, c_int};

use racewatch_rt::Ignore;

use crate::runtime::context::with_thread;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

/// Exports `$function` under each of the names.
macro_rules! aliases {
    ($($function:path: $($name:literal)+;)+) => {$($(
        export!("globl", $name, $function);
    )+)+};
}

aliases! {
    acquire: "__tsan_acquire";
    release: "__tsan_release";
    happens_after: "AnnotateHappensAfter" "WTFAnnotateHappensAfter";
    happens_before: "AnnotateHappensBefore" "WTFAnnotateHappensBefore";
    // As in TSan, ignoring one kind of access ignores both.
    ignore::<true, false>: "AnnotateIgnoreReadsBegin" "AnnotateIgnoreWritesBegin";
    ignore::<false, false>: "AnnotateIgnoreReadsEnd" "AnnotateIgnoreWritesEnd";
    ignore::<true, false>: "__tsan_ignore_thread_begin";
    ignore::<false, false>: "__tsan_ignore_thread_end";
    ignore::<true, true>: "AnnotateIgnoreSyncBegin";
    ignore::<false, true>: "AnnotateIgnoreSyncEnd";
    benign_byte: "AnnotateBenignRace";
    benign_bytes: "AnnotateBenignRaceSized" "WTFAnnotateBenignRaceSized";
    name_thread: "AnnotateThreadName";
    not_valgrind: "RunningOnValgrind";
    slowdown: "ValgrindSlowdown";
    query: "ThreadSanitizerQuery";
    // Hints for detectors that work by lock sets, or that must forget. TSan ignores them too.
    nothing:
        "AnnotateCondVarSignal" "AnnotateCondVarSignalAll" "AnnotateCondVarWait"
        "AnnotateEnableRaceDetection" "AnnotateExpectRace" "AnnotateFlushExpectedRaces"
        "AnnotateFlushState" "AnnotateMemoryIsInitialized" "AnnotateMemoryIsUninitialized"
        "AnnotateMutexIsNotPHB" "AnnotateMutexIsUsedAsCondVar" "AnnotateNewMemory" "AnnotateNoOp"
        "AnnotatePCQCreate" "AnnotatePCQDestroy" "AnnotatePCQGet" "AnnotatePCQPut"
        "AnnotatePublishMemoryRange" "AnnotateTraceMemory" "AnnotateUnpublishMemoryRange"
        "__tsan_flush_memory";
}

extern "C" fn acquire(object: usize) {
    with_thread(|thread| thread.acquire_at(object));
}

extern "C" fn release(object: usize) {
    with_thread(|thread| thread.release_at(object));
}

extern "C" fn happens_after(_: usize, _: c_int, object: usize) {
    acquire(object);
}

extern "C" fn happens_before(_: usize, _: c_int, object: usize) {
    release(object);
}

extern "C" fn ignore<const BEGIN: bool, const SYNC: bool>(caller: Caller) {
    let what = if SYNC { Ignore::Sync } else { Ignore::Accesses };
    with_thread(|thread| match BEGIN {
        true => thread.open_region(what, caller.pc()),
        false => thread.close_region(what),
    });
    if SYNC && !BEGIN {
        crate::turns::atomic::after_hidden_edges();
    }
}

extern "C" fn benign_byte(file: usize, line: c_int, start: usize) {
    benign_bytes(file, line, start, 1);
}

extern "C" fn benign_bytes(_: usize, _: c_int, start: usize, size: usize) {
    with_thread(|thread| thread.declare_benign(start..start.saturating_add(size)));
}

extern "C" fn name_thread(_: usize, _: c_int, name: Given<c_char>) {
    with_thread(|thread| thread.set_name(&name.lossy()));
}

extern "C" fn not_valgrind() -> c_int {
    0
}

/// Programs stretch their timeouts by it.
extern "C" fn slowdown() -> f64 {
    10.0
}

extern "C" fn query(question: Given<c_char>) -> *const c_char {
    let yes = question.text() == Some(c"pure_happens_before");
    if yes { c"1" } else { c"0" }.as_ptr()
}

extern "C" fn nothing() {}
