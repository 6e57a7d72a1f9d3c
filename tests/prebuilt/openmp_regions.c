// expect: race
// links: -fopenmp
// omits: not instrumented
// What a team's constructs order, and what they do not.
#include <omp.h>

#include "../c/support.h"

#define COUNT 64

int cells[COUNT], grid[16][16], by_name, by_lock, by_order, by_master, by_section, total, flagged, flag;
int own;
#pragma omp threadprivate(own)

// Of the two loops only the second is in another thread's cells.
static void without_waiting(int is_fixed) {
#pragma omp parallel num_threads(4)
    {
#pragma omp for schedule(static) nowait
        for (int i = 0; i < COUNT; i++) cells[i] = i; // side A
        if (is_fixed) {
#pragma omp barrier
        }
#pragma omp for schedule(static)
        for (int i = 0; i < COUNT; i++) USE(cells[COUNT - 1 - i]); // side A
    }
}

// The first thread would reach the `single` first, and read its own cell.
static void single(int is_fixed) {
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(static) nowait
        for (int i = 0; i < COUNT; i++) cells[i]++; // side B
        if (is_fixed) {
#pragma omp barrier
        }
#pragma omp single
        USE(cells[0]); // side B
    }
}

// One quick thread would take all of these.
static void small_pieces(int is_fixed) {
#pragma omp parallel for schedule(dynamic) num_threads(4)
    for (int i = 0; i < 4; i++) cells[is_fixed ? i : i % 3]++; // side C
#pragma omp parallel sections num_threads(3)
    {
#pragma omp section
        by_section = 1; // side D
#pragma omp section
        cells[0]++;
#pragma omp section
        if (!is_fixed) by_section = 2; // side D
    }
}

static void named_sections(int is_fixed) {
#pragma omp parallel num_threads(2)
    if (is_fixed || omp_get_thread_num() == 0) {
#pragma omp critical(one)
        by_name++; // side E
    } else {
#pragma omp critical(other)
        by_name--; // side E
    }
}

static void locks(int is_fixed) {
    omp_lock_t simple[2];
    omp_nest_lock_t nested;
    int count = 0;
    omp_init_lock(&simple[0]), omp_init_lock(&simple[1]), omp_init_nest_lock(&nested);
#pragma omp parallel num_threads(2)
    {
        omp_lock_t *lock = &simple[is_fixed ? 0 : omp_get_thread_num()];
        while (!omp_test_lock(lock)) sched_yield();
        by_lock++; // side F
        omp_unset_lock(lock);
#pragma omp barrier
        omp_set_nest_lock(&nested), omp_set_nest_lock(&nested);
        omp_unset_nest_lock(&nested);
        count++;
        omp_unset_nest_lock(&nested);
#pragma omp barrier
#pragma omp critical
        count++;
    }
    assert(count == 4);
}

static void ordered(int is_fixed) {
    int count = 0;
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 2; i++) {
#pragma omp ordered
        count++;
        if (!is_fixed) by_order++; // side G
    }
    assert(count == 2);
#pragma omp parallel for ordered(2) schedule(static, 1) num_threads(2)
    for (int i = 1; i < 3; i++)
        for (int j = 0; j < 15; j++) {
#pragma omp ordered depend(sink : i - 1, j)
            grid[i][j] = grid[i - 1][j + !is_fixed] + 1; // side H
#pragma omp ordered depend(source)
        }
}

static void reductions(int is_fixed) {
    long double wide = 0;
    int most = 0;
#pragma omp parallel num_threads(8)
    {
#pragma omp master
        total = 0; // side I
        if (is_fixed) {
#pragma omp barrier
        }
#pragma omp atomic
        total += 1; // side I
#pragma omp for reduction(+ : wide) reduction(max : most)
        for (int i = 0; i < COUNT; i++) wide += i, most = i > most ? i : most;
        assert(wide == 2016 && most == COUNT - 1);
    }
}

static void flushes(int is_fixed) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        flagged = 1; // side J
        if (is_fixed) {
#pragma omp flush
        }
        pass_turn(&flag, 1);
    } else {
        await_turn(&flag, 1);
#pragma omp flush
        USE(flagged); // side J
    }
}

// Two neighbours share a thread unless there are eight.
static void default_size(int is_fixed) {
    if (getenv("OMP_NUM_THREADS")) omp_set_num_threads(8);
    assert(omp_get_max_threads() >= 8);
#pragma omp parallel for
    for (int i = 0; i < 8; i++)
        if (i == 0 || (i == 1 && !is_fixed)) by_master++; // side K
}

// Nothing reads the variable once its value is passed on in a register.
static void only_written(int is_fixed) {
#pragma omp parallel for num_threads(2) if (!is_fixed)
    for (int i = 0; i < COUNT; i++) {
        static int step;
        step = cells[i] + i; // side L
        cells[i] = step;
    }
}

// Each of the program's threads has a team of its own.
static void *lead_team(void *row) {
#pragma omp parallel for
    for (int i = 0; i < 16; i++) ((int *)row)[i]++;
    return NULL;
}

static void always_right(void) {
    pthread_t other = spawn(lead_team, grid[0]);
    lead_team(grid[1]);
    pthread_join(other, NULL);
    own = 3;
    omp_set_max_active_levels(2);
    for (int round = 0; round < 3; round++) {
#pragma omp parallel copyin(own) num_threads(3)
        {
            int copied;
#pragma omp single copyprivate(copied)
            cells[0] = copied = own;
            assert(cells[0] == copied);
#pragma omp for schedule(guided)
            for (int i = 1; i < 16; i++) {
                grid[i][0]++;
#pragma omp parallel for num_threads(2)
                for (int j = 0; j < 16; j++) grid[i][j]++;
                grid[i][15]++;
            }
        }
    }
}

int main(void) {
    void (*cases[])(int) = {without_waiting, single,     small_pieces, named_sections, locks,
                            ordered,         reductions, flushes,      default_size,   only_written};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) cases[i](fixed());
    always_right();
}
