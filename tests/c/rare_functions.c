// expect: race
// flags: -lresolv
// Functions that have their names only where a link finds them. Those that this libc may lack are
// called by ThreadSanitizer's names.
#include <argp.h>
#include <err.h>
#include <error.h>
#include <obstack.h>
#include <resolv.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "support.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

enum { ENCODE, DECODE };
void __interceptor_xdrmem_create(void *, char *, unsigned, int);
int __interceptor_xdr_int(void *, int *), __interceptor_xdr_string(void *, char **, unsigned);
size_t __interceptor_strlcpy(char *, const char *, size_t), __interceptor_strlcat(char *, const char *, size_t);

char texts[5][8] = {"a", "b", "c", "d", "e"}, copy[8], joined[8] = "ab", base64[8], unpacked[8];
int sent = 7, received;
struct obstack stack;
struct user_regs_struct registers;

#define CHANGE(it) (*(volatile char *)(it) = *(volatile char *)(it))
#define LOOK(it) USE(*(volatile char *)(it))

void complain(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vwarnx(format, list); // side C
    va_end(list);
}

void first(void) {
    warnx("%f %s", 0.5, texts[0]); // side A
    // The last argument lies on the stack.
    error_at_line(0, 0, "file", 1, "%d %d %s", 1, 2, texts[1]); // side B
    complain("%s", texts[2]);
    USE(obstack_printf(&stack, "%d", 1)); // side D
    assert(b64_ntop((unsigned char *)"abc", 3, base64, sizeof base64) == 4); // side E
    assert(argp_parse(&(struct argp){0}, 1, (char *[]){texts[3], NULL}, 0, NULL, NULL) == 0); // side F
    USE(ptrace(PTRACE_SETREGS, 0, NULL, &registers)); // side G

    assert(__interceptor_strlcpy(copy, "too long for it", 4) == 15); // side H
    assert(__interceptor_strlcat(joined, "cdef", 5) == 6); // side I
    assert(!strcmp(copy, "too") && !strcmp(joined, "abcd"));

    long stream[8];
    char buffer[32], *from = texts[4], *to = unpacked;
    __interceptor_xdrmem_create(stream, buffer, sizeof buffer, ENCODE);
    assert(__interceptor_xdr_int(stream, &sent)); // side J
    assert(__interceptor_xdr_string(stream, &from, 8)); // side K
    __interceptor_xdrmem_create(stream, buffer, sizeof buffer, DECODE);
    assert(__interceptor_xdr_int(stream, &received)); // side L
    assert(__interceptor_xdr_string(stream, &to, 8)); // side M
}

void second(void) {
    // What is only read, or lies past what is written.
    LOOK(texts[0]), LOOK(&sent), LOOK(texts[4]), LOOK(joined), CHANGE(copy + 4), CHANGE(joined + 5), CHANGE(base64 + 5);

    CHANGE(texts[0]); // side A
    CHANGE(texts[1]); // side B
    CHANGE(texts[2]); // side C
    LOOK(&stack.next_free); // side D
    LOOK(base64 + 4); // side E
    CHANGE(texts[3]); // side F
    CHANGE(&registers.gs); // side G
    LOOK(copy + 3); // side H
    LOOK(joined + 4); // side I
    CHANGE(&sent); // side J
    CHANGE(texts[4]); // side K
    LOOK(&received); // side L
    LOOK(unpacked + 1); // side M
}

int main(void) {
    obstack_init(&stack);
    in_turn(first, second);
}
