// expect: race
// flags: -D_FILE_OFFSET_BITS=64
// shows: 'asynchronous request'
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "support.h"

static sem_t notified;
static int ends[2], turn;
static struct aiocb request;
char buffer[4], other_buffer[4], host[] = "127.0.0.1";
int before, after, piped;

static void wait_for(const struct aiocb *block) {
    while (aio_error(block) == EINPROGRESS) aio_suspend(&block, 1, NULL);
}

static void notify(union sigval round) {
    await_turn(&turn, round.sival_int);
    USE(before + buffer[0]);
    if (round.sival_int == 1) USE(after); // side A
    sem_post(&notified);
}

static struct sigevent event(int round) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value = {round}};
    event.sigev_notify_function = notify;
    return event;
}

static void notification(void) {
    request = (struct aiocb){.aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = buffer, .aio_nbytes = 4};
    request.aio_sigevent = event(1);
    before = 1;
    assert(aio_read(&request) == 0);
    if (!fixed()) after = 1; // side A
    pass_turn(&turn, 1);
    sem_wait(&notified);
}

static void buffers_in_flight(void) {
    struct aiocb out = {.aio_fildes = ends[1], .aio_lio_opcode = LIO_WRITE, .aio_buf = other_buffer, .aio_nbytes = 4};
    request = (struct aiocb){.aio_fildes = ends[0], .aio_buf = buffer, .aio_nbytes = 4};
    aio_read(&request);           // side B
    if (!fixed()) USE(buffer[0]); // side B
    assert(lio_listio(LIO_WAIT, (struct aiocb *[]){&out, NULL}, 2, NULL) == 0);
    other_buffer[0] = 1;
    wait_for(&request);
    assert(aio_return(&request) == 4 && buffer[0] == 0);
}

static void write_pipe(void) {
    piped = 1;
    assert(write(ends[1], "a", 1) == 1);
}

static void read_pipe(void) {
    assert(aio_read(&request) == 0);
    wait_for(&request);
    USE(piped);
}

static void look_up(void) {
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    struct gaicb one = {.ar_name = host, .ar_request = &hints}, *list[] = {&one};
    struct sigevent done = event(0);
    before = 2;
    getaddrinfo_a(GAI_NOWAIT, list, 1, &done); // side C
    if (!fixed()) USE(one.ar_result);          // side C
    sem_wait(&notified);
    assert(one.ar_result->ai_family == AF_INET);
    freeaddrinfo(one.ar_result);
    assert(getaddrinfo_a(GAI_NOWAIT, list, 1, NULL) == 0);
    while (gai_error(&one) == EAI_INPROGRESS) sched_yield();
    freeaddrinfo(one.ar_result);
    host[0] = 0;
}

int main(void) {
    assert(sem_init(&notified, 0, 0) == 0 && pipe(ends) == 0);
    notification();
    buffers_in_flight();
    unordered(write_pipe, read_pipe);
    look_up();
}
