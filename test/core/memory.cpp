#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/instruction/transfers.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/region_map.hpp>

#include <doctest/doctest.h>

#include <array>
#include <bitset>
#include <random>

using namespace yoke::detail;
using yoke::range;

TEST_SUITE_BEGIN("memory");

namespace {

class counted_memory final : public device_memory {
 public:
  using device_memory::device_memory;
  void download(host_block& /*host*/, std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) override {}

 private:
  std::byte* do_allocate(std::size_t /*bytes*/) noexcept override { return arena_.data(); }
  void do_release(std::byte* /*block*/, std::size_t /*bytes*/) noexcept override {}

  std::array<std::byte, 100> arena_{};
};

/// A buffer of 100 one-byte rows, and two devices with room for 60 each.
struct recorder {
  std::vector<std::shared_ptr<device_memory>> memories{std::make_shared<counted_memory>(60),
                                                       std::make_shared<counted_memory>(60)};
  command_pool commands;
  transfers copies{commands};
  residency rooms{memories, copies};
  storage buffer;
  std::vector<storage*> buffers{&buffer};

  explicit recorder(bool zero = false) : buffer({100, 1}, 1, host_block::zeroed(100), zero) {
    rooms.begin_epoch(buffers);
  }

  /// Null when it has to wait for memory.
  command* item(std::size_t device, range rows, use_kind kind) {
    operand wanted{&buffer, rows, kind};
    if (rooms.reserve(device, {&wanted, 1}) != reservation::ready) return nullptr;
    REQUIRE(copies.fetch(buffer, *wanted.place, rows).empty());
    command& next = commands.issue({.device = device}, {&wanted, 1});
    if (kind != use_kind::read) buffer.mark_written(*wanted.place, rows);
    return &next;
  }

  std::vector<action> finish_all(bool data_lost = false) {
    std::vector<action> done;
    while (command* each = commands.issued().pop_front()) {
      done.push_back(each->step().what);
      command_pool::unlink(*each);
      rooms.release(*each, data_lost);
      commands.recycle(*each);
    }
    return done;
  }
};

bool follows(const command* later, const command* earlier) {
  return std::ranges::count(later->after, earlier, &predecessor::earlier) > 0;
}

using enum action;

}  // namespace

TEST_CASE("a range set agrees with a bit set") {
  std::mt19937 dice(1);
  range_set set;
  std::bitset<64> bits;
  for (int step = 0; step < 2000; ++step) {
    const std::size_t begin = dice() % 64;
    const range rows{begin, begin + dice() % std::min<std::size_t>(12, 65 - begin)};
    const bool insert = dice() % 2 == 0;
    insert ? set.insert(rows) : set.erase(rows);
    for (std::size_t row = rows.begin; row < rows.end; ++row) bits[row] = insert;

    std::bitset<64> found;
    for (std::size_t row = 0; row < 64; ++row) found[row] = set.covers({row, row + 1});
    REQUIRE(found == bits);
    REQUIRE(set.gaps({0, 64}).count({0, 64}) == 64 - bits.count());
    REQUIRE(std::ranges::adjacent_find(set, [](range a, range b) { return a.end >= b.begin; }) == set.end());
  }
}

TEST_CASE("a region map agrees with an array, and keeps equal neighbours as one entry") {
  std::mt19937 dice(2);
  region_map<int> map;
  std::array<int, 64> values{};  // Zero for none.
  for (int step = 0; step < 2000; ++step) {
    const std::size_t begin = dice() % 64;
    const range rows{begin, begin + dice() % std::min<std::size_t>(20, 65 - begin)};
    const auto value = static_cast<int>(dice() % 4);
    const auto next = [](int old) { return old % 2 + 1; };
    if (value == 0) map.erase(rows);
    if (value == 1 || value == 2) map.assign(rows, value);
    if (value == 3) map.update(rows, [&](range /*part*/, int& old) { old = next(old); });
    for (std::size_t row = rows.begin; row < rows.end; ++row) values[row] = value == 3 ? next(values[row]) : value;

    std::array<int, 64> found{};
    map.for_each_in(range{0, 64}, [&](range part, int held) {
      REQUIRE((part.begin == 0 || found[part.begin - 1] != held));
      std::fill_n(found.begin() + part.begin, part.size(), held);
    });
    REQUIRE(found == values);
  }
}

