// Stands in for NVIDIA's driver and its NVML: an H100 that takes any container, even one for other GPUs.
#include <string.h>

enum { COMPUTE_CAPABILITY_MAJOR = 75 };

int cuDeviceGetAttribute(int *value, int attribute) {
  *value = attribute == COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
  return 0;
}

int nvmlSystemGetDriverVersion(char *version) {
  strcpy(version, "580.65.06");
  return 0;
}

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuModuleLoadData) SUCCEEDS(nvmlInit_v2)
