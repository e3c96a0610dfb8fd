#include <unistd.h>

#include <filesystem>
#include <limits>

#include "conformance/bodies.hpp"
#include "ranks.hpp"
#include "train/regression.hpp"

TEST_SUITE_BEGIN("training");

namespace {

yoke::train::options fixed_batches() { return {.learning_rate = 0.05, .batch = training::even_at(48), .seed = 5}; }

std::vector<float> after_steps(yoke::executor executor, std::size_t steps) {
  const training::regression model(200);
  yoke::train::trainer trainer(executor, model.weights, model.data(), training::least_squares{}, yoke::train::adam{},
                               fixed_batches());
  training::take_steps(trainer, steps);
  return model.values();
}

}  // namespace

TEST_CASE("the ranks take the steps of one process") {
  training::check_close(after_steps(ranks::unequal(), 12), after_steps(ranks::alone(), 12));
}

TEST_CASE("with adaptive batches, every sample is used once a pass and the model is learnt") {
  const training::regression model(600);
  std::atomic<std::uint64_t> samples = 0;
  const training::least_squares counting{[&](const yoke::host_chunk& chunk, auto&&...) { samples += chunk.size(); }};
  yoke::mpi::executor executor = ranks::unequal();
  yoke::train::trainer trainer(executor, model.weights, model.data(), counting, yoke::train::sgd{.momentum = 0},
                               {.learning_rate = 0.5, .batch = {.base = 32, .most = 64}});
  CHECK(trainer.run(8).local_batches.size() == 2 * ranks::count());
  CHECK(samples > 0);
  CHECK(ranks::sum(samples) == 8 * 600);
  training::check_close(model.values(), std::vector<float>(5, 1), 0.01);
}

TEST_CASE("a checkpoint resumes on other ranks, and one that a rank lacks is an error") {
  const auto file = std::filesystem::temp_directory_path() / ("yoke-mpi-checkpoint-" + std::to_string(::getpid()));
  const auto with_trainer = [](yoke::executor executor, auto use) {
    const training::regression model(200);
    yoke::train::trainer trainer(executor, model.weights, model.data(), training::least_squares{}, yoke::train::adam{},
                                 fixed_batches());
    use(trainer);
    return model.values();
  };
  with_trainer(ranks::unequal(), [&](yoke::train::trainer& trainer) {
    training::take_steps(trainer, 5);
    trainer.save(file);
  });
  const auto resume = [&](yoke::train::trainer& trainer) {
    CHECK(trainer.load(file));
    training::take_steps(trainer, 7);
  };
  const std::vector<float> expected = after_steps(ranks::alone(), 12);
  training::check_close(with_trainer(ranks::unequal(), resume), expected);
  training::check_close(with_trainer(ranks::alone(), resume), expected);

  if (ranks::self() == 1) std::filesystem::remove(file);
  if (ranks::count() > 1) {
    with_trainer(ranks::unequal(), [&](yoke::train::trainer& trainer) {
      CHECK_MENTIONS(ranks::failure_of([&] { trainer.load(file); }), "rank 1: it finds no checkpoint");
      CHECK(trainer.progress().steps == 0);
    });
  }
  std::filesystem::remove(file);
}

TEST_CASE("a gradient that is not finite on one rank stops all, with the last good parameters") {
  const training::regression model(200);
  std::atomic<bool> armed = false;
  const training::least_squares spoiling{[&](const yoke::host_chunk&, yoke::view<float> gradient, const auto&) {
    if (armed) gradient[0] = std::numeric_limits<float>::infinity();
  }};
  yoke::mpi::executor executor = ranks::unequal();
  yoke::train::trainer trainer(executor, model.weights, model.data(), spoiling, yoke::train::adam{}, fixed_batches());
  training::take_steps(trainer, 3);
  const std::vector<float> good = model.values();
  armed = ranks::self() == ranks::last();
  const std::string failure = ranks::failure_of([&] { trainer.run(1); });
  CHECK_MENTIONS(failure, "step 4: the gradient from device " + std::to_string(2 * ranks::last()));
  CHECK(model.values() == good);
}

TEST_CASE("every rank skips a step whose gradient is not finite on one") {
  yoke::mpi::executor executor = ranks::unequal();
  training::check_skipping(executor, training::least_squares{}, std::numeric_limits<float>::quiet_NaN());
}

TEST_SUITE_END();
