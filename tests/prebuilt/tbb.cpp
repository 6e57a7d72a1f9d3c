// expect: race
// package: tbb
// links: -ltbbmalloc
// omits: not instrumented
#include <tbb/concurrent_hash_map.h>
#include <tbb/concurrent_queue.h>
#include <tbb/concurrent_vector.h>
#include <tbb/enumerable_thread_specific.h>
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/parallel_reduce.h>
#include <tbb/queuing_rw_mutex.h>
#include <tbb/scalable_allocator.h>
#include <tbb/spin_mutex.h>
#include <tbb/spin_rw_mutex.h>
#include <tbb/task.h>
#include <tbb/task_group.h>
#include <tbb/task_scheduler_observer.h>

#include <string>
#include <thread>
#include <vector>

#include "../c/support.h"

constexpr int THREADS = 4, COUNT = 200;

// Has a worker run `task`, while this thread runs `meanwhile`.
template <class Task, class Other> static void beside(Task task, Other meanwhile) {
    int turn = 0;
    tbb::task_group group;
    group.run([&] {
        struct Pass {
            int *turn;
            ~Pass() { pass_turn(turn, 1); }
        } pass{&turn};
        task();
    });
    await_turn(&turn, 1);
    meanwhile(group);
    group.wait();
}

static void algorithms() {
    std::vector<int> values(COUNT, 1);
    tbb::concurrent_vector<int> all;
    tbb::concurrent_hash_map<int, int> counts;
    tbb::enumerable_thread_specific<int> own;
    int by_slot[THREADS] = {};
    tbb::parallel_for(0, COUNT, [&](int index) {
        values[index]++, own.local()++, by_slot[tbb::this_task_arena::current_thread_index()]++;
        all.push_back(index);
        decltype(counts)::accessor entry;
        counts.insert(entry, index % 8);
        entry->second++;
        sched_yield();
    });
    auto add = [&](tbb::blocked_range<int> range, int sum) {
        for (int index = range.begin(); index < range.end(); index++) sum += values[index];
        sched_yield();
        return sum;
    };
    assert(tbb::parallel_reduce(tbb::blocked_range(0, COUNT), 0, add, std::plus()) == 2 * COUNT);
    assert(own.combine(std::plus()) == COUNT && all.size() == COUNT);

    try {
        beside([&] { values[0]++, throw std::runtime_error("from a task"); }, [](auto &) {});
    } catch (const std::exception &error) {
        values[0] += *error.what();
    }
}

static void pipeline() {
    constexpr int TOKENS = 4;
    int buffers[TOKENS], made = 0, sum = 0;
    auto make = [&](tbb::flow_control &control) {
        if (made == COUNT) return control.stop(), buffers;
        return &(buffers[made++ % TOKENS] = 1);
    };
    auto show = [](int *number) { return sched_yield(), std::to_string(++*number); };
    using enum tbb::filter_mode;
    tbb::parallel_pipeline(TOKENS, tbb::make_filter<void, int *>(serial_in_order, make) &
                                       tbb::make_filter<int *, std::string>(parallel, show) &
                                       tbb::make_filter<std::string, void>(serial_in_order, [&](auto text) { sum += std::stoi(text); }));
    assert(sum == 2 * COUNT);
}

static void graph() {
    int sum = 0;
    tbb::flow::graph graph;
    tbb::flow::function_node<int, int> twice(graph, tbb::flow::unlimited, [](int it) { return sched_yield(), 2 * it; });
    tbb::flow::function_node<int> add(graph, tbb::flow::serial, [&](int it) { sum += it; });
    tbb::flow::make_edge(twice, add);
    for (int i = 0; i < COUNT; i++) twice.try_put(1);
    graph.wait_for_all();
    assert(sum == 2 * COUNT);
}

struct Observer : tbb::task_scheduler_observer {
    std::string name;
    Observer(tbb::task_arena &arena) : task_scheduler_observer(arena), name(40, 'n') { observe(); }
    void on_scheduler_entry(bool) override { USE(name[0]); }
    ~Observer() { observe(false); }
};

static void arenas() {
    int value = 0, turn = 0;
    tbb::task_arena arena(1, 0);
    // A push still reads the queue when its item can be popped.
    auto &done = *new tbb::concurrent_bounded_queue<int>;
    Observer observer(arena);
    value++;
    arena.enqueue([&] {
        value++, done.push(0), pass_turn(&turn, 1);
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    });
    int item;
    done.pop(item);
    // The arena is likely to be full, and then its worker does this.
    value++, arena.execute([&] { value++; }), value++;

    std::thread resumer;
    beside([&] {
        value++;
        tbb::task::suspend([&](tbb::task::suspend_point point) {
            resumer = std::thread([&value, point] { value++, tbb::task::resume(point); });
        });
        value++;
    }, [](auto &) {});
    resumer.join();
}

template <class Mutex, class... Mode> static void lock() {
    static Mutex mutex;
    static int value;
    auto write = [] { typename Mutex::scoped_lock guard(mutex); value++; };
    auto read = [] { typename Mutex::scoped_lock guard(mutex, Mode()...); USE(value); };
    unordered(write, read), unordered(read, write);
}

static int in_loop, in_tasks, under_readers, *block;

static void races() {
    // It would be over before a worker wakes.
    tbb::parallel_for(0, fixed() ? 1 : 100, [](int) { USE(++in_loop); }); // side loop

    beside([] { in_tasks++; }, [](tbb::task_group &group) { // side tasks
        if (fixed()) group.wait();
        tbb::task_group other;
        other.run_and_wait([] { in_tasks++; }); // side tasks
    });

    static tbb::queuing_rw_mutex mutex;
    auto as_reader = [] {
        tbb::queuing_rw_mutex::scoped_lock guard(mutex, false);
        scalable_free(scalable_malloc(100000));
        under_readers++; // side readers
        scalable_free(scalable_malloc(100000));
    };
    in_turn(as_reader, as_reader);

    block = (int *)scalable_malloc(sizeof(int));
    in_turn([] { *block = 1; }, [] { scalable_free(block); }); // side block
}

int main() {
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, THREADS);
    tbb::task_arena(THREADS).execute([] { algorithms(), pipeline(), graph(), arenas(), races(); });
    lock<tbb::queuing_rw_mutex, bool>();
    lock<tbb::speculative_spin_rw_mutex, bool>();
    lock<tbb::speculative_spin_mutex>();
    return in_tasks + under_readers != 4;
}
