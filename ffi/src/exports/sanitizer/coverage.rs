//! The calls that `-fsanitize-coverage` adds. A fuzzer brings its own, and these only let its
//! targets link without it: TSan's record nothing either, short of an option that we lack.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::locate::module_of;
use crate::runtime::context::within;
use crate::sys::errno::keeping_errno;
use crate::sys::failure::last_words;
use crate::sys::given::Given;

/// Starts a `.sancov` file whose offsets have 64 bits.
const MAGIC: usize = 0xC0BF_FFFF_FFFF_FF64;

macro_rules! unused {
    ($($name:literal)+) => { $(symbol!("weak", concat!("__sanitizer_cov_", $name), ["ret"],);)+ };
}

unused! {
    "8bit_counters_init" "bool_flag_init" "pcs_init" "dump" "reset"
    "load1" "load2" "load4" "load8" "load16" "store1" "store2" "store4" "store8" "store16"
    "trace_cmp" "trace_cmp1" "trace_cmp2" "trace_cmp4" "trace_cmp8"
    "trace_const_cmp1" "trace_const_cmp2" "trace_const_cmp4" "trace_const_cmp8"
    "trace_div4" "trace_div8" "trace_gep" "trace_switch"
    "trace_pc_guard" "trace_pc_guard_init" "trace_pc_indir"
}
symbol!("weak", "__sanitizer_dump_trace_pc_guard_coverage", ["ret"],);

// What `-fsanitize-coverage=stack-depth` keeps up to date.
std::arch::global_asm!(
    ".pushsection .tbss.__sancov_lowest_stack,\"awT\",@nobits",
    ".p2align 3",
    ".weak __sancov_lowest_stack",
    ".type __sancov_lowest_stack,@tls_object",
    "__sancov_lowest_stack:",
    ".zero 8",
    ".size __sancov_lowest_stack, 8",
    ".popsection",
);

/// Writes the addresses of each module to `MODULE.PID.sancov`, in the current directory.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_dump_coverage(pcs: Given<usize>, count: usize) {
    let dump = || {
        let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
        let pcs = (0..count).map(|index| pcs.at(index).read());
        for (module, offset) in pcs.filter_map(module_of) {
            modules.entry(module).or_default().insert(offset);
        }
        for (module, offsets) in modules {
            let name = Path::new(OsStr::from_bytes(module.to_bytes())).file_name();
            let name = name.unwrap_or_default().to_string_lossy();
            let path = format!("{name}.{}.sancov", std::process::id());
            let words = [MAGIC].into_iter().chain(offsets);
            let bytes: Vec<_> = words.flat_map(usize::to_le_bytes).collect();
            if let Err(error) = std::fs::write(&path, bytes) {
                last_words(format_args!(
                    "racewatch: warning: cannot write {path}: {error}"
                ));
            }
        }
    };
    keeping_errno(|| within(|_| dump()));
}
