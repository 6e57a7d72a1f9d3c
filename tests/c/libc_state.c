// expect: race
// shows: data race on the environment
// shows: change of the environment by the main thread
// shows: is the place of strtok, which libc keeps once for all threads
// shows: the result of getpwnam
// What libc keeps for all threads, and the results that it leaves there.
#include "support.h"
#include <locale.h>
#include <pwd.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

char *name;
struct tm date;

static void first(void) {
    USE(getenv("ONE")); // side A
    USE(*(char **volatile *)&environ); // side B
    USE(strtok((char[]){"a b"}, " ")); // side C
    USE(getpwuid(0)); // side D
    USE(name[0]); // side E
    USE(drand48() > 0); // side F
    USE(mbrtowc(&(wchar_t){0}, "a", 1, NULL)); // side G
    USE(setlocale(LC_ALL, NULL)); // side H
}

static void second(void) {
    setenv("TWO", "2", 1); // side A // side B
    USE(strtok((char[]){"c d"}, " ")); // side C
    USE(getpwuid(0)); // side D
    USE(getpwnam("root")); // side E
    USE(lrand48()); // side F
    USE(mbrtowc(&(wchar_t){0}, "b", 1, NULL)); // side G
    USE(setlocale(LC_ALL, "C")); // side H
}

static void set_zone(void) { putenv("TZ=UTC"); } // side I
static void use_zone(void) { USE(localtime_r(&(time_t){0}, &date)); } // side I

// glibc makes these safe, or the caller brings the state.
static void harmless(void) {
    char *rest;
    USE(getenv("ONE")), USE(rand()), USE(strerror(1)), USE(strtok_r((char[]){"a b"}, " ", &rest));
    USE(mbrtowc(&(wchar_t){0}, "a", 1, &(mbstate_t){0}));
    USE(localtime_r(&(time_t){0}, &(struct tm){0}));
}

int main(void) {
    name = getpwnam("root")->pw_name;
    in_turn(first, second);
    in_turn(set_zone, use_zone);
    unordered(harmless, harmless);
}
