#include "gpu_host.hpp"

training::gpu_host training::open_gpu_host(peers /*wish*/) { return {}; }
