//! ccache and sccache, in front of racewatch and behind it.

use crate::project::Project;
use crate::subject::project;
use racewatch_testing::need;

/// Each is a setting, and a word that only its object holds.
const SETTINGS: [(&str, &str); 3] = [
    ("RACEWATCH_CC=gcc", "GCC:"),
    ("RACEWATCH_CC=clang-22", "__racewatch_map"),
    (
        "RACEWATCH_CC=clang-22 RACEWATCH_C_PASS=compiler",
        "__tsan_write4",
    ),
];

/// A project whose shell has a cache of its own, and the function `hits`.
fn with_cache(name: &str, cache: &str) -> Project {
    need(cache);
    need("clang-22");
    let project = project(&format!("cache_{name}"));
    let hits = match cache {
        "ccache" => "ccache --print-stats | awk '/_cache_hit/ { n += $2 } END { print n }'",
        _ => "sccache --show-stats | awk '/^Cache hits +[0-9]/ { print $3 }'",
    };
    let variables = format!(
        "export CCACHE_DIR=$PWD/cache SCCACHE_DIR=$PWD/cache
         hits() {{ echo \"hits: $({hits}).\"; }}"
    );
    let prepare = "rm -rf cache; ln -sf \"$(command -v racewatch)\" racewatch-cc";
    project.file("variables", &variables).build(prepare);
    project
}

/// A script that compiles twice under each setting, and checks whose object it got.
fn each_twice(compiler: &str) -> String {
    let once = SETTINGS.map(|(setting, word)| {
        format!(
            "(export {setting}; rm -f store.o; {compiler} -O1 -c store.c -o store.o)\n\
                 grep -q {word} store.o\n"
        )
    });
    once.concat().repeat(2) + "hits\n"
}

fn check_object(project: &Project) {
    project.build("racewatch cc main.c store.o");
    project.check_c("./a.out");
}

#[test]
fn ccache_in_front_tells_the_compilers_apart() {
    for (name, compiler) in [
        ("link", "ccache ./racewatch-cc"),
        ("words", "ccache racewatch cc"),
        (
            "depend",
            "CCACHE_DEPEND=1 ccache \"$(racewatch config --cc)\" -MD",
        ),
    ] {
        let project = with_cache(name, "ccache");
        project
            .sh(&each_twice(compiler))
            .exits(0)
            .prints("hits: 3.");
        check_object(&project);
    }
}

#[test]
fn ccache_behind_caches_our_pass() {
    for (name, setting) in [
        ("behind", "RACEWATCH_CC='ccache clang-22'"),
        ("masked", "PATH=$PWD/masks:$PATH RACEWATCH_CC=clang-22"),
    ] {
        let project = with_cache(name, "ccache");
        project.build("mkdir -p masks; ln -sf \"$(command -v ccache)\" masks/clang-22");
        let compile = format!("rm -f store.o; {setting} racewatch cc -O1 -c store.c\n");
        let script = compile.repeat(2) + "grep -q __racewatch_map store.o; hits";
        project.sh(&script).exits(0).prints("hits: 1.");
        check_object(&project);
    }
}

#[test]
fn sccache_tells_the_compilers_apart() {
    let project = with_cache("sccache", "sccache");
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = free.local_addr().unwrap().port();
    drop(free);
    let server = format!(
        "export SCCACHE_SERVER_PORT={port}
         sccache --start-server >/dev/null 2>&1; trap 'sccache --stop-server >/dev/null' EXIT\n"
    );
    let script = server + &each_twice("sccache ./racewatch-cc");
    project.sh(&script).exits(0).prints("hits: 3.");
    check_object(&project);
}
