#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/access.hpp>
#include <yoke/accumulator.hpp>
#include <yoke/buffer.hpp>
#include <yoke/chunk.hpp>
#include <yoke/device.hpp>
#include <yoke/error.hpp>
#include <yoke/executor.hpp>
#include <yoke/functional.hpp>
#include <yoke/gather.hpp>
#include <yoke/graph.hpp>
#include <yoke/in_flight.hpp>
#include <yoke/mappers.hpp>
#include <yoke/observer.hpp>
#include <yoke/policy.hpp>
#include <yoke/range.hpp>
#include <yoke/report.hpp>
#include <yoke/run_handle.hpp>
#include <yoke/scalar.hpp>
#include <yoke/sparse.hpp>
#include <yoke/view.hpp>

#if defined(__CUDACC__) || defined(YOKE_WITH_CUDA)
#include <yoke/detail/backend/cuda/registrar.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
