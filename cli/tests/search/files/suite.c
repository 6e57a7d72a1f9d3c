// The tests of a suite. The argument names one.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *name;
static atomic_int count;

static int is(const char *other) {
    return strcmp(name, other) == 0;
}

static void *add(void *none) {
    if (is("buggy") || is("flaky")) {
        count = count + 1;
    } else {
        for (int round = 0; round < (is("stress") ? 1000000 : 1); round++) {
            count++;
        }
    }
    return none;
}

int main(int words, char **word) {
    name = word[1];
    if (is("alone")) {
        return 0;
    } else if (is("starts")) {
        return system("./suite good") != 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, add, NULL);
    add(NULL);
    pthread_join(thread, NULL);
    assert(count >= 2 || is("flaky"));
    puts("added");
    return is("skips") ? 77
         : is("flaky") ? count == 2
         : is("makes") ? mkdir("made", 0777) != 0
         : is("reads") ? getchar() != 'x'
                       : 0;
}
