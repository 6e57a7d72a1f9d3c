// expect: race
// also: static -static-libstdc++
// also: old_strings -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0
// also: libcxx -stdlib=libc++
// also: libcxx_static -stdlib=libc++ -static-libstdc++
// omits: not instrumented
// The parts of the standard library whose atomics lie in its compiled half.
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <future>
#include <iomanip>
#include <iostream>
#include <locale>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>

#include "../c/support.h"

// Each thread gets its own copy of `value` and uses it, and the later drops the last.
template <class Make, class Use> static void share(Make make, Use use) {
    int turn = 0;
    auto first = std::make_unique<decltype(make())>(make());
    auto second = std::make_unique<decltype(make())>(*first);
    std::thread early([&] {
        use(*first);
        first.reset();
        pass_turn(&turn, 1);
    });
    await_turn(&turn, 1);
    use(*second);
    second.reset();
    early.join();
}

static const char *const TEXT = "a text that is too long to lie in its string";

static void shared_counts() {
    auto read = [](const std::exception &error) { USE(error.what()[1]); };
    share([] { return std::runtime_error(TEXT); }, read);
    share([] { return std::filesystem::filesystem_error(TEXT, std::error_code()); }, read);
    share([] { return std::string(TEXT); }, [](const std::string &text) { USE(text.c_str()[1]); });
    // The second finds itself the sole owner, and writes in place.
    share([] { return std::string(TEXT); }, [](std::string &text) { text.replace(0, 1, "A"); });
    share([] { return std::weak_ptr<int>(std::make_shared<int>()); },
          [](std::weak_ptr<int> &weak) { USE(weak.expired()); });
    share([] { return std::make_exception_ptr(std::runtime_error(TEXT)); }, [&](std::exception_ptr &error) {
        try {
            std::rethrow_exception(error);
        } catch (const std::exception &caught) {
            read(caught);
        }
    });
}

struct Grouped : std::numpunct<char> {
    std::string groups = "\3";
    std::string do_grouping() const override { return groups; }
    std::string do_truename() const override { return TEXT; }
};

static void locales() {
    share([] { return std::locale(std::locale::classic(), new Grouped); }, [](std::locale &locale) {
        std::ostringstream out;
        out.imbue(locale);
        out << 1234567 << std::boolalpha << true;
        USE(std::use_facet<std::ctype<char>>(locale).narrow('q', 0));
        USE(std::use_facet<std::ctype<char>>(locale).widen('q'));
    });
    auto print = [] { std::cout << "some text " << std::string("more") << 1 << std::endl; };
    unordered(print, print);
}

// Each is the first use of a local static of the library's, or of libc's one `lconv`.
static void first_uses() {
    auto use = [] {
        std::thread([] {}).join();
        std::ostringstream out;
        out.imbue(std::locale("C.UTF-8"));
        out << 1.5;
        std::tm time{};
        std::istringstream("Monday May") >> std::get_time(&time, "%A %B");
    };
    unordered(use, use);
}

static int value;

static void once() {
    static std::once_flag flag;
    auto get = [] {
        std::call_once(flag, [] { value = 1; });
        USE(value);
    };
    unordered(get, get);

    static std::once_flag retried;
    auto attempt = [] {
        try {
            std::call_once(retried, [] { value++ == 1 ? throw 0 : 0; });
        } catch (int) {
        }
    };
    unordered(attempt, attempt);
}

static void futures() {
    std::promise<int> promise;
    std::thread exiting([&] {
        promise.set_value_at_thread_exit(7);
        value = 3;
    });
    assert(promise.get_future().get() == 7 && value == 3);
    exiting.join();

    std::packaged_task<void()> task([] { throw std::runtime_error(TEXT); });
    auto failure = task.get_future();
    std::thread failing([&] { task.make_ready_at_thread_exit(); });
    try {
        failure.get();
    } catch (const std::exception &error) {
        assert(std::strcmp(error.what(), TEXT) == 0);
    }
    failing.join();

    share([] { return std::async(std::launch::async, [] { return std::string(TEXT); }).share(); },
          [](std::shared_future<std::string> &future) { USE(future.get().c_str()[1]); });

    std::mutex mutex;
    std::condition_variable changed;
    std::unique_lock lock(mutex);
    std::thread notifying([&] {
        std::notify_all_at_thread_exit(changed, std::unique_lock(mutex));
        value = 4;
    });
    changed.wait(lock, [] { return value == 4; });
    notifying.join();
}

static void resources() {
    static std::pmr::memory_resource *usual = std::pmr::get_default_resource();
    unordered([] { std::pmr::set_default_resource(new std::pmr::monotonic_buffer_resource); },
              [] { USE(std::pmr::get_default_resource()->allocate(8)); });
    std::pmr::set_default_resource(usual);
}

static int beside_copies, beside_flags;

// To copy what is shared orders nothing, and neither does another flag.
static void races() {
    static const std::runtime_error error(TEXT);
    static const std::locale locale(std::locale::classic(), new Grouped);
    static void (*const copy)() = [] {
#if _LIBCPP_VERSION || _GLIBCXX_USE_CXX11_ABI // the old strings' header makes an edge of a copy
        USE(std::runtime_error(error).what());
#endif
        USE(std::locale(locale) == locale);
    };
    auto between_copies = [] {
        copy();
        beside_copies++; // side copies
        copy();
    };
    in_turn(between_copies, between_copies);

    auto under_own_flag = [] {
        static thread_local std::once_flag own;
        std::call_once(own, [] { beside_flags++; }); // side flags
    };
    in_turn(under_own_flag, under_own_flag);
}

int main() {
    first_uses();
    shared_counts();
    locales();
    once();
    futures();
    resources();
    races();
    return beside_copies + beside_flags != 4;
}
