// Each job fills a database in memory with orders, indexes and queries it, and files its result
// through a connection that all threads share.
#include "workload.h"
#include <pthread.h>
#include <sqlite3.h>

enum { JOBS = 8, ORDERS = 5000 };
static int scale, threads;
static sqlite3 *shared;

static const char *const SETUP =
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer, amount, note);"
    "CREATE TABLE customers(id INTEGER PRIMARY KEY, name);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
    "  INSERT INTO orders SELECT i, (i * 7919 + %d) %% 997, i * 104729 %% 10007,"
    "  printf('order %%x of batch %%d', i * 2654435761, i / 100) FROM n;"
    "INSERT INTO customers SELECT DISTINCT customer, 'customer ' || hex(customer) FROM orders;"
    "CREATE INDEX by_customer ON orders(customer, amount);"
    "UPDATE orders SET amount = amount * 2 WHERE id %% 5 = 0;"
    "DELETE FROM orders WHERE id %% 11 = 0;";
static const char *const QUERIES =
    "SELECT sum(amount) FROM orders WHERE note LIKE '%ab%';"
    "SELECT sum(amount * length(name)) FROM orders JOIN customers ON customers.id = customer"
    "  GROUP BY name ORDER BY 1 DESC LIMIT 50;"
    "SELECT id FROM orders ORDER BY note LIMIT 100 OFFSET 1000;"
    "SELECT count(DISTINCT amount) FROM orders;";

static int add(void *sum, int columns, char **values, char **names) {
    *(long *)sum += values[0] ? atol(values[0]) : 0;
    return 0;
}

// Gives the sum of the first column.
static long run(sqlite3 *database, const char *sql) {
    long sum = 0;
    char *error;
    if (sqlite3_exec(database, sql, add, &sum, &error) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, error);
        exit(1);
    }
    return sum;
}

static sqlite3 *in_memory(void) {
    sqlite3 *database;
    if (sqlite3_open(":memory:", &database) != SQLITE_OK) exit(1);
    return database;
}

static void *work(void *first) {
    for (int job = (long)first; job < JOBS; job += threads) {
        char sql[1000];
        sqlite3 *own = in_memory();
        snprintf(sql, sizeof sql, SETUP, ORDERS * scale, job);
        run(own, sql);
        snprintf(sql, sizeof sql, "INSERT INTO results VALUES (%ld)", run(own, QUERIES));
        run(shared, sql);
        sqlite3_close(own);
    }
    return NULL;
}

int main(int count, char **words) {
    scale = argument(count, words, 1);
    threads = argument(count, words, 2);
    // The statistics would put one global lock around every allocation.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    shared = in_memory();
    run(shared, "CREATE TABLE results(sum)");
    pthread_t workers[threads];
    for (long i = 0; i < threads; i++)
        if (pthread_create(&workers[i], NULL, work, (void *)i)) return 1;
    for (int i = 0; i < threads; i++) pthread_join(workers[i], NULL);
    printf("%016lx\n", run(shared, "SELECT sum FROM results"));
    sqlite3_close(shared);
}
