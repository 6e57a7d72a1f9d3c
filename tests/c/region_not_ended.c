// expect: ignore-not-ended
#include <racewatch.h>

#include "support.h"

void *worker(void *unused) {
    RACEWATCH_IGNORE_BEGIN(); // side A
    RACEWATCH_IGNORE_BEGIN();
    RACEWATCH_IGNORE_END();
    if (fixed()) RACEWATCH_IGNORE_END();
    return unused;
}

int main(void) {
    pthread_join(spawn(worker, NULL), NULL);
    RACEWATCH_IGNORE_SYNC_BEGIN(); // side B
    // To exit inside a region is no fault.
    if (fixed()) exit(0);
}
