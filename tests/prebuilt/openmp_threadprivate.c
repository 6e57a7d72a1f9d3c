// expect: race
// only: clang
// links: -fopenmp -fnoopenmp-use-tls
// Where libomp keeps each thread's copy of a variable, tasks that take turns on it do not race.
#include <omp.h>

#include "../c/support.h"

int own, shared, done;
#pragma omp threadprivate(own)

int main(void) {
    int is_fixed = fixed();
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (int i = 0; i < 2; i++) {
#pragma omp task
            own++;
#pragma omp task if (!is_fixed)
            shared++; // side A
        }
#pragma omp taskwait
        pass_turn(&done, 1);
    } else {
        await_turn(&done, 1);
    }
}
