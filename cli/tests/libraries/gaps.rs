//! Where a library's model is not in force, the program runs as ever, and its reports name the library.

use crate::project::Project;
use crate::subject::project;

/// Links the library so that it stays, though nothing calls it.
fn link<'p>(project: &'p Project, flags: &str) -> &'p Project {
    project.build(&format!(
        "racewatch cc main.c store.c -Wl,--no-as-needed {flags}"
    ))
}

fn link_imitation<'p>(project: &'p Project, name: &str, source: &str) -> &'p Project {
    project.file("imitation.c", source);
    project.build(&format!("cc -shared -fPIC imitation.c -o lib{name}.so"));
    link(project, &format!("-L. -l{name} -Wl,-rpath,$PWD"))
}

pub fn a_library_whose_code_cannot_be_changed_is_named() {
    let project = project("refused_mprotect");
    project.file("sandbox.c", include_str!("files/sandbox.c"));
    link(&project, "-lglib-2.0").build("cc sandbox.c -o sandbox");
    project.check_c("./a.out").omits("not instrumented");
    project
        .check_c("./sandbox ./a.out")
        .says("not instrumented: part of libglib-2.0");
}

pub fn a_library_that_leaves_no_room_for_a_hook_is_named() {
    let source = r#"
        __asm__(".globl g_mutex_lock, g_mutex_unlock; .type g_mutex_lock, @function; .type g_mutex_unlock, @function;"
                "g_mutex_lock: ret; g_mutex_unlock: nop; nop; nop; nop; nop; ret");
        int unwound(void) { return 0; }"#;
    let project = project("failed_hook");
    let racy = link_imitation(&project, "glib-2.0", source).check_c("./a.out");
    racy.says("not instrumented: part of libglib-2.0");
}

pub fn an_unknown_version_is_named() {
    let project = project("unknown_version");
    let racy = link_imitation(&project, "tbb", "int other(void) { return 0; }").check_c("./a.out");
    racy.says("not instrumented: part of libtbb");
    project.sh("racewatch run --json r.json -- ./a.out racy");
    let report: serde_json::Value = serde_json::from_str(&project.read("r.json")).unwrap();
    let unseen = report["findings"][0]["unseen"][0].as_str().unwrap();
    assert!(unseen.starts_with("part of libtbb"), "{unseen}");
}

pub fn a_static_glib_is_named() {
    let project = project("static_glib");
    let racy = link(&project, "-ug_mutex_lock -l:libglib-2.0.a -lm").check_c("./a.out");
    racy.says("not instrumented: glib_2.0");
}

pub fn a_static_liburing_is_named() {
    let project = project("static_liburing");
    let racy = link(&project, "-uio_uring_submit -l:liburing.a").check_c("./a.out");
    racy.says("not instrumented: uring");
}
