//! The names that an interceptor goes by, which are TSan's.
//!
//! `NAME` is `__interceptor_trampoline_NAME`, which jumps to `__interceptor_NAME`, which is
//! `___interceptor_NAME`. The first and the third are weak: a program or another tool may define
//! either, and pass the call on to a later one.

use racewatch_abi::entry::{IF_LINKED, TRAMPOLINE};

/// The runtime defines libc's `NAME` as this prefix and `NAME`.
pub const INTERCEPTOR_PREFIX: &str = "__racewatch_libc_";
/// The same for a function that only TSan intercepts. Only our `libtsan.so.2` has its plain name.
pub const FORWARD_PREFIX: &str = "__racewatch_forward_";

pub const PRELUDE: &str = ".section .note.GNU-stack,\"\",@progbits\n.text\n";
pub const STAND_IN: &str =
    ".section .init_array,\"aw\"\n.p2align 3\n.quad __racewatch_look_up_forwarded\n.text\n";

/// Functions that libc may lack, or that programs often have their own of. With their plain names,
/// we would mislead a test for their presence, or take the place of the program's. TSan has those
/// that start so, and therefore the stand-in does.
const RARE_STARTS: [&str; 5] = [
    "xdr",
    "__b64_",
    "_obstack_begin",
    "_obstack_newchunk",
    "argp_parse",
];
/// It lacks these.
const RARE: &str = "__obstack_printf_chk __obstack_vprintf_chk __strlcat_chk __strlcpy_chk \
    __wcslcat_chk __wcslcpy_chk _obstack_free arc4random_buf argp_error argp_failure daemon dcgettext dgettext err \
    error error_at_line errx gettext iconv_open ngettext obstack_free obstack_printf obstack_vprintf strlcat strlcpy \
    verr verrx vwarn vwarnx warn warnx wcslcat wcslcpy";

pub fn is_rare_in_tsan(name: &str) -> bool {
    RARE_STARTS.iter().any(|start| name.starts_with(start))
}

/// The name that an interceptor has in the runtime's object: the plain one, or one from which a link
/// can make that.
pub fn in_object(name: &str) -> String {
    let is_rare = is_rare_in_tsan(name) || RARE.split_whitespace().any(|it| it == name);
    [if is_rare { IF_LINKED } else { "" }, name].concat()
}

/// All but the plain one.
pub fn of(name: &str) -> [String; 3] {
    [TRAMPOLINE, "__interceptor_", "___interceptor_"].map(|it| [it, name].concat())
}

/// The options that make `objcopy` add the last two names to `symbol`, which starts a section.
pub fn aliases(name: &str, symbol: &str) -> String {
    let [_, weak, strong] = of(name);
    let add =
        |alias, binding| format!("--add-symbol={alias}=.text.{symbol}:0,{binding},function\n");
    add(weak, "weak") + &add(strong, "global")
}

/// Assembly for the first two.
pub fn trampoline(name: &str, plain: Option<&str>) -> String {
    let [trampoline, target, _] = of(name);
    let plain = plain.map(|plain| ("weak", plain));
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
