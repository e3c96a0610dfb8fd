#pragma once
#include <yoke/detail/util/hide_macros.hpp>

// A program that defines YOKE_SEPARATE_RUNTIME includes this in exactly one file, or links yoke::runtime.
#include <yoke/detail/impl/device.hpp>
#include <yoke/detail/impl/entry_points.hpp>
#include <yoke/detail/impl/executor.hpp>
#include <yoke/detail/impl/graph.hpp>
#include <yoke/detail/impl/node.hpp>
#include <yoke/detail/impl/report.hpp>
#include <yoke/detail/impl/run_handle.hpp>
#include <yoke/detail/impl/simulator.hpp>
#include <yoke/detail/launch/make_task_impl.hpp>

#include <yoke/detail/util/restore_macros.hpp>
