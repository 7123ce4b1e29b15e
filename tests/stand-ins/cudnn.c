/* A stand-in for one of cuDNN's libraries, which loads and fails as the real ones do.
 *
 * FRONT opens its parts by name at the first call that needs each, and aborts when it cannot.
 * FIRST is the part that answers for the version and opens the engines. Any other part is plain.
 * MAJOR, MINOR, PATCH and CUDA give the release. STAMP names its version constant, if it has one.
 * GPU_CODE lists architectures, with PTX negative. AT_LOAD is a statement to run when it is loaded. */
#define _GNU_SOURCE
#ifdef _WIN32
#include <windows.h>
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#endif
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPELLED(x) #x
#define QUOTED(x) SPELLED(x)
#define NUMBER (MAJOR * (MAJOR < 9 ? 1000 : 10000) + MINOR * 100 + PATCH)

#ifdef _WIN32
#define CODE_SECTION ".nv_fatb"
#define CUBLAS "cublasLt64_" QUOTED(CUDA_MAJOR) ".dll"
#else
#define CODE_SECTION ".nv_fatbin"
#define CUBLAS "libcublasLt.so." QUOTED(CUDA_MAJOR)
#endif

#ifdef AT_LOAD
__attribute__((constructor)) static void at_load(void) { AT_LOAD; }
#endif

#ifdef STAMP
const uint64_t STAMP = MAJOR << 16 | MINOR << 8 | PATCH;
#endif

#ifdef GPU_CODE
struct entry { uint16_t kind, unused; uint32_t header; uint64_t payload; uint32_t gap[3], architecture; uint64_t flags[4]; };
#define ENTRY(number) {number < 0 ? 1 : 2, 0, sizeof(struct entry), 0, {0}, number < 0 ? -(number) : number, {0}},
#define COUNT(number) +1
__attribute__((section(CODE_SECTION), used)) static const struct {
    uint32_t magic; uint16_t version, header; uint64_t size; struct entry entries[0 GPU_CODE(COUNT)];
} code = {0xBA55ED50, 1, 16, (0 GPU_CODE(COUNT)) * sizeof(struct entry), {GPU_CODE(ENTRY)}};
#endif

#if defined FRONT || defined FIRST
static void *open_part(const char *part) {
#ifdef _WIN32
    char name[128];
    snprintf(name, sizeof name, "cudnn_%s64_" QUOTED(MAJOR) ".dll", part);
    return LoadLibraryA(name);
#else
    const char *suffixes[] = {"." QUOTED(MAJOR) "." QUOTED(MINOR) "." QUOTED(PATCH), "." QUOTED(MAJOR) "." QUOTED(MINOR), "." QUOTED(MAJOR), ""};
    void *library = NULL;
    for (int i = MAJOR < 9 ? 2 : 0; !library && i < (MAJOR < 9 ? 3 : 4); i++) {
        char name[128];
        snprintf(name, sizeof name, "libcudnn_%s.so%s", part, suffixes[i]);
        library = dlopen(name, RTLD_NOW);
    }
    return library;
#endif
}
#endif

#ifdef FRONT
#define FIRST_PART (MAJOR < 9 ? "ops_infer" : "graph")
static size_t ask(const char *part, const char *function) {
    void *library = open_part(part);
    if (!library) fprintf(stderr, "Invalid handle. Cannot load symbol %s\n", function), abort();
    return ((size_t(*)(void))dlsym(library, function))();
}
#define CHECK(function, part) int function(void) { return ask(part, "part_release") == ask(FIRST_PART, "part_release") ? 0 : 1002; }

#if MAJOR == 7
size_t cudnnGetVersion(void) { return NUMBER; }
size_t cudnnGetCudartVersion(void) { return CUDA; }
#else
size_t cudnnGetVersion(void) { return ask(FIRST_PART, "part_release"); }
size_t cudnnGetCudartVersion(void) { return ask(FIRST_PART, "part_cuda"); }
#endif

#if MAJOR == 8
CHECK(cudnnOpsInferVersionCheck, "ops_infer") CHECK(cudnnOpsTrainVersionCheck, "ops_train")
CHECK(cudnnCnnInferVersionCheck, "cnn_infer") CHECK(cudnnCnnTrainVersionCheck, "cnn_train")
CHECK(cudnnAdvInferVersionCheck, "adv_infer") CHECK(cudnnAdvTrainVersionCheck, "adv_train")
#elif MAJOR > 8
CHECK(cudnnOpsVersionCheck, "ops") CHECK(cudnnCnnVersionCheck, "cnn") CHECK(cudnnAdvVersionCheck, "adv")
int cudnnBackendCreateDescriptor(int type, void **descriptor) { *descriptor = descriptor; return type ? 2000 : 0; }
int cudnnBackendFinalize(void *descriptor) { (void)descriptor; return ask("graph", "open_engines"); }
#endif
#ifndef OWN_CONVOLUTION
#include "convolution.h"
#endif

#else
const char *const cublas_name = CUBLAS;
size_t part_release(void) { return NUMBER; }
size_t part_cuda(void) { return CUDA; }
#endif

/* On Windows, the other parts link to this function of the first, whose name differs by release. */
#ifdef INTERNAL
void INTERNAL(void) {}
#endif

#ifdef FIRST
size_t open_engines(void) {
    #ifdef JIT_EDITION
    return open_part("engines_runtime_compiled") ? 0 : 1008;
#endif
    if (MINOR >= 20) open_part("engines_tensor_ir");
    return open_part("engines_runtime_compiled") && open_part("engines_precompiled") && open_part("heuristic") ? 0 : 1008;
}
#endif
