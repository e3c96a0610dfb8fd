#pragma once
#include <yoke/impl/hide_macros.hpp>

#include <yoke/train/batch_controller.hpp>
#include <yoke/train/optimisers.hpp>
#include <yoke/train/samples.hpp>
#include <yoke/train/trainer.hpp>
#include <yoke/yoke.hpp>

#include <yoke/impl/restore_macros.hpp>
