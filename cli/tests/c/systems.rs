//! Projects of make, CMake and autoconf.

use crate::subject::{project, with_each_compiler};
use racewatch_testing::need;

const MAKEFILE: &str = "\
CFLAGS = -O1 -fPIC -MD -MP
program: main.o libstore.so
\t$(CC) main.o -L. -lstore -Wl,-rpath,'$$ORIGIN' -o $@
libstore.so: store.o
\t$(CC) -shared -Wl,--no-undefined $^ -o $@
-include main.d store.d
";

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.13)
project(subject C CXX)
find_package(Threads REQUIRED)
add_library(store SHARED store.c)
target_link_options(store PRIVATE LINKER:-z,defs)
add_executable(program main.c text.cpp)
target_link_libraries(program store Threads::Threads)
";

const CONFIGURE: &str = "\
AC_INIT([subject], [1])
AC_PROG_CC
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_CHECK_FUNCS([strdup no_such_function])
AC_CHECK_SIZEOF([long])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
";

#[test]
fn make_builds_a_shared_library_and_follows_dependency_files() {
    need("make");
    with_each_compiler("make", |project, _| {
        let store = project.read("store.c") + "#include \"extra.h\"\n";
        project.file("store.c", &store).file("extra.h", "");
        project.file("Makefile", MAKEFILE);
        project.build("make CC='racewatch cc'").check_c("./program");
        project.sh("make -q").exits(0);
        let remade = project.sh("make -n -W extra.h").stdout;
        assert!(remade.contains("store.c") && !remade.contains("main.c"));
    });
}

#[test]
fn cmake_takes_either_form_of_the_compiler() {
    need("cmake");
    need("make");
    with_each_compiler("cmake", |project, _| {
        project.file("CMakeLists.txt", CMAKE_LISTS);
        project.file("text.cpp", "int *number = new int(7);");
        project.build(
            r#"CC='racewatch cc' cmake -B out -DCMAKE_CXX_COMPILER="$(racewatch config --cxx)"
               cmake --build out"#,
        );
        project.check_c("out/program");
    });
}

#[test]
fn autoconf_learns_the_truth() {
    need("autoconf");
    need("make");
    let project = project("autoconf");
    project.file("configure.ac", CONFIGURE).file(
        "Makefile.in",
        "program: main.c store.c\n\t@CC@ @CFLAGS@ $^ -o $@ @LIBS@\n",
    );
    let configured = project.sh("autoconf; ./configure CC='racewatch cc'; make");
    configured.exits(0).prints("cross compiling... no");
    configured
        .prints("strdup... yes")
        .prints("no_such_function... no");
    configured.prints("size of long... 8");
    project.check_c("./program");
}
