// expect: race
// What a stream has flushed to a file happens before later input from that file, and from no other.
#include <stdio.h>
#include <unistd.h>

#include "support.h"

static FILE *out, *in, *other;
int flushed, buffered, lined, closed, elsewhere;

static FILE *reader_of(FILE *stream) {
    char path[32];
    sprintf(path, "/proc/self/fd/%d", fileno(stream));
    return fopen(path, "r");
}

static void flush(void) {
    fputs("ab", out), flushed = 1, fflush(out);
    if (!fixed()) buffered = 1; // side A
    fputs("c", out);
}

static void read_flushed(void) {
    assert(getc(in) == 'a');
    USE(flushed);
    USE(buffered); // side A
}

static void put_line(void) { lined = 1, fputs("a line\n", out); }

static void read_line(void) {
    char line[16];
    while (fgets(line, sizeof line, in)) USE(lined);
}

// It is so long that none of it stays in the buffer.
static void write_and_close(void) {
    static char pages[1 << 16];
    fwrite(pages, sizeof pages, 1, out), closed = 1, fclose(out);
}

static void read_closed(void) { assert(getc(in) == 0), USE(closed); }

static void flush_other(void) {
    elsewhere = 1; // side B
    fputs("d", other), fflush(other);
    fclose(reader_of(out));
}

static void read_again(void) {
    assert(getc(in) == 'b');
    USE(elsewhere); // side B
}

int main(void) {
    other = tmpfile(), in = reader_of(out = tmpfile());
    unordered(flush, read_flushed);
    in_turn(flush_other, read_again);

    in = reader_of(out = tmpfile());
    setlinebuf(out);
    unordered(put_line, read_line);

    in = reader_of(out = tmpfile());
    unordered(write_and_close, read_closed);
}
