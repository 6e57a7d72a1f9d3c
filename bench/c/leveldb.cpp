// Threads write, read and scan one database, while its own thread compacts it.
#include "workload.h"
#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>
#include <memory>
#include <string>

namespace {

constexpr long JOBS = 96, STEPS = 500, OWN_KEYS = 200, FIXED_KEYS = 4000;
// The owner of the keys that are written before the threads start.
constexpr long NOBODY = 999999;

leveldb::DB *db;
long jobs, threads;

void must(const leveldb::Status &status) {
    if (!status.ok()) require(false, status.ToString().c_str());
}

// The keys of all owners lie mixed.
std::string key(long owner, long number) {
    char text[48];
    snprintf(text, sizeof text, "%06ld.%06ld", number, owner);
    return text;
}

std::string value(const std::string &key, unsigned long *state) {
    return key + std::string(20 + below(state, 160), 'a' + below(state, 26));
}

unsigned long digest(leveldb::Slice text) { return text.size() * 131 + text[text.size() - 1]; }

// 0 if there is no such key.
unsigned long get(const std::string &key) {
    std::string found;
    leveldb::Status status = db->Get({}, key, &found);
    if (status.IsNotFound()) return 0;
    must(status);
    require(found.starts_with(key), "a value belongs to its key");
    return digest(found);
}

unsigned long scan(const std::string &start, long most) {
    leveldb::ReadOptions options;
    options.snapshot = db->GetSnapshot();
    std::unique_ptr<leveldb::Iterator> at(db->NewIterator(options));
    unsigned long sum = 0;
    for (at->Seek(start); at->Valid() && most-- > 0; at->Next()) {
        require(at->value().starts_with(at->key()), "a value belongs to its key");
        sum = sum * 31 + digest(at->value());
    }
    must(at->status());
    db->ReleaseSnapshot(options.snapshot);
    return sum;
}

// What a job sees of the others' keys depends on the schedule, and stays out of the sum.
unsigned long run_job(long job) {
    unsigned long state = job, sum = 0;
    auto own = [&] { return key(job, below(&state, OWN_KEYS)); };
    for (long step = 0; step < STEPS; step++) {
        unsigned long choice = below(&state, 100);
        if (choice < 30) {
            std::string name = own();
            must(db->Put({}, name, value(name, &state)));
        } else if (choice < 35) {
            leveldb::WriteBatch batch;
            batch.Delete(own());
            for (int i = 0; i < 4; i++) {
                std::string name = own();
                batch.Put(name, value(name, &state));
            }
            must(db->Write({}, &batch));
        } else if (choice < 60) {
            sum += get(own());
        } else if (choice < 85) {
            sum += get(key(NOBODY, below(&state, FIXED_KEYS)));
        } else if (choice < 98) {
            long owner = below(&state, jobs);
            get(key(owner, below(&state, OWN_KEYS)));
        } else {
            scan(own(), 20);
        }
    }
    return sum;
}

unsigned long work(long first) {
    unsigned long sum = 0;
    for (long job = first; job < jobs; job += threads) sum += run_job(job);
    return sum;
}

} // namespace

int main(int count, char **words) {
    jobs = JOBS * argument(count, words, 1);
    threads = argument(count, words, 2);
    char directory[] = "/tmp/racewatch-leveldb-XXXXXX";
    require(mkdtemp(directory) != nullptr, "mkdtemp");

    std::unique_ptr<const leveldb::FilterPolicy> filter(leveldb::NewBloomFilterPolicy(10));
    leveldb::Options options;
    options.create_if_missing = true;
    options.filter_policy = filter.get();
    options.write_buffer_size = 256 << 10;
    must(leveldb::DB::Open(options, directory, &db));
    unsigned long state = 2024;
    for (long number = 0; number < FIXED_KEYS; number++) {
        std::string name = key(NOBODY, number);
        must(db->Put({}, name, value(name, &state)));
    }

    unsigned long sum = on_threads(threads, work);
    printf("%016lx\n", sum + scan("", jobs * OWN_KEYS + FIXED_KEYS));
    delete db;
    must(leveldb::DestroyDB(directory, options));
}
