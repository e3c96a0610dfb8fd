// One file, so that the trainer is compiled once for all of these.
#include "train/checkpoint_cases.hpp"
#include "train/skipping_cases.hpp"
#include "train/trainer_cases.hpp"
#include "train/trap_cases.hpp"
#ifdef YOKE_WITH_REAL_MODEL
#include "train/real_model_cases.hpp"
#endif
