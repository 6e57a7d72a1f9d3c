/* Tells racewatch what it cannot see for itself.
 *
 * The RACEWATCH_* macros cost nothing in an ordinary build. The functions are ThreadSanitizer's, so
 * code that includes <sanitizer/tsan_interface.h> needs no change, and these macros work there too.
 */
#ifndef RACEWATCH_H
#define RACEWATCH_H

#include <stddef.h>

#if defined(__RACEWATCH__) || defined(__SANITIZE_THREAD__)
#define RACEWATCH_ENABLED 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define RACEWATCH_ENABLED 1
#endif
#endif
#ifndef RACEWATCH_ENABLED
#define RACEWATCH_ENABLED 0
#endif

/* Flags of the __tsan_mutex_* functions. */
#define RACEWATCH_MUTEX_LINKER_INIT 0x01u      /* never constructed or destroyed */
#define RACEWATCH_MUTEX_WRITE_REENTRANT 0x02u  /* its holder may take it again */
#define RACEWATCH_MUTEX_READ_LOCK 0x08u        /* this operation is a reader's */
#define RACEWATCH_MUTEX_TRY_LOCK 0x10u         /* this attempt does not wait */
#define RACEWATCH_MUTEX_TRY_LOCK_FAILED 0x20u  /* and did not get the lock */
#define RACEWATCH_MUTEX_RECURSIVE_LOCK 0x40u   /* takes it `recursion` times */
#define RACEWATCH_MUTEX_RECURSIVE_UNLOCK 0x80u /* gives it up as often as it was taken */
#define RACEWATCH_MUTEX_NOT_STATIC 0x100u      /* destroys only a lock that was created with it */

/* Flag of __tsan_switch_to_fiber: the switch makes no edge. */
#define RACEWATCH_FIBER_NO_SYNC 0x01u

#ifdef __cplusplus
extern "C" {
#endif

/* A release happens before each later acquire of the same address. */
void __tsan_release(void *address);
void __tsan_acquire(void *address);

/* A lock of your own. What it does between each pre and post call is ignored. */
void __tsan_mutex_create(void *lock, unsigned flags);
void __tsan_mutex_destroy(void *lock, unsigned flags);
void __tsan_mutex_pre_lock(void *lock, unsigned flags);
void __tsan_mutex_post_lock(void *lock, unsigned flags, int recursion);
int __tsan_mutex_pre_unlock(void *lock, unsigned flags);
void __tsan_mutex_post_unlock(void *lock, unsigned flags);
void __tsan_mutex_pre_signal(void *lock, unsigned flags);
void __tsan_mutex_post_signal(void *lock, unsigned flags);
/* Around a callback from inside the lock, which is checked again. */
void __tsan_mutex_pre_divert(void *lock, unsigned flags);
void __tsan_mutex_post_divert(void *lock, unsigned flags);
/* Reports a lock that the calling thread holds. */
void __tsan_check_no_mutexes_held(void);

/* Fibers are checked as threads. Switch just before the machine stack does. */
void *__tsan_get_current_fiber(void);
void *__tsan_create_fiber(unsigned flags);
void __tsan_destroy_fiber(void *fiber);
void __tsan_switch_to_fiber(void *fiber, unsigned flags);
void __tsan_set_fiber_name(void *fiber, const char *name);

/* For a library that is not instrumented: its functions say what they do to its objects. */
void *__tsan_external_register_tag(const char *object_type);
void __tsan_external_register_header(void *tag, const char *header);
void __tsan_external_assign_tag(void *object, void *tag);
void __tsan_external_read(void *object, void *return_address, void *tag);
void __tsan_external_write(void *object, void *return_address, void *tag);

/* Define these in the program to give it options and suppressions of its own. */
const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);

/* Projects declare the Annotate* functions with types of their own, so these get other names. */
#if RACEWATCH_ENABLED
void racewatch_ignore_begin_(const char *, int) __asm__("AnnotateIgnoreWritesBegin");
void racewatch_ignore_end_(const char *, int) __asm__("AnnotateIgnoreWritesEnd");
void racewatch_ignore_sync_begin_(const char *, int) __asm__("AnnotateIgnoreSyncBegin");
void racewatch_ignore_sync_end_(const char *, int) __asm__("AnnotateIgnoreSyncEnd");
void racewatch_name_thread_(const char *, int, const char *) __asm__("AnnotateThreadName");
void racewatch_benign_(const char *, int, const volatile void *, size_t, const char *)
    __asm__("AnnotateBenignRaceSized");
#endif

#ifdef __cplusplus
}
#endif

#if RACEWATCH_ENABLED
#define RACEWATCH_HAPPENS_BEFORE(address) __tsan_release((void *)(address))
#define RACEWATCH_HAPPENS_AFTER(address) __tsan_acquire((void *)(address))
#define RACEWATCH_IGNORE_BEGIN() racewatch_ignore_begin_(__FILE__, __LINE__)
#define RACEWATCH_IGNORE_END() racewatch_ignore_end_(__FILE__, __LINE__)
#define RACEWATCH_IGNORE_SYNC_BEGIN() racewatch_ignore_sync_begin_(__FILE__, __LINE__)
#define RACEWATCH_IGNORE_SYNC_END() racewatch_ignore_sync_end_(__FILE__, __LINE__)
#define RACEWATCH_THREAD_NAME(name) racewatch_name_thread_(__FILE__, __LINE__, (name))
#define RACEWATCH_BENIGN_RACE(address, size, reason) \
    racewatch_benign_(__FILE__, __LINE__, (address), (size), (reason))
#else
#define RACEWATCH_HAPPENS_BEFORE(address) ((void)sizeof(address))
#define RACEWATCH_HAPPENS_AFTER(address) ((void)sizeof(address))
#define RACEWATCH_IGNORE_BEGIN() ((void)0)
#define RACEWATCH_IGNORE_END() ((void)0)
#define RACEWATCH_IGNORE_SYNC_BEGIN() ((void)0)
#define RACEWATCH_IGNORE_SYNC_END() ((void)0)
#define RACEWATCH_THREAD_NAME(name) ((void)sizeof(name))
#define RACEWATCH_BENIGN_RACE(address, size, reason) ((void)sizeof(address), (void)sizeof(size))
#endif

#endif
