// expect: race
// Streams on pipes, standard ones among them, and streams with functions of the program's.
#include <stdio.h>
#include <unistd.h>

#include "support.h"

static FILE *in, *out, *cookies[2];
int printed, unflushed, redirected, written, closed;

static void print(void) {
    fprintf(out, "%d\n", 7);
    printed = 1;
    fflush(NULL);
    if (!fixed()) unflushed = 1; // side A
}

static void scan(void) {
    int number;
    assert(fscanf(in, "%d", &number) == 1 && number == 7);
    USE(printed);
    USE(unflushed); // side A
}

static void put_line(void) {
    redirected = 1;
    puts("a line that goes out at once");
}

static void get_character(void) {
    assert(getchar() == 'a');
    USE(redirected);
}

static ssize_t count(void *cookie, const char *text, size_t size) {
    *(int *)cookie += text[0] + size; // side B
    return size;
}

static int end(void *cookie) { return closed = *(int *)cookie, 0; }

static void write_first(void) { fputs("one", cookies[0]), fflush(cookies[0]); }

// Two streams do not share a lock, even if they share a cookie.
static void write_second(void) { fputs("two", cookies[!fixed()]), fflush(cookies[!fixed()]); }

int main(void) {
    int ends[2], standard[2];
    assert(pipe(ends) == 0 && pipe(standard) == 0);
    in = fdopen(ends[0], "r"), out = fdopen(ends[1], "w");
    unordered(print, scan);

    assert(dup2(standard[0], 0) == 0 && dup2(standard[1], 1) == 1);
    setlinebuf(stdout);
    unordered(put_line, get_character);

    for (int i = 0; i < 2; i++) cookies[i] = fopencookie(&written, "w", (cookie_io_functions_t){.write = count, .close = end});
    unordered(write_first, write_second);
    assert(fgetc(cookies[0]) == EOF && fclose(cookies[0]) == 0 && closed == 'o' + 't' + 6);
}
