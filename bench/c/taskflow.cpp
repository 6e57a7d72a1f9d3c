// Graphs, subflows, single tasks and parallel algorithms, on one executor.
#include "workload.h"
#include <taskflow/taskflow.hpp>

#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/reduce.hpp>
#include <taskflow/algorithm/sort.hpp>

namespace {

using Word = unsigned long;

// Each cell of a grid follows the one above it and the one to its left.
Word wavefront(tf::Executor &executor, Word seed) {
    constexpr int SIDE = 48;
    std::vector<Word> cells(SIDE * SIDE, seed);
    std::vector<tf::Task> tasks;
    tf::Taskflow graph;
    for (int at = 0; at < SIDE * SIDE; at++) {
        tasks.push_back(graph.emplace([&cells, at] {
            Word above = at < SIDE ? 1 : cells[at - SIDE], left = at % SIDE ? cells[at - 1] : 2;
            cells[at] = cells[at] * 31 + above * 7 + left;
        }));
        if (at >= SIDE) tasks[at].succeed(tasks[at - SIDE]);
        if (at % SIDE) tasks[at].succeed(tasks[at - 1]);
    }
    executor.run_n(graph, 8).get();
    return cells.back();
}

Word count_leaves(tf::Subflow &flow, int depth) {
    if (depth < 2) return 1;
    Word left, right;
    flow.emplace([&](tf::Subflow &inner) { left = count_leaves(inner, depth - 1); });
    flow.emplace([&](tf::Subflow &inner) { right = count_leaves(inner, depth - 2); });
    flow.join();
    return left + right;
}

Word recursion(tf::Executor &executor) {
    Word leaves;
    tf::Taskflow graph;
    graph.emplace([&](tf::Subflow &flow) { leaves = count_leaves(flow, 16); });
    executor.run(graph).get();
    return leaves;
}

Word futures(tf::Executor &executor, Word seed) {
    std::vector<std::future<Word>> replies;
    for (Word state = seed; state < seed + 2000; state++)
        replies.push_back(executor.async([state]() mutable { return below(&state, 1000); }));
    Word sum = 0;
    for (auto &reply : replies) sum += reply.get();
    return sum;
}

Word algorithms(tf::Executor &executor, Word seed) {
    constexpr int SIZE = 60000;
    std::vector<Word> numbers(SIZE);
    Word sum = 0;
    tf::Taskflow graph;
    tf::Task fill = graph.for_each_index(0, SIZE, 1, [&](int at) {
        Word state = (seed + at) * (seed + at);
        numbers[at] = below(&state, 1 << 30);
    });
    tf::Task sort = graph.sort(numbers.begin(), numbers.end());
    tf::Task add = graph.reduce(numbers.begin(), numbers.end(), sum, std::plus<Word>());
    sort.succeed(fill).precede(add);
    executor.run(graph).get();
    require(std::is_sorted(numbers.begin(), numbers.end()), "the numbers are sorted");
    return sum + numbers[SIZE / 2];
}

} // namespace

int main(int count, char **words) {
    Word rounds = 20 * argument(count, words, 1), sum = 0;
    tf::Executor executor(argument(count, words, 2));
    for (Word round = 0; round < rounds; round++) {
        sum = sum * 31 + wavefront(executor, round);
        sum += recursion(executor);
        sum += futures(executor, round);
        sum += algorithms(executor, round);
    }
    printf("%016lx\n", sum);
}
