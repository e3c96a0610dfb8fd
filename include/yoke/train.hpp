#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/train/batch_controller.hpp>
#include <yoke/train/optimisers.hpp>
#include <yoke/train/samples.hpp>
#include <yoke/train/trainer.hpp>
#include <yoke/yoke.hpp>

#include <yoke/detail/util/restore_macros.hpp>
