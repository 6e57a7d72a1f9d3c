//! How an interceptor is written.

/// Defines functions that take the place of libc's.
///
/// In a body, `$real` is the function that was replaced and `$pc` stands for the interceptor,
/// which has a frame of its own. `$caller` is the return address. The build gives the symbols
/// libc's names and TSan's. They are weak, so a program may still define its own.
macro_rules! intercept {
    ($(
        fn $name:ident $(@ $version:literal)? ($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?
            = |$real:pat_param, $pc:pat_param $(, $caller:ident)?| $body:expr;
    )+) => {$(
        export!("weak", concat!("__racewatch_libc_", stringify!($name)), $name);

        #[allow(non_snake_case)]
        extern "C" fn $name($($argument: $type,)* caller: crate::sys::symbol::Caller) $(-> $result)? {
            #[allow(unused_variables)]
            let $real = |$($argument: $type),*| $(-> $result)? {
                next!($name $(@ $version)? as fn($($type),*) $(-> $result)?)($($argument),*)
            };
            let $pc = $name as *const () as usize + 1;
            $(let $caller = caller.pc();)?
            let depth = crate::exports::entry::enter(caller.pc() | racewatch_abi::entry::FRAME_OF_STD);
            #[allow(clippy::redundant_closure_call)]
            let result = (|| $body)();
            crate::runtime::context::current().state.depth.set(depth);
            tell_fuzzer!($name (caller.pc(), $($argument,)* result));
            result
        }
    )+};
}

/// Tells a fuzzer the caller, the arguments and the result, if `$name` compares or searches.
macro_rules! tell_fuzzer {
    (memcmp $values:tt) => { tell_fuzzer!(@ memcmp $values) };
    (bcmp $values:tt) => { tell_fuzzer!(@ memcmp $values) };
    (strncmp $values:tt) => { tell_fuzzer!(@ strncmp $values) };
    (strncasecmp $values:tt) => { tell_fuzzer!(@ strncasecmp $values) };
    (strcmp $values:tt) => { tell_fuzzer!(@ strcmp $values) };
    (strcasecmp $values:tt) => { tell_fuzzer!(@ strcasecmp $values) };
    (strstr $values:tt) => { tell_fuzzer!(@ strstr $values) };
    (strcasestr $values:tt) => { tell_fuzzer!(@ strcasestr $values) };
    (memmem $values:tt) => { tell_fuzzer!(@ memmem $values) };
    ($name:ident $values:tt) => {};
    (@ $hook:ident $values:tt) => {
        if let Some(hook) = crate::sys::overrides::$hook() {
            if !crate::runtime::context::current().is_busy() {
                hook $values;
            }
        }
    };
}
