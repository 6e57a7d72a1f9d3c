// expect: race
// links: -fopenmp
// shows: 'OpenMP task'
// Tasks are checked against each other also when one thread runs them all.
#include <omp.h>

#include <cerrno>
#include <string>

#include "../c/support.h"

bool is_fixed;
int siblings, grandchild, grouped, readers, cousins, awaited, looped[8], teamed[4];

// The other thread is kept away, so that this one has to run each task.
template <class Body> static void alone(Body body) {
    int done = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp taskgroup
        body();
        pass_turn(&done, 1);
    } else {
        await_turn(&done, 1);
    }
}

template <class Body> static void together(Body body) {
#pragma omp parallel num_threads(3)
#pragma omp single
    body();
}

static void races() {
    // It is the thread's own, and excuses no race on other data.
    errno = 0;
    alone([] {
#pragma omp task if (!is_fixed)
        siblings = 1; // side A
#pragma omp task
        siblings = 2; // side A
    });
    alone([] {
#pragma omp task
        {
#pragma omp task
            grandchild = 1; // side B
            if (is_fixed) {
#pragma omp taskwait
            }
        }
#pragma omp taskwait
        USE(grandchild); // side B
    });
    alone([] {
#pragma omp task if (!is_fixed)
        grouped = 1; // side C
#pragma omp taskgroup
        {
#pragma omp task
            USE(0);
        }
        USE(grouped); // side C
    });
    alone([] {
#pragma omp task depend(out : readers)
        readers = 1;
        for (int i = 0; i < 2; i++) {
#pragma omp task depend(in : readers)
            if (is_fixed) USE(readers); else readers++; // side D
        }
        for (int i = 0; i < 2; i++) {
#pragma omp task depend(mutexinoutset : readers)
            readers++;
        }
#pragma omp taskwait depend(in : readers)
        USE(readers);
    });
    // A dependence orders only the children of one task.
    alone([] {
        for (int i = 0; i < 2; i++) {
#pragma omp task depend(inout : cousins)
            {
#pragma omp task depend(inout : cousins) if (!is_fixed)
                cousins++; // side E
            }
        }
    });
    alone([] {
#pragma omp taskloop grainsize(1)
        for (int i = 0; i < 8; i++) looped[is_fixed ? i : i / 2]++; // side F
        USE(looped[0]);
    });
#pragma omp target teams num_teams(2) map(tofrom : teamed) map(to : is_fixed)
    teamed[is_fixed ? omp_get_team_num() : 0]++; // side G
    USE(teamed[0] + teamed[1]);
}

// Only tasks that both know their thread may count on running one after the other.
static void races_beside_own_data() {
    static thread_local int calls;
    static int unrelated, one_sided, numbered, after_error, handed_on;
    alone([] {
        calls++;
        for (int i = 0; i < 2; i++) {
#pragma omp task if (!is_fixed)
            unrelated++; // side H
        }
    });
    // In both orders, whichever the library chooses.
    for (int knowing = 0; knowing < 2; knowing++) alone([=] {
        for (int i = 0; i < 2; i++) {
#pragma omp task if (!is_fixed)
            {
                if (i == knowing) calls++;
                if (knowing) one_sided++; // side I
                if (i == knowing) USE(omp_get_thread_num());
                if (!knowing) numbered++; // side J
            }
        }
    });
    alone([] {
        for (int i = 0; i < 2; i++) {
#pragma omp task if (!is_fixed)
            {
                errno = i;
                USE(0);
                after_error++; // side K
            }
        }
    });
    // The other thread is ready only once this one has begun a task.
    static int begun;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (int i = 0; i < 2; i++) {
#pragma omp task if (!is_fixed)
            {
                calls++;
                handed_on++; // side L
                pass_turn(&begun, 1);
            }
        }
#pragma omp taskwait
    } else {
        await_turn(&begun, 1);
    }
}

template <bool IS_UNTIED> static int fibonacci(int n) {
    int one, other;
    if (n < 2) return n;
    if (IS_UNTIED) {
#pragma omp task shared(one) untied
        one = fibonacci<IS_UNTIED>(n - 1);
#pragma omp task shared(other) untied
        other = fibonacci<IS_UNTIED>(n - 2);
    } else {
#pragma omp task shared(one) final(n < 4)
        one = fibonacci<IS_UNTIED>(n - 1);
#pragma omp task shared(other)
        other = fibonacci<IS_UNTIED>(n - 2);
    }
#pragma omp taskwait
    return one + other;
}

static void private_variables() {
    std::string text(40, 'a');
    int sum = 0;
    for (int i = 0; i < 300; i++) {
#pragma omp task firstprivate(text)
        text += 'b';
    }
#pragma omp taskloop grainsize(1) lastprivate(sum)
    for (int i = 0; i < 500; i++) sum = 0;
#pragma omp taskloop firstprivate(text) num_tasks(40) reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += (text[0] = 'c') == 'c';
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < 100; i++) {
#pragma omp task in_reduction(+ : sum)
        sum++;
    }
    assert(sum == 200 && fibonacci<false>(12) == 144 && fibonacci<true>(12) == 144);
}

static void numbered_data() {
    static int counts[3];
    for (int i = 0; i < 20; i++) {
#pragma omp task
        counts[omp_get_thread_num()]++;
    }
#pragma omp taskwait
    USE(counts);
}

static void thread_local_data() {
    static thread_local int *count;
    for (int i = 0; i < 20; i++) {
#pragma omp task
        ++*(count = count ? count : new int());
    }
}

// The tasks only read the variable, each beside the others.
static void thread_local_index() {
    static thread_local int slot = -1;
    static int slots, counts[16];
    for (int i = 0; i < 20; i++) {
#pragma omp task
        {
            if (slot < 0) slot = __atomic_fetch_add(&slots, 1, __ATOMIC_RELAXED);
            counts[slot]++;
        }
    }
}

static void detached() {
    static omp_event_handle_t handle;
    omp_event_handle_t event;
#pragma omp task detach(event) depend(out : awaited)
    USE(0);
    handle = event;
    auto fulfil = [](void *) -> void * { return awaited = 1, omp_fulfill_event(handle), nullptr; };
    pthread_t thread = spawn(fulfil, nullptr);
#pragma omp task depend(in : awaited)
    assert(awaited == 1);
#pragma omp taskwait
    pthread_join(thread, nullptr);
}

static void offloaded() {
#pragma omp task depend(out : awaited)
    awaited = 1;
#pragma omp target map(tofrom : awaited) nowait depend(inout : awaited)
    awaited++;
#pragma omp taskwait
    assert(awaited == 2);
}

static void shared_errno() {
    for (int i = 0; i < 4; i++) {
#pragma omp task
        errno = i;
    }
}

static void pooled_blocks() {
    for (int i = 0; i < 4; i++) {
#pragma omp task
        {
            auto *block = static_cast<volatile int *>(omp_alloc(sizeof(int), omp_default_mem_alloc));
            *block = 1;
            omp_free(const_cast<int *>(block), omp_default_mem_alloc);
        }
    }
}

int main() {
    is_fixed = fixed();
    races();
    races_beside_own_data();
    for (auto body : {pooled_blocks, shared_errno, private_variables, numbered_data, offloaded,
                      thread_local_data, thread_local_index, thread_local_index})
        alone(body), together(body);
    together(detached);
}
