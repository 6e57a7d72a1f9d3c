// expect: race
// links: -lboost_fiber -lboost_context
// also: static -l:libboost_fiber.a -l:libboost_context.a
// omits: not instrumented
#include <boost/context/fiber.hpp>
#include <boost/fiber/algo/shared_work.hpp>
#include <boost/fiber/barrier.hpp>
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/future/async.hpp>
#include <boost/fiber/operations.hpp>
#include <thread>

#include "../c/support.h"

namespace fibers = boost::fibers;
using boost::context::fiber;

static int raced, beside_mutexes;

NOINLINE static void pause_in(fiber &back) { back = std::move(back).resume(); }

NOINLINE static void race_in_fiber() {
    raced = 1; // side A via in_fiber not pause_in not main
}

NOINLINE static void in_fiber(fiber &back) {
    pause_in(back);
    race_in_fiber();
    pause_in(back);
}

NOINLINE static void race_outside() {
    raced = 2; // side A via main not in_fiber not pause_in
}

// It starts on one thread, goes on on another, and is unwound on the first.
static fiber moving;

static void contexts() {
    auto run = [](fiber &&back) { return in_fiber(back), std::move(back); };
    for (int i = 0; i < 3; i++) fiber(run).resume();
    moving = fiber(run).resume();
    in_turn([] { moving = std::move(moving).resume(); }, race_outside);
    moving = fiber();
}

// Two threads share the fibers, which pass between them.
static void scheduled() {
    fibers::mutex mutex;
    fibers::barrier end(2);
    fibers::buffered_channel<int *> channel(2);
    auto share_work = [] { fibers::use_scheduling_algorithm<fibers::algo::shared_work>(); };
    std::thread helper([&] { share_work(), end.wait(); });
    std::thread([&] {
        share_work();
        int sum = 0;
        auto produce = [&] {
            for (int i = 0; i < 50; i++) {
                channel.push(new int(1));
                std::lock_guard guard(mutex);
                sum++, boost::this_fiber::yield(), sched_yield();
            }
        };
        fibers::fiber first(produce), second(produce);
        auto total = fibers::async([&] {
            int total = 0;
            for (int *item : channel) total += *std::unique_ptr<int>(item);
            return total;
        });
        first.join(), second.join(), channel.close();
        assert(total.get() == sum);
        end.wait();
    }).join();
    helper.join();
}

int main() {
    contexts();
    scheduled();
    auto with_own_mutex = [] {
        static thread_local fibers::mutex own;
        fibers::fiber([] {
            std::lock_guard guard(own);
            beside_mutexes++; // side B
        }).join();
    };
    in_turn(with_own_mutex, with_own_mutex);
    return raced + beside_mutexes != 4;
}
