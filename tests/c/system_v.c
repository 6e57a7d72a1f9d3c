// expect: race
// Each semaphore of a set and each message of a queue has its own edge.
#include <fcntl.h>
#include <mqueue.h>
#include <stdio.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <unistd.h>

#include "support.h"

static int set, queue;
static mqd_t posix_queue;
int raised, other, lowered, first, second, typed, posted, unposted;

static void operate(int number, int step) { assert(semop(set, &(struct sembuf){number, step, 0}, 1) == 0); }

static void raise_both(void) {
    raised = 1;
    operate(0, 1);
    other = 1; // side A
    operate(1, 1);
}

static void lower_one(void) {
    operate(0, -1);
    USE(raised);
    if (fixed()) assert(semctl(set, 1, GETVAL) == 1);
    USE(other); // side A
}

static void lower_to_zero(void) {
    lowered = 1;
    operate(1, -1);
}

static void wait_for_zero(void) {
    assert(semtimedop(set, &(struct sembuf){1, 0, 0}, 1, NULL) == 0);
    USE(lowered);
}

struct message {
    long type;
    char text[8];
};

static void send_one(long type) { assert(msgsnd(queue, &(struct message){type, "same"}, 8, 0) == 0); }

static void receive_one(long type) { assert(msgrcv(queue, &(struct message){0}, 8, type, 0) == 8); }

static void send_three(void) {
    first = 1;
    send_one(1);
    second = 1; // side B
    send_one(1);
    typed = 1;
    send_one(2);
}

static void receive_in_part(void) {
    receive_one(1);
    USE(first);
    if (fixed()) receive_one(1);
    USE(second); // side B
    receive_one(2);
    USE(typed);
}

static void post_two(void) {
    posted = 1;
    assert(mq_send(posix_queue, "a", 1, 0) == 0);
    unposted = 1; // side C
    assert(mq_send(posix_queue, "b", 1, 0) == 0);
}

static void collect(void) {
    char text[8];
    for (int i = 0; i <= fixed(); i++) assert(mq_receive(posix_queue, text, sizeof text, NULL) == 1);
    USE(posted);
    USE(unposted); // side C
}

int main(void) {
    char name[32];
    snprintf(name, sizeof name, "/racewatch-%d", getpid());
    posix_queue = mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8});
    set = semget(IPC_PRIVATE, 2, 0600), queue = msgget(IPC_PRIVATE, 0600);
    assert(posix_queue >= 0 && mq_unlink(name) == 0 && set >= 0 && queue >= 0);
    unordered(raise_both, lower_one);
    unordered(lower_to_zero, wait_for_zero);
    unordered(send_three, receive_in_part);
    unordered(post_two, collect);
    assert(semctl(set, 0, IPC_RMID) == 0 && msgctl(queue, IPC_RMID, NULL) == 0);
}