TEST_CASE("a region map holds blocks of columns, and sparse sets of rows") {
  region_map<region_map<int>> blocks;
  range_set sparse(range{0, 2});
  sparse.insert({6, 8});
  const auto set_columns = [](range /*rows*/, region_map<int>& columns) { columns.assign({10, 20}, 1); };
  const auto entries = [&] {
    int count = 0;
    blocks.for_each_in(range{0, 100}, [&](range /*rows*/, const region_map<int>& /*columns*/) { ++count; });
    return count;
  };
  blocks.update(sparse, set_columns);
  CHECK(entries() == 2);
  blocks.update(range{2, 6}, set_columns);
  CHECK(entries() == 1);
}

TEST_CASE("two readers on one device share a copy, and a writer waits for both") {
  recorder log;
  const command* first = log.item(0, {0, 40}, use_kind::read);
  const command* second = log.item(0, {10, 30}, use_kind::read);
  const command* writer = log.item(0, {20, 25}, use_kind::write);
  CHECK_FALSE(follows(second, first));
  CHECK(follows(writer, first));
  CHECK(follows(writer, second));
  CHECK(log.finish_all() == std::vector{upload, run, run, run});
}

TEST_CASE("additions to the same rows do not wait for each other") {
  recorder log;
  const command* first = log.item(0, {0, 10}, use_kind::add);
  CHECK_FALSE(follows(log.item(0, {0, 10}, use_kind::add), first));
  CHECK(follows(log.item(0, {0, 10}, use_kind::read), first));
}

TEST_CASE("zero rows are filled, not copied") {
  recorder log(true);
  log.item(0, {0, 40}, use_kind::read);
  CHECK(log.finish_all() == std::vector{zero, run});
}

TEST_CASE("rows pass between devices through the host, or directly over a peer link") {
  recorder log;
  log.item(0, {0, 40}, use_kind::write);
  log.finish_all();
  SUBCASE("without a link") {
    log.item(1, {30, 40}, use_kind::read);
    CHECK(log.finish_all() == std::vector{download, upload, run});
  }
  SUBCASE("with one") {
    log.copies.allow_peer_copies(0, 1);
    log.item(1, {30, 40}, use_kind::read);
    CHECK(log.finish_all() == std::vector{peer, run});
  }
}

TEST_CASE("eviction saves written rows first, drops clean ones, and keeps to the budget") {
  recorder log;
  log.item(0, {0, 40}, use_kind::write);
  log.finish_all();
  CHECK(log.item(0, {50, 90}, use_kind::read) == nullptr);
  CHECK(log.finish_all() == std::vector{download});
  CHECK(log.buffer.current_on_host());
  CHECK(log.item(0, {50, 90}, use_kind::read) != nullptr);
  log.finish_all();
  CHECK(log.item(0, {0, 40}, use_kind::read) != nullptr);
  CHECK(log.finish_all() == std::vector{upload, run});
  CHECK(log.memories[0]->peak() == 40);
}

TEST_CASE("a home outlasts streamed rows") {
  recorder log;
  log.buffer.replica_on(log.memories[0], 0).home = {0, 40};
  for (std::size_t begin = 0; begin < 100; begin += 10) {
    log.item(0, {begin, begin + 10}, use_kind::read);
    log.finish_all();
  }
  log.item(0, {0, 40}, use_kind::read);
  CHECK(log.finish_all() == std::vector{run});
}

TEST_CASE("rows that a failed device wrote are lost, never stale") {
  recorder log;
  log.item(0, {0, 40}, use_kind::write);
  log.finish_all(true);
  CHECK_THROWS_WITH_AS(log.buffer.fetch_to_host(), doctest::Contains("rows [0, 40)"), yoke::error);
}

TEST_SUITE_END();
