#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *library = dlopen("libjemalloc.so.2", RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    void *(*its_malloc)(size_t) = dlsym(library, "malloc");
    void *(*mallocx)(size_t, int) = dlsym(library, "mallocx");
    void (*its_free)(void *) = dlsym(library, "free");
    void (*dallocx)(void *, int) = dlsym(library, "dallocx");
    its_free(mallocx(100, 0));
    dallocx(its_malloc(100), 0);
    puts("freed both");
}
