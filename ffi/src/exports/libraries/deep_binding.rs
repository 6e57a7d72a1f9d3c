//! A library that is opened with `RTLD_DEEPBIND` finds libc's functions before ours.

use std::ffi::CString;

use super::rebind::Importer;
use crate::sys::module;
use crate::sys::scope::Scope;

/// Gives it the interceptors of those. What it or its other libraries define still comes first.
pub fn mend(importer: &Importer) {
    let libc = module::of_libc();
    for import in &importer.imports {
        let name = import.name();
        let interceptor = CString::new([b"___interceptor_", name.to_bytes()].concat());
        let interceptor = interceptor.map_or(0, |it| Scope::OWN.find(&it));
        if interceptor == 0 {
            continue;
        }
        let (theirs, global) = (importer.scope.find(name), Scope::OWN.find(name));
        let is_hidden = libc.contains(&theirs) || theirs == module::next_definition(name);
        if theirs != 0 && theirs != global && is_hidden {
            // SAFETY: the interceptor passes the call on to that function.
            unsafe { import.bind(interceptor) };
        }
    }
}
