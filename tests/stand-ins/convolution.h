/* cuDNN's convolution, computed on the CPU over the stand-in driver's memory.
 *
 * With REAL_HEADERS it is compiled against NVIDIA's own headers, so its signatures and the constants
 * that it insists on are theirs. CREATE is a statement for cudnnCreate, DESCRIBE one for the first call after it,
 * and SKEW spoils the result. */
#ifdef REAL_HEADERS
#include <cuda.h>
#include <cudnn.h>
#define SAME(function, ...) _Static_assert(__builtin_types_compatible_p(typeof(function), CUresult(__VA_ARGS__)), #function)
SAME(cuInit, unsigned);
SAME(cuDeviceGet, int *, int);
SAME(cuDevicePrimaryCtxRetain, CUcontext *, int);
SAME(cuCtxSetCurrent, CUcontext);
SAME(cuCtxSynchronize, void);
SAME(cuMemAlloc_v2, unsigned long long *, size_t);
SAME(cuMemcpyHtoD_v2, unsigned long long, const void *, size_t);
SAME(cuMemcpyDtoH_v2, void *, unsigned long long, size_t);
_Static_assert(CUDNN_BACKEND_POINTWISE_DESCRIPTOR == 0, "the descriptor that loads the engines");
_Static_assert(__builtin_types_compatible_p(typeof(cudnnGetLastErrorString), void(char *, size_t)), "the error's text");
_Static_assert(__builtin_types_compatible_p(typeof(cudnnGetCudartVersion), size_t(void)), "the CUDA release");
#else
typedef int cudnnStatus_t, cudnnTensorFormat_t, cudnnDataType_t, cudnnConvolutionMode_t, cudnnConvolutionFwdAlgo_t;
typedef void *cudnnHandle_t, *cudnnTensorDescriptor_t, *cudnnFilterDescriptor_t, *cudnnConvolutionDescriptor_t;
enum { CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT = 0, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM = 0, CUDNN_CROSS_CORRELATION, CUDNN_STATUS_BAD_PARAM = 2000 };
#endif
#include <stdlib.h>
#ifndef CREATE
#define CREATE
#endif
#ifndef DESCRIBE
#define DESCRIBE
#endif
#ifndef SKEW
#define SKEW 0
#endif

struct shape { int n, c, h, w; };
#define FRESH(out) return (*out = calloc(1, sizeof(struct shape))) ? 0 : CUDNN_STATUS_BAD_PARAM
#define SHAPE(descriptor) (*(struct shape *)(descriptor))
#define INSIST(condition) if (!(condition)) return CUDNN_STATUS_BAD_PARAM

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { CREATE; FRESH(handle); }
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *out) { DESCRIBE; FRESH(out); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *out) { FRESH(out); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *out) { FRESH(out); }

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format, cudnnDataType_t type, int n, int c, int h, int w) {
    INSIST(format == CUDNN_TENSOR_NCHW && type == CUDNN_DATA_FLOAT);
    SHAPE(tensor) = (struct shape){n, c, h, w};
    return 0;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k, int c, int h, int w) {
    return cudnnSetTensor4dDescriptor((cudnnTensorDescriptor_t)filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w, cudnnConvolutionMode_t mode, cudnnDataType_t type) {
    INSIST(convolution && !pad_h && !pad_w && u == 1 && v == 1 && dilation_h == 1 && dilation_w == 1);
    INSIST(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT);
    return 0;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, const cudnnTensorDescriptor_t image_shape, const void *image,
                                      const cudnnFilterDescriptor_t filter_shape, const void *filters, const cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_size, const void *beta,
                                      const cudnnTensorDescriptor_t output_shape, void *output) {
    struct shape x = SHAPE(image_shape), f = SHAPE(filter_shape), y = SHAPE(output_shape);
    INSIST(handle && convolution && algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM && !workspace && !workspace_size);
    INSIST(x.n == 1 && x.c == f.c && y.n == 1 && y.c == f.n && y.h == x.h - f.h + 1 && y.w == x.w - f.w + 1);
    const float(*in)[x.h][x.w] = image, (*weights)[f.c][f.h][f.w] = filters;
    float(*out)[y.h][y.w] = output;
    for (int k = 0; k < y.c; k++) for (int row = 0; row < y.h; row++) for (int column = 0; column < y.w; column++) {
        float sum = SKEW;
        for (int c = 0; c < f.c; c++) for (int i = 0; i < f.h; i++) for (int j = 0; j < f.w; j++)
            sum += in[c][row + i][column + j] * weights[k][c][i][j];
        out[k][row][column] = *(const float *)alpha * sum + *(const float *)beta * out[k][row][column];
    }
    return 0;
}
