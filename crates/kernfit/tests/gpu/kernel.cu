// Compiled once per NAME. The kernel says which of its images the driver chose.
#include <cstdio>

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

#ifdef ONLY_A_VARIABLE
__device__ int NAMED(variable_, NAME) = 3;
#else

// Makes each image larger than a page, compressed or not, so that slimming cuts the file.
struct Noise {
  unsigned words[4000] = {7};
  constexpr Noise() {
    for (int at = 1; at < 4000; at++) words[at] = words[at - 1] * 1664525 + 1013904223;
  }
};
__device__ Noise NAMED(table_, NAME) = Noise();

__global__ void NAMED(identify_, NAME)(int *answer) {
  answer[0] = NAMED(table_, NAME).words[threadIdx.x];
#ifdef __CUDA_ARCH__
  answer[1] = __CUDA_ARCH__ / 10;
#endif
#if defined(__CUDA_ARCH_SPECIFIC__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  answer[2] = 'a';
#elif defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
  answer[2] = 'f';
#endif
}

extern "C" void NAME() {
  int answer[3] = {}, *on_device = nullptr;
  cudaError_t error = cudaMalloc(&on_device, sizeof answer);
  if (!error) error = cudaMemset(on_device, 0, sizeof answer);
  if (!error) {
    NAMED(identify_, NAME)<<<1, 1>>>(on_device);
    error = cudaGetLastError();
  }
  if (!error) error = cudaMemcpy(answer, on_device, sizeof answer, cudaMemcpyDeviceToHost);
  const char suffix[2] = {static_cast<char>(answer[2]), 0};
  if (error) std::printf("%s\n", cudaGetErrorName(error));
  else if (answer[0] != 7) std::printf("wrong result\n");
  else std::printf("ran %d%s\n", answer[1], suffix);
}
#endif
