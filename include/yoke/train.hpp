#pragma once

#include <yoke/train/batch_controller.hpp>
#include <yoke/train/optimisers.hpp>
#include <yoke/train/samples.hpp>
#include <yoke/train/trainer.hpp>
#include <yoke/yoke.hpp>
