//! The names that an interceptor goes by, which are TSan's.
//!
//! `NAME` is `__interceptor_trampoline_NAME`, which jumps to `__interceptor_NAME`, which is
//! `___interceptor_NAME`. The first and the third are weak: a program or another tool may define
//! either, and pass the call on to a later one.

/// The runtime defines libc's `NAME` as this prefix and `NAME`.
pub const INTERCEPTOR_PREFIX: &str = "__racewatch_libc_";
/// The same for a function that only TSan intercepts. Only our `libtsan.so.2` has its plain name.
pub const FORWARD_PREFIX: &str = "__racewatch_forward_";

pub const PRELUDE: &str = ".section .note.GNU-stack,\"\",@progbits\n.text\n";
pub const STAND_IN: &str =
    ".section .init_array,\"aw\"\n.p2align 3\n.quad __racewatch_look_up_forwarded\n.text\n";

/// All but the plain one.
pub fn of(name: &str) -> [String; 3] {
    [
        "__interceptor_trampoline_",
        "__interceptor_",
        "___interceptor_",
    ]
    .map(|it| [it, name].concat())
}

/// The options that make `objcopy` add the last two names to `symbol`, which starts a section.
pub fn aliases(name: &str, symbol: &str) -> String {
    let [_, weak, strong] = of(name);
    let add =
        |alias, binding| format!("--add-symbol={alias}=.text.{symbol}:0,{binding},function\n");
    add(weak, "weak") + &add(strong, "global")
}

/// Assembly for the first two.
pub fn trampoline(name: &str, has_plain_name: bool) -> String {
    let [trampoline, target, _] = of(name);
    let plain = has_plain_name.then_some(("weak", name));
    jump(plain.into_iter().chain([("globl", &*trampoline)]), &target)
}

pub fn in_stand_in(name: &str) -> String {
    let [_, target, _] = of(name);
    // The runtime's thread-locals need it before anything can be looked up.
    let plain = (name != "__tls_get_addr").then_some(("weak", name));
    jump(plain.into_iter(), &target)
}

fn jump<'a>(symbols: impl Iterator<Item = (&'a str, &'a str)>, target: &str) -> String {
    let label =
        |(binding, it)| format!(".{binding} {it}\n.type {it},@function\n.size {it},5\n{it}:\n");
    let labels: String = symbols.map(label).collect();
    format!(".p2align 3\n{labels}.cfi_startproc\njmp {target}@PLT\n.cfi_endproc\n")
}
