#pragma once

// What yoke promises its users, on any devices. Include this in one file of a program, and define
// conformance::platforms().
#include "accesses.hpp"
#include "data.hpp"
#include "random_graphs.hpp"
#include "reductions.hpp"
#include "replay.hpp"
#include "running.hpp"
#include "sparse.hpp"
#include "tasks.hpp"
#include "typed_graphs.hpp"
#include "whole_graphs.hpp"
