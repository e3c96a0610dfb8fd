// Which rank holds what, what travels, and living beside the application's own MPI.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <sstream>

#include "conformance/bodies.hpp"
#include "ranks.hpp"

namespace {

using table = yoke::buffer<std::uint64_t>;

struct smear {
  void operator()(std::size_t row, yoke::view<const std::uint64_t> in, yoke::view<std::uint64_t> out) const {
    const std::size_t above = row == 0 ? row : row - 1;
    const std::size_t below = row + 1 == in.rows() ? row : row + 1;
    for (std::size_t column = 0; column < in.columns(); column += 64)
      out(row, column) = in(above, column) + in(below, column);
  }
};

yoke::graph stencil(const table& a, const table& b) {
  yoke::graph graph;
  graph.for_each("there", a.rows(), yoke::read(a, yoke::halo(1)), yoke::overwrite(b), smear{});
  graph.for_each("back", a.rows(), yoke::read(b, yoke::halo(1)), yoke::overwrite(a), smear{});
  return graph;
}

/// The part of the buffer that takes memory here.
double resident_part(const table& values) {
  const yoke::detail::host_block& block = yoke::detail::handles::state(values)->host();
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t lead = page - reinterpret_cast<std::uintptr_t>(block.data) % page;
  std::vector<unsigned char> pages((block.bytes - lead) / page);
  CHECK(::mincore(block.data + lead, pages.size() * page, pages.data()) == 0);
  return static_cast<double>(std::ranges::count_if(pages, [](unsigned char state) { return (state & 1U) != 0; })) /
         static_cast<double>(pages.size());
}

double peak_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

yoke::mpi::executor on_cpus(std::vector<double> ratios) {
  return yoke::mpi::executor(MPI_COMM_WORLD, {{yoke::host_device(1)}, std::move(ratios)});
}

std::vector<double> rising_ratios() {
  std::vector<double> ratios(ranks::count());
  std::iota(ratios.begin(), ratios.end(), 1.0);
  return ratios;
}

double part_of(const std::vector<double>& ratios) {
  return ratios[ranks::self()] / std::reduce(ratios.begin(), ratios.end());
}

}  // namespace

TEST_SUITE_BEGIN("data");

TEST_CASE("rows elsewhere are never read stale") {
  const table values(1000);
  yoke::graph graph;
  graph.for_each("add", 1000, yoke::update(values), ranks::add_index{});
  yoke::mpi::executor executor = ranks::even();
  executor.run(graph);
  CHECK_MENTIONS(conformance::error_from([&] { static_cast<void>(values.read()); }), "spread over the ranks");
  CHECK_MENTIONS(conformance::error_from([&] { static_cast<void>(values.write()); }), "spread over the ranks");
  CHECK_MENTIONS(conformance::error_from([&] { ranks::alone().run(graph); }), "spread over the ranks");

  const auto on_root = executor.gather(values, ranks::last());
  CHECK(on_root.size() == (ranks::self() == ranks::last() ? 1000 : 0));
  CHECK(std::ranges::equal(on_root, std::views::iota(std::size_t{0}, on_root.size())));
  executor.gather(values);
  values.write()[0] = 5;
  executor.run(graph);
  CHECK(executor.gather(values)[0] == 5);
}

TEST_CASE("borrowed memory is whole when the run returns") {
  std::vector<std::uint64_t> own(1000, 1);
  yoke::graph graph;
  graph.for_each("add", 1000, yoke::update(yoke::borrow(own)), ranks::add_index{});
  ranks::unequal().run(graph, 3);
  CHECK(std::reduce(own.begin(), own.end()) == 1000 + 3 * 999 * 500);
}

