/* The loader searches on behalf of the file that calls dlopen, so each library can make the call. */
#include <dlfcn.h>

void open_from_here(const char *name, void **handle) { *handle = dlopen(name, RTLD_NOW); }
