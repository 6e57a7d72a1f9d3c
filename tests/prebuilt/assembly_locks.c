// expect: race
// also: piped -pipe -O0
// also: whole -O2 -flto
// Locks and flags whose release is a plain instruction in inline assembly.
#include "../c/support.h"

static int value, raced;
static unsigned held, flag;
static unsigned short next, serving;

static void take(unsigned *lock) {
    for (unsigned was = 1; was;) __asm__ volatile("xchgl %0, %1" : "+r"(was), "+m"(*lock) : : "memory");
}

static void give(unsigned *lock) { __asm__ volatile("movl $0, %0" : "=m"(*lock) : : "memory"); }
static void with_lock(void) { take(&held), value++, give(&held); }

static void with_ticket(void) {
    unsigned short ticket = 1, now;
    __asm__ volatile("lock xaddw %0, %1" : "+r"(ticket), "+m"(next) : : "memory");
    do __asm__ volatile("movw %1, %0" : "=r"(now) : "m"(serving) : "memory");
    while (now != ticket);
    value++;
    __asm__ volatile("incw %0" : "+m"(serving) : : "memory");
}

static void publish(void) {
    value++;
    __asm__ volatile("sfence; movl %1, (%0)" : : "r"(&flag), "r"(1) : "memory");
}

static unsigned poll(void) {
    unsigned seen;
    __asm__ volatile("movl (%1), %0" : "=r"(seen) : "r"(&flag) : "memory");
    return seen;
}

static void consume(void) {
    unsigned seen = poll();
    value += seen;
}

static void with_bit(unsigned *lock) {
    __asm__ volatile("1: lock; btsl $0, %0 # a comment; lock\n jc 1b" : "+m"(*lock) : : "memory", "cc");
    value++;
    give(lock);
}

static void with_static_bit(void) { with_bit(&held); }

// The flags, the registers and the red zone stay as they are, also for an operand on the stack.
static NOINLINE void keeps_state(void) {
    int count = 1;
    char is_zero;
    double number = 1.5;
    __asm__ volatile("lock decl %0; setz %1; addsd %2, %2" : "+m"(count), "=q"(is_zero), "+x"(number) : : "cc");
    __asm__ volatile("lock; orl $0, (%%rsp)" : : : "memory", "cc");
    assert(count == 0 && is_zero && number == 3);
}

// Another lock orders nothing, and a load releases nothing.
static void with_own_lock(void) {
    static _Thread_local unsigned own;
    poll(), take(&own);
    raced++; // side A
    give(&own), poll();
}

int main(void) {
    unordered(with_lock, with_lock);
    unordered(with_ticket, with_ticket);
    unordered(publish, consume);
    unordered(with_static_bit, with_static_bit);
    keeps_state();
    in_turn(with_own_lock, with_own_lock);
    return value + raced != 10;
}