TEST_CASE("a buffer that borrows GPU memory is refused on every rank, before that memory is touched") {
  using namespace yoke::detail;
  struct untouchable_gpu final : gpu_memory {
    untouchable_gpu() : gpu_memory(0) {}
    [[nodiscard]] int ordinal() const override { return 0; }
    void download(host_block& /*host*/, std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) override {
      FAIL_CHECK("a download");
    }
    void upload(host_block& /*host*/, std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) override {
      FAIL_CHECK("an upload");
    }
    bool copy_from(const gpu_memory& /*source*/, std::byte* /*to*/, const std::byte* /*from*/,
                   std::size_t /*bytes*/) override {
      return false;
    }
    std::byte* do_allocate(std::size_t /*bytes*/) override { return nullptr; }
    void do_release(std::byte* /*block*/, std::size_t /*bytes*/) noexcept override {}
  };
  std::vector<std::byte> on_gpu(80);
  const auto lent = handles::make<yoke::buffer<std::uint64_t>>(
      storage_over({10, 1}, 8, std::make_shared<untouchable_gpu>(), on_gpu.data()));
  yoke::graph graph;
  graph.for_each("add", 10, yoke::update(lent), ranks::add_index{});
  yoke::mpi::executor executor = ranks::even();
  const std::string running = ranks::failure_of([&] { executor.run(graph); });
  CHECK_MENTIONS(running, "borrows GPU memory does not work across ranks");
  const std::string gathering = ranks::failure_of([&] { executor.gather(lent); });
  CHECK_MENTIONS(gathering, "borrows GPU memory does not work across ranks");
}

TEST_CASE("a settled epoch sends only halos") {
  const table a(600, 4096);
  const table b(600, 4096);
  yoke::mpi::executor executor = ranks::even();
  std::ranges::fill(executor.write_local(a).values, 1);
  const yoke::graph graph = stencil(a, b);
  executor.run(graph, 2);
  const yoke::detail::traffic before = ranks::internals(executor).moved();
  executor.run(graph, 3);
  const std::size_t neighbours = (ranks::self() > 0 ? 1 : 0) + (ranks::self() < ranks::last() ? 1 : 0);
  const std::size_t halo_bytes = 3 * 2 * neighbours * 4096 * sizeof(std::uint64_t);
  CHECK(ranks::internals(executor).moved().bytes_in - before.bytes_in == halo_bytes);
  CHECK(ranks::internals(executor).moved().bytes_out - before.bytes_out == halo_bytes);
  const auto own = executor.read_local(a);
  for (std::size_t i = 0; i < own.values.size(); i += 4096) CHECK(own.values[i] == 1024);
}

TEST_CASE("inner rows run before the halo has arrived") {
  if (ranks::count() == 1) return;
  const table a(400);
  const table b(400);
  yoke::mpi::executor executor = on_cpus(std::vector<double>(ranks::count(), 1.0));
  const std::size_t rank = ranks::self();
  bool waited = false;
  bool told = false;
  // Rank 0 makes its halo only when rank 1 has begun the task that needs it. The bodies run on the caller's thread.
  yoke::graph graph;
  graph.for_chunks("make", 400, yoke::overwrite(a), [&](yoke::host_chunk chunk, yoke::view<std::uint64_t> out) {
    if (rank == 0 && !std::exchange(waited, true))
      MPI_Recv(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) out[i] = i;
  });
  graph.for_each("use", 400, yoke::read(a, yoke::halo(1)), yoke::overwrite(b),
                 [&](std::size_t i, yoke::view<const std::uint64_t> in, yoke::view<std::uint64_t> out) {
                   if (rank == 1 && !std::exchange(told, true)) MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
                   smear{}(i, in, out);
                 });
  executor.run(graph);
  const auto all = executor.gather(b);
  for (std::size_t i = 1; i < 399; ++i) CHECK(all[i] == 2 * i);
}

TEST_CASE("devices are counted across the ranks") {
  const std::size_t devices = 2 * ranks::count();
  const table where(100 * devices);
  const auto mark = [](yoke::host_chunk chunk, yoke::view<std::uint64_t> out) {
    std::ranges::fill(out, chunk.device());
  };
  yoke::graph pinned;
  pinned.for_chunks("mark", where.rows(), yoke::overwrite(where), mark).pin(std::vector<double>(devices, 1.0));
  yoke::mpi::executor executor = ranks::unequal();
  const yoke::report report = executor.run(pinned, 2);
  CHECK(report.devices().size() == devices);
  CHECK(report.devices().back().name.starts_with(ranks::named(ranks::last())));
  executor.gather(where);
  for (std::size_t device = 0; device < devices; ++device) {
    CHECK(where.read()[100 * device + 50] == device);
    CHECK(report.devices()[device].indices == 200);
    CHECK(report.devices()[device].share == doctest::Approx(1.0 / static_cast<double>(devices)));
  }
  yoke::graph limited;
  limited.for_chunks("mark", where.rows(), yoke::overwrite(where), mark).only_on({devices - 1});
  executor.run(limited, 2);
  CHECK(executor.gather(where)[0] == devices - 1);
}

