//! What belongs to the library as a whole: its version, and its command line.

use std::sync::Once;

use super::api::{Llvm, api};
use super::module::c_string;

impl Llvm {
    /// The major version.
    pub fn version(self) -> u32 {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { (api().LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
        major
    }

    /// Sets `options` for the whole process, unless an earlier call has set some. Each thread must
    /// call this before it uses the library.
    pub fn set_options<'a>(self, options: impl Iterator<Item = &'a str>) {
        static SET: Once = Once::new();
        SET.call_once(|| {
            let words = ["racewatch"].into_iter().chain(options);
            let words: Vec<_> = words.map(c_string).collect();
            let list: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
            let parse = api().LLVMParseCommandLineOptions;
            // SAFETY: the list holds as many C strings as stated, and other threads wait for it.
            unsafe { parse(list.len() as i32, list.as_ptr(), c"".as_ptr()) }
        });
    }
}
