// expect: race
// Data orders the two ends of its own connection, and of no other.
#include "support.h"
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

int by_tcp, by_local, by_udp, connected[2], answered[2], ended[2];
int kind, listeners[2], clients[2][2], servers[2][2], mailboxes[2];
struct address {
    struct sockaddr_storage it;
    socklen_t size;
} doors[2], boxes[2];

// The kernel chooses the name.
static int bound(int family, int type, struct address *address) {
    struct sockaddr_in any = {family, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(family, type, 0);
    assert(bind(fd, (void *)&any, family == AF_UNIX ? sizeof(sa_family_t) : sizeof any) == 0);
    address->size = sizeof address->it;
    assert(getsockname(fd, (void *)&address->it, &address->size) == 0);
    return fd;
}

static int dial(int to) {
    int fd = socket(doors[to].it.ss_family, SOCK_STREAM, 0);
    assert(connect(fd, (void *)&doors[to].it, doors[to].size) == 0);
    return fd;
}

static void put(int fd) { assert(write(fd, "x", 1) == 1); }
static void get(int fd, int size) { assert(read(fd, &(char){0}, 1) == size); }
static void post(int to) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert(sendto(fd, "x", 1, 0, (void *)&boxes[to].it, boxes[to].size) == 1);
}

static void send_all(void) {
    by_tcp = 1; // side A
    put(clients[0][0]);
    by_local = 1; // side B
    put(clients[1][0]);
    by_udp = 1; // side C
    post(0);
}

static void get_all(void) {
    int which = !fixed();
    get(servers[0][which], 1);
    USE(by_tcp); // side A
    get(servers[1][which], 1);
    USE(by_local); // side B
    get(mailboxes[which], 1);
    USE(by_udp); // side C
}

static void call(void) { connected[kind] = 1, close(dial(kind)); }
static void take_call(void) { close(accept(listeners[kind], NULL, NULL)), assert(connected[kind]); }
static void answer(void) { answered[kind] = 1, put(dup(servers[kind][0])); }
static void get_answer(void) { get(clients[kind][0], 1), assert(answered[kind]); }
static void hang_up(void) { ended[kind] = 1, shutdown(servers[kind][0], SHUT_WR); }
static void get_end(void) { get(clients[kind][0], 0), assert(ended[kind]); }

FILE *in, *out;
int printed, left;

static void print(void) { printed = 1, fprintf(out, "%d\n", printed), fflush(out); }
static void get_line(void) { assert(fgets((char[8]){0}, 8, in) && printed); }
static void print_last(void) { fputc('x', out), left = 1, fclose(out); }
static void get_last(void) { assert(fgetc(in) == 'x' && left); }

// Here connecting and accepting overlap in every way.
enum { CROWD = 4, ROUNDS = 40 };

static void *client(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        int fd = dial(kind), number = i, *pointer = &number;
        assert(write(fd, &pointer, sizeof pointer) == sizeof pointer);
        get(fd, 0);
        assert(number == i + 1);
        close(fd);
    }
    return NULL;
}

static void *server(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        int fd = accept(listeners[kind], NULL, NULL), *pointer;
        assert(read(fd, &pointer, sizeof pointer) == sizeof pointer);
        ++*pointer;
        close(fd);
    }
    return NULL;
}

int main(void) {
    for (int i = 0; i < 2; i++) {
        listeners[i] = bound(i ? AF_UNIX : AF_INET, SOCK_STREAM, &doors[i]);
        assert(listen(listeners[i], 16) == 0);
        for (int j = 0; j < 2; j++) clients[i][j] = dial(i);
        for (int j = 0; j < 2; j++) servers[i][j] = accept(listeners[i], NULL, NULL);
        put(clients[i][1]);
        mailboxes[i] = bound(AF_INET, SOCK_DGRAM, &boxes[i]);
    }
    post(1);
    unordered(send_all, get_all);
    int ends[2];
    assert(pipe(ends) == 0);
    in = fdopen(ends[0], "r"), out = fdopen(ends[1], "w");
    unordered(print, get_line);
    unordered(print_last, get_last);
    for (kind = 0; kind < 2; kind++) {
        unordered(call, take_call);
        unordered(answer, get_answer);
        unordered(hang_up, get_end);
        pthread_t crowd[2 * CROWD];
        for (int i = 0; i < 2 * CROWD; i++) crowd[i] = spawn(i % 2 ? client : server, NULL);
        for (int i = 0; i < 2 * CROWD; i++) pthread_join(crowd[i], NULL);
    }
}
