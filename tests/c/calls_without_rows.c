// expect: race
// flags: -fno-builtin -lm
// Calls that the table has no row for.
#include "support.h"
#include <arpa/inet.h>
#include <math.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <wchar.h>

int exponent;
long double whole;
double sine, cosine;
char host[32], *end;
struct timespec now, nap;
char word[] = "word";
int scanned;
struct sigaction action;
wchar_t wide[8], number[] = L"12";

static void first(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    assert(frexp(8, &exponent) == 0.5); // side A
    assert(modfl(2.5, &whole) == 0.5); // side B
    sincos(0, &sine, &cosine); // side C
    assert(!getnameinfo((void *)&address, sizeof address, host, sizeof host, NULL, 0, NI_NUMERICHOST)); // side D
    assert(strtold("1.5", &end) == 1.5); // side E
    clock_gettime(CLOCK_MONOTONIC, &now); // side F
    nanosleep(&nap, NULL); // side G
    assert(swprintf(wide, 8, L"%.1f", 1.5) == 3); // side H
    assert(wcstol(number, NULL, 10) == 12); // side I
    assert(snprintf((char[16]){0}, 16, "%3$.*2$s %1$.1f", 1.5, 2, word) == 6); // side J
    assert(sscanf("1 2", "%2$d %1$d", &(int){0}, &scanned) == 2); // side K
    sigaction(SIGUSR1, NULL, &action); // side L
}

// clang's own pass does not check a long double, so that is read as a word too.
static void second(void) {
    assert(exponent == 4); // side A
    assert(*(volatile long *)&whole && whole == 2); // side B
    assert(cosine == 1); // side C
    assert(host[0] == '1'); // side D
    USE(end); // side E
    USE(now.tv_nsec); // side F
    nap.tv_nsec = 1; // side G
    assert(wide[2] == L'5'); // side H
    number[1] = L'3'; // side I
    word[2] = 'o';
    word[1] = 'a'; // side J
    assert(scanned == 1); // side K
    USE(action.sa_flags); // side L
}

int main(void) { in_turn(first, second); }
