/* gcc expands memcpy and its kin in place after it has instrumented the code, which leaves them unchecked.
 * -fno-builtin-* covers the plain names. These macros keep a call for the __builtin_* names, which libstdc++ and
 * _FORTIFY_SOURCE use.
 *
 * gcc reads a header of this name before each file. One given with -include would turn precompiled headers off.
 * It holds only macros, since assembly and linker scripts are preprocessed too. */
#ifndef __RACEWATCH_BUILTINS
#define __RACEWATCH_BUILTINS

#if __has_include_next(<stdc-predef.h>)
#include_next <stdc-predef.h>
#endif

#if defined __STDC__ && !defined __ASSEMBLER__

/* The number 1, of which the optimiser knows nothing. A product with it may be any number. */
#ifdef __cplusplus
#define __racewatch_one (__builtin_is_constant_evaluated() ? 1 : *(const volatile unsigned char *)"\1")
#else
#define __racewatch_one *(const volatile unsigned char *)"\1"
#endif
#define __racewatch_hide(value) ((__SIZE_TYPE__)(value) * __racewatch_one)

/* A fortified function stays a call while the room in its destination, the last argument, is not known. The
 * preprocessor also splits at the commas of templates, so the arguments are not named. */
#define __builtin___memcpy_chk(...) __builtin___memcpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___memmove_chk(...) __builtin___memmove_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___mempcpy_chk(...) __builtin___mempcpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___memset_chk(...) __builtin___memset_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___stpcpy_chk(...) __builtin___stpcpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___stpncpy_chk(...) __builtin___stpncpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___strcat_chk(...) __builtin___strcat_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___strcpy_chk(...) __builtin___strcpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___strncat_chk(...) __builtin___strncat_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___strncpy_chk(...) __builtin___strncpy_chk(__VA_ARGS__ * __racewatch_one)
#define __builtin___sprintf_chk(to, flag, room, ...) \
    __builtin___sprintf_chk(to, flag, __racewatch_hide(room), __VA_ARGS__)
#define __builtin___vsprintf_chk(to, flag, room, ...) \
    __builtin___vsprintf_chk(to, flag, __racewatch_hide(room), __VA_ARGS__)
#define __builtin___snprintf_chk(to, size, flag, room, ...) \
    __builtin___snprintf_chk(to, size, flag, __racewatch_hide(room), __VA_ARGS__)
#define __builtin___vsnprintf_chk(to, size, flag, room, ...) \
    __builtin___vsnprintf_chk(to, size, flag, __racewatch_hide(room), __VA_ARGS__)

/* The others become their fortified twins, with all the room there is. */
#define __racewatch_all (__SIZE_TYPE__)-1
#define __builtin_mempcpy(...) __builtin___mempcpy_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_memset(...) __builtin___memset_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_stpcpy(...) __builtin___stpcpy_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_stpncpy(...) __builtin___stpncpy_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_strcat(...) __builtin___strcat_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_strcpy(...) __builtin___strcpy_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_strncat(...) __builtin___strncat_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_strncpy(...) __builtin___strncpy_chk(__VA_ARGS__, __racewatch_all)
#define __builtin_bcopy(from, to, size) ((void)__builtin_memmove(to, from, size))
#define __builtin_bzero(to, size) ((void)__builtin_memset(to, 0, size))
#define __builtin_sprintf(to, ...) __builtin___sprintf_chk(to, 0, -1, __VA_ARGS__)
#define __builtin_vsprintf(to, ...) __builtin___vsprintf_chk(to, 0, -1, __VA_ARGS__)
#define __builtin_snprintf(to, size, ...) __builtin___snprintf_chk(to, size, 0, -1, __VA_ARGS__)
#define __builtin_vsnprintf(to, size, ...) __builtin___vsnprintf_chk(to, size, 0, -1, __VA_ARGS__)

/* But a copy of one word is left to become a load and a store, which are checked and much faster than a call. gcc
 * does that early unless it sees that the source is a constant string. The product above binds to the room after `:`. */
#define __builtin_memcpy(...) __racewatch_copy(__builtin___memcpy_chk, __VA_ARGS__)
#define __builtin_memmove(...) __racewatch_copy(__builtin___memmove_chk, __VA_ARGS__)
#define __racewatch_copy(name, to, from, size, ...) \
    __racewatch_first(__VA_OPT__(__racewatch_copy_split,) __racewatch_copy_whole,) \
    (name, to, from, size __VA_OPT__(,) __VA_ARGS__)
#define __racewatch_first(first, ...) first
#define __racewatch_copy_split(name, ...) name(__VA_ARGS__, __racewatch_all)
#define __racewatch_copy_whole(name, to, from, size) \
    name(to, (const void *)__racewatch_hide((const void *)(from)), size, \
         __racewatch_is_word(size) ? __racewatch_all : __racewatch_all)
#define __racewatch_is_word(size) \
    (__builtin_constant_p(size) && ((size) == 1 || (size) == 2 || (size) == 4 || (size) == 8))

/* A comparison stays a call while its length is not known. One of constants may stand in an initialiser. */
#define __builtin_memcmp(...) \
    __builtin_memcmp(__VA_ARGS__ * (__builtin_constant_p(__builtin_memcmp(__VA_ARGS__)) ? 1 : __racewatch_one))
#define __builtin_bcmp __builtin_memcmp

#endif
#endif
