#pragma once

// Kernels for tests that any compiler can build. Each takes one of these as its parameter.
namespace cuda_double {

struct do_nothing {};

struct store {
  int* target;
  int value;
};

/// Adds a letter to a text whose first element is its length.
struct append_letter {
  int* text;
  char letter;
};

const void* kernel_for(do_nothing step);
const void* kernel_for(store step);
const void* kernel_for(append_letter step);

}  // namespace cuda_double
