// Hands data over through each of C++20's waits. With `relaxed`, those that take an order make no edge.
#include <atomic>
#include <barrier>
#include <cassert>
#include <chrono>
#include <cstdlib>
#include <latch>
#include <semaphore>
#include <string_view>
#include <thread>

using namespace std::chrono_literals;

std::memory_order order = std::memory_order_acquire;
int rounds;

// The two threads take turns, so that stores come at every stage of a wait.
template <class T, class Atomic> void take_turns(Atomic &&owner, auto work) {
    auto play = [&](char me) {
        for (int round = 0; round < rounds; round++) {
            owner.wait(T(1 - me), order);
            work();
            owner.store(T(1 - me), std::memory_order_release);
            owner.notify_one();
        }
    };
    std::jthread other(play, 1);
    play(0);
}

template <class T> void sized(auto work) { take_turns<T>(std::atomic<T>(T(0)), work); }

struct Wrapped {
    int value;
    Wrapped(int value) : value(value) {}
};

struct Flag {
    std::atomic_flag flag;
    void wait(bool old, std::memory_order order) { flag.wait(old, order); }
    void store(bool set, std::memory_order order) { set ? void(flag.test_and_set(order)) : flag.clear(order); }
    void notify_one() { flag.notify_one(); }
};

long data[7];

void atomics() {
    sized<char>([] { data[0]++; });  // races
    sized<short>([] { data[1]++; }); // races
    sized<int>([] { data[2]++; });   // races
    sized<long>([] { data[3]++; });  // races
    sized<Wrapped>([] { data[4]++; });            // races
    take_turns<bool>(Flag(), [] { data[5]++; });  // races
    int plain = 0;
    take_turns<int>(std::atomic_ref(plain), [] { data[6]++; }); // races
    for (int kind = 0; kind < 7; kind++) assert(data[kind] == 2 * rounds);
}

void barrier() {
    long parts[3] = {}, total = 0;
    std::barrier meeting(3, [&]() noexcept { total = parts[0] + parts[1] + parts[2]; });
    auto work = [&](int me) {
        for (int round = 1; round <= rounds; round++) {
            parts[me] = round;
            meeting.arrive_and_wait();
            assert(total == 3 * round);
        }
        if (me != 0) return meeting.arrive_and_drop();
        meeting.arrive_and_wait();
        meeting.arrive_and_wait();
    };
    std::jthread one(work, 1), two(work, 2);
    work(0);
}

void latch() {
    int part = 0;
    std::latch done(1);
    std::jthread other([&] { part = 1, done.count_down(); });
    done.wait();
    assert(part == 1);
}

template <class Semaphore> void semaphores() {
    int count = 0;
    Semaphore asked(0), answered(0);
    assert(!asked.try_acquire() && !asked.try_acquire_for(1ms));
    assert(!asked.try_acquire_until(std::chrono::steady_clock::time_point(-1s)));
    std::jthread other([&] {
        for (int round = 0; round < rounds; round++) asked.acquire(), count++, answered.release();
    });
    for (int round = 0; round < rounds; round++) {
        count++;
        asked.release();
        while (!answered.try_acquire_for(1h)) {}
    }
    assert(count == 2 * rounds);
}

void forgets_to_notify() {
    std::atomic<long> ready;
    std::jthread other([&] { ready = 1; });
    ready.wait(0); // waits for ever
}

int main(int, char **arguments) {
    std::string_view mode = arguments[1];
    rounds = atoi(arguments[2]);
    if (mode == "relaxed") order = std::memory_order_relaxed;
    if (mode == "unnotified") return forgets_to_notify(), 0;
    atomics();
    barrier();
    latch();
    semaphores<std::binary_semaphore>();
    semaphores<std::counting_semaphore<>>();
}
