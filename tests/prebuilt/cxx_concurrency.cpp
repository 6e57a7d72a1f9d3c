// expect: race
// also: libcxx -stdlib=libc++ -static-libstdc++
// The rest of the standard library that threads may use at once, each part by two of them.
#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <future>
#include <iomanip>
#include <latch>
#include <memory>
#include <memory_resource>
#include <random>
#include <regex>
#include <semaphore>
#include <shared_mutex>
#include <sstream>
#include <stop_token>
#include <thread>
#if __has_include(<format>)
#include <format>
#endif
#if __has_include(<syncstream>)
#include <syncstream>
#endif

#include "../c/support.h"

using namespace std::chrono_literals;

static int value;

static void twice(void (*use)()) { unordered(use, use); }

template <class Mutex> static void lock() {
    static Mutex mutex;
    twice([] { std::lock_guard guard(mutex); value++; });
    if constexpr (requires { mutex.try_lock_for(1s); })
        twice([] { std::unique_lock guard(mutex, 1s); value++; });
    if constexpr (requires { mutex.lock_shared(); })
        unordered([] { std::shared_lock guard(mutex); USE(value); }, [] { std::lock_guard guard(mutex); value++; });
}

// `wait` returns once `wake` has run on another thread.
static void hand_over(auto wake, auto wait) {
    std::jthread waker([&] { value++, wake(); });
    wait(), value++;
}

static void waits() {
    std::latch latch(1);
    hand_over([&] { latch.count_down(); }, [&] { latch.wait(); });
    std::barrier barrier(2);
    hand_over([&] { barrier.arrive_and_drop(); }, [&] { barrier.arrive_and_wait(); });
    std::counting_semaphore<2> semaphore(0);
    hand_over([&] { semaphore.release(); }, [&] { while (!semaphore.try_acquire_for(10ms)) {} });
    std::atomic<long> word = 0;
    hand_over([&] { word = 1, word.notify_all(); }, [&] { word.wait(0); });
    std::promise<void> promise;
    auto future = promise.get_future();
    hand_over([&] { promise.set_value(); }, [&] { future.wait_for(1h); });
    std::promise<void> broken;
    future = broken.get_future();
    hand_over([&] { auto gone = std::move(broken); }, [&] {
        try {
            future.get();
        } catch (const std::future_error &error) {
            USE(*error.what());
        }
    });
    std::stop_source stop;
    std::mutex mutex;
    std::condition_variable_any never;
    hand_over([&] { stop.request_stop(); }, [&] {
        std::unique_lock guard(mutex);
        never.wait(guard, stop.get_token(), [] { return false; });
    });
    static std::shared_ptr<int> pointer;
    unordered([] { std::atomic_store(&pointer, std::make_shared<int>(1)); }, [] { USE(*std::atomic_load(&pointer)); });
}

static void text() {
    twice([] { assert(std::regex_match("ab", std::regex("[[:alpha:]]\\w", std::regex::icase))); });
    static const std::wregex shared(L"a+");
    twice([] { assert(std::regex_match(L"aa", shared)); });
    auto format = [] {
        std::stringstream stream;
        std::tm time{};
        long double number;
        stream << 1.5 << std::put_time(&time, " %a %b ") << std::put_money(100.0L) << ' ' << true;
        stream >> number >> std::get_time(&time, " %a %b ") >> std::get_money(number);
        std::wostringstream() << 1 << L"wide";
        USE(std::ifstream("/dev/null").get());
#if __cpp_lib_format
        USE(std::format("{:L} {:L} {:%c}", 1000, true, std::chrono::system_clock::now())[0]);
#endif
    };
    twice(format);
#ifdef __GLIBCXX__ // libc++ leaves it to the program to order these
    unordered([] { std::locale::global(std::locale("C.UTF-8")); }, format);
#endif
    std::locale::global(std::locale("C.UTF-8"));
    twice(format);
#if __cpp_lib_syncbuf
    static std::ostringstream out;
    twice([] { std::osyncstream(out) << "a line"; });
#endif
}

static void system_facilities() {
    twice([] { USE(std::make_error_code(std::errc::io_error).message()[0]), USE(std::random_device()()); });
    twice([] { USE(std::filesystem::directory_iterator("/")->path().c_str()[0]); });
    static std::pmr::synchronized_pool_resource pool;
    twice([] { std::pmr::vector<int>(10, &pool)[0]++; });
#if __cpp_lib_chrono >= 201907L
    twice([] { USE(std::chrono::locate_zone("Europe/Berlin")->get_info(std::chrono::system_clock::now()).abbrev[0]); });
    twice([] { USE(std::chrono::get_tzdb().zones.back().name()[0]), USE(std::chrono::get_tzdb().leap_seconds[0].value().count()); });
#endif
}

static int beside_text, beside_facilities, after_signal;

// The library's inner workings do not order its users, and a wait follows only its signal.
static void races() {
    static void (*const use)() = [] {
        USE(std::regex_match("ab", std::regex("\\w+"))), std::ostringstream() << 1.5 << std::put_money(100.0L);
    };
    auto between_texts = [] { use(), beside_text++, use(); }; // side text
    in_turn(between_texts, between_texts);
    static void (*const list)() = [] { USE(std::filesystem::directory_iterator("/")->path().c_str()[0]); };
    auto between_lists = [] { list(), beside_facilities++, list(); }; // side lists
    in_turn(between_lists, between_lists);
    static std::latch latch(1);
    auto signal = [] { latch.count_down(), after_signal++; }; // side latch
    auto wait = [] { latch.wait(), after_signal++; };         // side latch
    in_turn(signal, wait);
    USE(beside_text), USE(beside_facilities), USE(after_signal);
}

int main() {
    lock<std::mutex>(), lock<std::recursive_timed_mutex>(), lock<std::shared_mutex>(), lock<std::shared_timed_mutex>();
    waits();
    text();
    system_facilities();
    races();
}
