// expect: race
// links: -fopenmp
// also: archive -fopenmp -l:libgomp.a
// also: static -fopenmp -Wl,-Bstatic -lgomp -Wl,-Bdynamic
// The model is in force also where the user's set-up would keep it out.
#include "../c/support.h"

int cells[64], total;

__attribute__((constructor)) static void forbid_tools(void) { setenv("OMP_TOOL", "disabled", 1); }

int main(void) {
    int is_fixed = fixed();
    for (int i = 0; i < 64; i++) cells[i] = i;
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 64; i++) {
        cells[i]++;
        if (!is_fixed) total++; // side A
    }
    assert(cells[63] == 64);
}
