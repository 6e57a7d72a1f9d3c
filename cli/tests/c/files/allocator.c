// A library that takes all of the allocator's names, as mimalloc does. Each of them fails.
#include <stdlib.h>

#define REPLACED(name) \
    void replaced_##name(void) __asm__(#name); \
    void replaced_##name(void) { abort(); }
#define WITH_SECOND_NAME(name) REPLACED(name) REPLACED(__libc_##name)

WITH_SECOND_NAME(malloc)
WITH_SECOND_NAME(calloc)
WITH_SECOND_NAME(realloc)
WITH_SECOND_NAME(free)
WITH_SECOND_NAME(memalign)
WITH_SECOND_NAME(valloc)
WITH_SECOND_NAME(pvalloc)
REPLACED(aligned_alloc)
REPLACED(posix_memalign)
REPLACED(reallocarray)
REPLACED(malloc_usable_size)
REPLACED(strdup)
REPLACED(strndup)
REPLACED(realpath)
