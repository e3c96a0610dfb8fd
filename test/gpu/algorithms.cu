// The algorithms with Thrust and CUB, on the platforms of conformance.cu.
#include "../conformance/algorithms.hpp"