TEST_CASE("observers hear of whole epochs, and the report names a pinned split") {
  struct counter : yoke::observer {
    std::vector<std::size_t> indices;

    void on_epoch(const yoke::run_progress& now) override {
      indices.push_back(now.so_far().devices()[ranks::self()].indices);
      if (now.epochs == 4) throw std::runtime_error("seen enough");
    }
  };
  const table a(120);
  const table b(120);
  const yoke::graph graph = stencil(a, b);
  yoke::mpi::executor executor = on_cpus(std::vector<double>(ranks::count(), 1.0));
  const auto watcher = std::make_shared<counter>();
  if (ranks::self() == ranks::last()) executor.attach(watcher);
  const yoke::report report = executor.run(graph, 2);
  const std::size_t each = 2 * 120 / ranks::count();
  if (ranks::self() == ranks::last()) CHECK(watcher->indices == std::vector{each, 2 * each});
  CHECK(yoke::detail::info_of(report).pinned);
  CHECK(report.retune_count() == 0);
  const std::size_t hash = std::hash<std::string>{}((std::ostringstream() << report).str());
  CHECK(ranks::sum(hash) == ranks::count() * hash);
  CHECK(ranks::failure_of([&] { executor.run(graph, 4); }) == ranks::named(ranks::last()) + "seen enough");
}

TEST_CASE("YOKE_DEVICES may differ from rank to rank") {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment
  const auto make_with = [](const char* devices) {
    ::setenv("YOKE_DEVICES", ranks::self() == ranks::last() ? devices : "cpu:1", 1);
    return yoke::mpi::executor(MPI_COMM_WORLD);
  };
  CHECK(make_with("emulated,emulated").run(yoke::graph()).devices().size() == ranks::count() + 1);
  CHECK_MENTIONS(ranks::failure_of([&] { return make_with("abacus"); }), ranks::named(ranks::last()) + "YOKE_DEVICES");
  ::unsetenv("YOKE_DEVICES");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST_CASE("the application's own messages and communicators are left alone") {
  MPI_Request pending = MPI_REQUEST_NULL;
  int received = 0;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending);
  const table a(100);
  const table b(100);
  ranks::even().run(stencil(a, b), 3);

  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, static_cast<int>(ranks::self() % 2), 0, &half);
  yoke::mpi::executor of_half(half);
  MPI_Comm_free(&half);
  ranks::check_alive(of_half);
  if (ranks::count() > 1) CHECK_MENTIONS(ranks::failure_of([&] { of_half.gather(a); }), "another communicator");

  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, static_cast<int>((ranks::self() + 1) % ranks::count()), 0, MPI_COMM_WORLD);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK(received == sent);
}

TEST_CASE("a run in the background needs MPI's leave") {
  int level = 0;
  MPI_Query_thread(&level);
  const table values(100);
  yoke::graph graph;
  graph.for_each("add", 100, yoke::update(values), ranks::add_index{});
  yoke::mpi::executor executor = ranks::unequal();
  const yoke::run_handle running = executor.run_async(graph, 4);
  if (level == MPI_THREAD_MULTIPLE) {
    CHECK(executor.gather(values)[99] == 4 * 99);
  } else {
    CHECK_MENTIONS(conformance::error_from([&] { running.wait(); }), "MPI_Init_thread");
  }
}

TEST_CASE("runs in the background keep the program's order") {
  int level = 0;
  MPI_Query_thread(&level);
  if (level != MPI_THREAD_MULTIPLE) return;
  yoke::mpi::executor executor = on_cpus({});
  yoke::graph first;
  yoke::graph second;
  const auto ones = first.reduce("sum", 100, 0, std::plus<>{}, [](std::size_t) { return 1; });
  const auto tens = second.reduce("sum", 100, 0, std::plus<>{}, [](std::size_t) { return 10; });
  for (int round = 0; round < 100; ++round) {
    const yoke::run_handle earlier = executor.run_async(first);
    const yoke::run_handle later = executor.run_async(second);
    executor.run(yoke::graph());
    CHECK(ones.get() + tens.get() == 1100);
    CHECK(ones.get() == 100);
  }
  const auto nest = [&] { return executor.run_async(second).wait().stopped(); };
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run_until(first, nest); }), "cannot start a background run");
}

