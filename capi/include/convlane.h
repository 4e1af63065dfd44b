/* Generated from the crate's source by `CONVLANE_WRITE_HEADER=1 cargo test -p convlane-capi`. */

#ifndef CONVLANE_H
#define CONVLANE_H

#include <stddef.h>

// Tensors are `[batch][channels][rows][columns]`.
#define CONVLANE_NCHW 0

// Tensors are `[batch][rows][columns][channels]`.
#define CONVLANE_NHWC 1

// No activation.
#define CONVLANE_IDENTITY 0

// `max(x, 0)`.
#define CONVLANE_RELU 1

// `min(max(x, 0), 6)`.
#define CONVLANE_RELU6 2

// `CblasRowMajor`.
#define CONVLANE_ROW_MAJOR 101

// `CblasColMajor`.
#define CONVLANE_COL_MAJOR 102

// `CblasNoTrans`.
#define CONVLANE_NO_TRANS 111

// `CblasTrans`.
#define CONVLANE_TRANS 112

// `CblasConjTrans`, which is the same for real numbers.
#define CONVLANE_CONJ_TRANS 113

// The call did its work.
#define CONVLANE_OK 0

// A pointer is null, or not aligned for its type.
#define CONVLANE_BAD_POINTER 1

// A size, stride or option is not valid.
#define CONVLANE_BAD_ARGUMENT 2

// The block of memory is too small, or none could be allocated.
#define CONVLANE_NO_MEMORY 3

// The block of memory holds no plan of this kind.
#define CONVLANE_NO_PLAN 4

// The input and the output overlap.
#define CONVLANE_OVERLAP 5

// A window sliding along one axis. The output has
// `(input + padding[0] + padding[1] - dilation * (kernel - 1) - 1) / stride + 1` positions.
typedef struct {
  // The length of the input.
  size_t input;
  // Taps in the window.
  size_t kernel;
  // The distance between neighbouring windows, from 1.
  size_t stride;
  // The distance between neighbouring taps, from 1.
  size_t dilation;
  // Zeros before and after the input.
  size_t padding[2];
} ConvlaneAxis;

// A batched, grouped 2-D correlation.
typedef struct {
  // Images.
  size_t batch;
  // Channels of the input, over all groups.
  size_t in_channels;
  // Channels of the output, over all groups.
  size_t out_channels;
  // Independent groups of channels, from 1.
  size_t groups;
  // The vertical axis.
  ConvlaneAxis rows;
  // The horizontal axis.
  ConvlaneAxis cols;
  // `CONVLANE_NCHW` or `CONVLANE_NHWC`.
  int layout;
  // `CONVLANE_IDENTITY`, `CONVLANE_RELU` or `CONVLANE_RELU6`.
  int activation;
} ConvlaneConv;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The name of the backend that this CPU gets.
const char *convlane_backend(void);

// Writes the size of the block of memory that a convolution needs.
//
// # Safety
// `conv` must be readable, and `bytes` writable.
int convlane_conv_bytes(const ConvlaneConv *conv, size_t *bytes);

// Plans a convolution in `bytes` bytes of `memory`, which needs no alignment but must not move.
// It copies `weights`, `[out_channels][in_channels / groups][rows][columns]`, and `bias`, which
// has a value for each output channel or is null.
//
// # Safety
// Each array must be as large as that says, and lie outside `memory`.
int convlane_conv_init(const ConvlaneConv *conv,
                       const float *weights,
                       const float *bias,
                       void *memory,
                       size_t bytes);

// Computes the output. One thread at a time may use a block.
//
// # Safety
// `memory` must be from `convlane_conv_init`, and both tensors as large as it was told.
int convlane_conv_run(void *memory, const float *input, float *output);

// Writes the size of the block of memory for a filter that is tuned to calls of `block` samples.
//
// # Safety
// `bytes` must be writable.
int convlane_fir_bytes(size_t tap_count, size_t block, size_t *bytes);

// Makes a filter at rest in `bytes` bytes of `memory`, which needs no alignment but must not move.
//
// # Safety
// `taps` must hold `tap_count` values, and lie outside `memory`.
int convlane_fir_init(const float *taps,
                      size_t tap_count,
                      size_t block,
                      void *memory,
                      size_t bytes);

// Filters the next `len` samples, which may be any number, into as many outputs.
//
// # Safety
// `memory` must be from `convlane_fir_init`, and both arrays hold `len` values.
int convlane_fir_run(void *memory, const float *input, float *output, size_t len);

// `C = alpha * op(A) * op(B) + beta * C`, as `cblas_sgemm`. With a `beta` of 0, C is not read.
//
// # Safety
// Each matrix must be as large as its sides and leading dimension say, and C overlap neither.
int convlane_sgemm(int order,
                   int trans_a,
                   int trans_b,
                   int m,
                   int n,
                   int k,
                   float alpha,
                   const float *a,
                   int lda,
                   const float *b,
                   int ldb,
                   float beta,
                   float *c,
                   int ldc);

// What a status means, in words.
const char *convlane_status_text(int status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CONVLANE_H */
