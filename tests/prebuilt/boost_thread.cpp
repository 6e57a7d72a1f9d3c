// expect: race
// links: -lboost_thread
// omits: not instrumented
#include <boost/thread/future.hpp>
#include <boost/thread/once.hpp>
#include <boost/thread/thread_only.hpp>
#include <boost/thread/tss.hpp>

#include "../c/support.h"

static int value, raced;

static void use_once() {
    static boost::once_flag flag = BOOST_ONCE_INIT;
    boost::call_once(flag, [] { value++; });
    USE(value);
}

static void beside_own_thread() {
    static boost::thread_specific_ptr<int> own;
    boost::thread([] { own.reset(new int); }).join();
    raced++; // side A
}

int main() {
    unordered(use_once, use_once);

    // The thread drops the last reference to its state, and so destroys its function.
    int turn = 0;
    boost::promise<int> promise;
    auto future = promise.get_future();
    boost::thread([&turn, promise = std::move(promise)]() mutable {
        await_turn(&turn, 1);
        promise.set_value_at_thread_exit(++value);
    }).detach();
    pass_turn(&turn, 1);
    assert(future.get() == 2 && value == 2);

    in_turn(beside_own_thread, beside_own_thread);
    return raced != 2;
}