TEST_CASE("ranks on one host divide its GPUs and cores") {
  std::vector<yoke::detail::device_descriptor> gpus;
  for (const char* uuid : {"a", "b", "c", "d", "e"})
    gpus.push_back({yoke::detail::device_kind::cuda, uuid, nullptr, uuid});
  std::ranges::rotate(gpus, gpus.begin() + static_cast<long>(ranks::self()));
  const auto own = yoke::detail::share_of_host(yoke::detail::communicator(MPI_COMM_WORLD), {gpus, {}});
  std::uint64_t marks = 0;
  for (const auto& each : own) marks += each.identity.empty() ? 0 : std::uint64_t{1} << (4 * (each.identity[0] - 'a'));
  CHECK(ranks::sum(marks) == 0x11111);
  CHECK(own.size() - 1 >= 5 / ranks::count());
  CHECK(own.back().kind == yoke::detail::device_kind::host);

  using names = std::set<std::string>;
  CHECK(yoke::detail::deal_out({{"a"}, {"b"}}, 1) == names{"b"});
  CHECK(yoke::detail::deal_out({{"a", "b"}, {"a"}}, 0) == names{"b"});
}

TEST_CASE("a buffer may be larger than the host's memory") {
  struct sysinfo host{};
  ::sysinfo(&host);
  const table huge(2 * (host.totalram + host.totalswap) * host.mem_unit / sizeof(std::uint64_t));
  yoke::mpi::executor executor = on_cpus(rising_ratios());
  const auto own = executor.write_local(huge);
  own.values.back() = 7;
  CHECK(executor.read_local(huge).values.back() == 7);
  CHECK(ranks::sum(own.rows.size()) == huge.rows());
}

TEST_SUITE_END();

// In a process of its own, since a peak never falls.
TEST_CASE("a rank's memory follows its share" * doctest::test_suite("memory")) {
  const table a(4096, 4096);
  const table b(4096, 4096);
  const double all_bytes = 2.0 * 4096 * 4096 * sizeof(std::uint64_t);
  std::vector<double> ratios = rising_ratios();
  yoke::mpi::executor executor = on_cpus(ratios);
  const double before = peak_bytes();
  std::ranges::fill(executor.write_local(a).values, 1);
  executor.run(stencil(a, b), 2);
  MESSAGE("rank ", ranks::self(), ": a share of ", part_of(ratios), " took ", (peak_bytes() - before) / all_bytes);
  CHECK(std::abs((peak_bytes() - before) / all_bytes - part_of(ratios)) < 0.05);

  // When the borders move, the rows that leave give their pages back, even those that are only read.
  std::ranges::reverse(ratios);
  yoke::mpi::executor reversed = on_cpus(ratios);
  yoke::graph reading;
  reading.for_each("there", a.rows(), yoke::read(a, yoke::halo(1)), yoke::overwrite(b), smear{});
  reversed.run(reading);
  CHECK(std::abs(resident_part(a) - part_of(ratios)) < 0.05);
  CHECK(std::abs(resident_part(b) - part_of(ratios)) < 0.05);
  CHECK(reversed.read_local(b).values.front() == 32);
}

TEST_CASE("messages over 2 GiB" * doctest::test_suite("large")) {
  constexpr std::size_t columns = (std::size_t{1} << 28U) + 3;
  const table row(2, columns);
  std::vector<double> first_only(ranks::count());
  first_only.front() = 1;
  yoke::mpi::executor executor = on_cpus(first_only);
  const auto stamp = [&](std::uint64_t value) {
    const auto own = executor.write_local(row).values;
    for (std::size_t i = 0; i < std::min(own.size(), columns); i += columns / 8) own[i] = own[columns - 1] = value;
  };
  const auto stamps = [](std::span<const std::uint64_t> all) {
    std::uint64_t total = all[columns - 1];
    for (std::size_t i = 0; i < columns; i += columns / 8) total += all[i];
    return total;
  };
  std::uint64_t seen = 0;
  yoke::graph graph;
  const yoke::node look =
      graph.host_task("look", yoke::read(row, yoke::rows(0, 1)),
                      [&](yoke::view<const std::uint64_t> first) { seen = stamps({first.data(), columns}); });
  stamp(1);
  executor.run(graph);  // By a collective.
  CHECK(seen == 10);
  stamp(2);
  look.only_on({ranks::last()});
  executor.run(graph);  // From rank to rank.
  CHECK(seen == (ranks::self() == ranks::last() ? 20 : 10));
}
