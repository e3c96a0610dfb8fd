#pragma once
#include <yoke/impl/hide_macros.hpp>

// A program that defines YOKE_SEPARATE_RUNTIME includes this in exactly one file, or links yoke::runtime.
#include <yoke/impl/device.hpp>
#include <yoke/impl/entry_points.hpp>
#include <yoke/impl/executor.hpp>
#include <yoke/impl/graph.hpp>
#include <yoke/impl/make_task.hpp>
#include <yoke/impl/node.hpp>
#include <yoke/impl/report.hpp>
#include <yoke/impl/run_handle.hpp>

#include <yoke/impl/restore_macros.hpp>
