/* Opens each argument and prints how that went, then prints every file in the process.
 * An argument that starts with + is opened by the library that was opened last. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

static int print(struct dl_phdr_info *file, size_t size, void *unused) { return puts(file->dlpi_name) < 0; }

int main(int count, char **arguments) {
    void (*open_from_last)(const char *, void **) = NULL;
    for (int index = 1; index < count; index++) {
        const char *name = arguments[index] + (arguments[index][0] == '+');
        void *handle;
        if (name != arguments[index] && open_from_last) open_from_last(name, &handle);
        else handle = dlopen(name, RTLD_NOW);
        puts(handle ? "opened" : "failed");
        if (handle) open_from_last = dlsym(handle, "open_from_here");
    }
    return dl_iterate_phdr(print, NULL);
}
