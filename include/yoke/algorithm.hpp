#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/algorithm/copy.hpp>
#include <yoke/algorithm/copy_if.hpp>
#include <yoke/algorithm/exclusive_scan.hpp>
#include <yoke/algorithm/fill.hpp>
#include <yoke/algorithm/histogram.hpp>
#include <yoke/algorithm/inclusive_scan.hpp>
#include <yoke/algorithm/sort.hpp>
#include <yoke/algorithm/sort_by_key.hpp>
#include <yoke/algorithm/transform.hpp>
#include <yoke/algorithm/transform_reduce.hpp>
#include <yoke/algorithm/transpose.hpp>

#include <yoke/detail/util/restore_macros.hpp>
