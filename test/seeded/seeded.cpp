// One file, since each that includes the dispatcher is slow to compile. See docs/testing.md.
#include "long_run_cases.hpp"
#include "prefetch_cases.hpp"
#include "seed_cases.hpp"
