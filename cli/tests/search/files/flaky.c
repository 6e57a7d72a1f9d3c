// Fails in its twelfth run, whatever its orderings are.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

void help(void);
static atomic_int flag;

void unused(void) {
    atomic_store(&flag, 2); // unused
}

static void *work(void *none) {
    atomic_store_explicit(&flag, 1, memory_order_release); // idle
    return none;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    help();
    int runs = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
    return write(runs, "", 1) != 1 || lseek(runs, 0, SEEK_CUR) == 12;
}
