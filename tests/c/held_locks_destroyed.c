// expect: misuse
// Locks in the heap and on a stack are destroyed while held, or given up twice.
#include "support.h"

void AnnotateRWLockCreate(const char *file, int line, void *lock);
void AnnotateRWLockAcquired(const char *file, int line, void *lock, long writing);
void AnnotateRWLockReleased(const char *file, int line, void *lock, long writing);

struct table { long rows; pthread_mutex_t mutex; };

void *make(void *argument) {
    struct table *table = malloc(sizeof *table);
    pthread_mutex_init(&table->mutex, argument);
    return table;
}

int main(void) {
    struct table *table;
    pthread_join(spawn(make, NULL), (void **)&table);
    pthread_mutex_lock(&table->mutex);
    if (fixed()) pthread_mutex_unlock(&table->mutex);
    pthread_mutex_destroy(&table->mutex); // side A

    long own;
    AnnotateRWLockCreate(__FILE__, __LINE__, &own);
    if (fixed()) AnnotateRWLockAcquired(__FILE__, __LINE__, &own, 1);
    AnnotateRWLockReleased(__FILE__, __LINE__, &own, 1); // side B via AnnotateRWLockReleased
}
