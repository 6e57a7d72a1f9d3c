// Compresses a text as a stream, with and without long-distance matching, and checks the result.
// With more than one thread, zstd's own pool does the work.
#include "workload.h"
#include <string.h>
#include <zstd.h>

enum { SIZE = 6 << 20, STEP = 100000, WORDS = 5000 };

static size_t must(size_t result) {
    if (ZSTD_isError(result)) {
        fprintf(stderr, "%s\n", ZSTD_getErrorName(result));
        exit(1);
    }
    return result;
}

// Words of which a few are common and most are rare.
static void write_text(char *text, size_t size) {
    unsigned long state = 2024;
    for (size_t at = 0; at < size;) {
        state = state * 6364136223846793005 + 1442695040888963407;
        unsigned long word = ((state >> 40) % WORDS >> (state >> 32 & 7)) + 1;
        for (word *= word * 31; word && at < size; word /= 26) text[at++] = 'a' + word % 26;
        if (at < size) text[at++] = ' ';
    }
}

int main(int count, char **words) {
    size_t size = (size_t)SIZE * argument(count, words, 1), room = ZSTD_compressBound(size);
    int threads = argument(count, words, 2);
    char *text = malloc(size), *packed = malloc(room), *unpacked = malloc(size);
    if (!text || !packed || !unpacked) return 1;
    write_text(text, size);

    ZSTD_CCtx *context = ZSTD_createCCtx();
    must(ZSTD_CCtx_setParameter(context, ZSTD_c_nbWorkers, threads > 1 ? threads : 0));
    must(ZSTD_CCtx_setParameter(context, ZSTD_c_jobSize, 512 << 10));
    must(ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, 20));
    must(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1));
    for (int distant = 0; distant < 2; distant++) {
        must(ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, distant));
        ZSTD_outBuffer out = {packed, room, 0};
        ZSTD_inBuffer in = {text, 0, 0};
        while (in.pos < size) {
            in.size = in.pos + STEP < size ? in.pos + STEP : size;
            must(ZSTD_compressStream2(context, &out, &in, ZSTD_e_continue));
        }
        while (must(ZSTD_compressStream2(context, &out, &in, ZSTD_e_end))) {}
        if (must(ZSTD_decompress(unpacked, size, packed, out.pos)) != size) return 1;
        if (memcmp(text, unpacked, size) != 0) return 1;
        printf("%zu bytes to %zu\n", size, out.pos);
    }
    ZSTD_freeCCtx(context);
}
