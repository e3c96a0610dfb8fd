#include <doctest/doctest.h>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <string>
#include <vector>

#include "dag/heft.hpp"
#include "dag/paced_graph.hpp"
#include "dag/task_graph.hpp"
#include "dag/true_costs.hpp"
#include "refusal.hpp"
#include "scratch_folder.hpp"

namespace yoke::bench {
namespace {

using slot = heft_schedule::slot;
using positions = std::vector<std::size_t>;

task_graph read_tasks(const std::string& tasks) {
  const scratch_folder folder;
  const auto file = folder.path() / "flow.json";
  std::ofstream(file) << R"({"tasks": [)" << tasks << "]}";
  return read_task_graph(file);
}

std::string entry(const std::string& name, const std::string& after = "") {
  return R"({"name": ")" + name + R"(", "seconds": 1, "output_bytes": 8, "after": [)" + after + "]}";
}

void check_refused(const std::string& tasks, const std::string& message) {
  check_refusal<error>([&] { read_tasks(tasks); }, {"flow.json: " + message});
}

TEST_CASE("a task graph is put in an order that respects its dependencies") {
  const task_graph graph = read_tasks(entry("c", R"("b", "a")") + "," + entry("a") + "," + entry("b", R"("a")") + "," +
                                      R"({"name": "d", "seconds": 0.25, "output_bytes": 5000000000})");
  CHECK(graph.name == "flow");
  REQUIRE(graph.tasks.size() == 4);
  CHECK(graph.tasks[0].name + graph.tasks[1].name + graph.tasks[2].name + graph.tasks[3].name == "abcd");
  CHECK(graph.tasks[1].after == positions{0});
  CHECK(graph.tasks[2].after == positions{1, 0});
  CHECK(graph.tasks[3].seconds == 0.25);
  CHECK(graph.tasks[3].output_bytes == 5'000'000'000);
}

TEST_CASE("a byte order mark, CRLF and comments do not change a task graph") {
  const scratch_folder folder;
  const auto file = folder.path() / "flow.json";
  std::ofstream(file) << "\xEF\xBB\xBF// Mine\r\n{\"tasks\": [\r\n"
                      << entry("a") << ",\r\n\r\n"
                      << entry("b", R"("a")") << "]}\r\n";
  const task_graph graph = read_task_graph(file);
  REQUIRE(graph.tasks.size() == 2);
  CHECK(graph.tasks[0].name + graph.tasks[1].name == "ab");
  CHECK(graph.tasks[1].after == positions{0});
  CHECK(graph.tasks[1].seconds == 1);
  CHECK(graph.tasks[1].output_bytes == 8);
}

TEST_CASE("malformed JSON is refused with the file, the place, the parser's reason and the form expected") {
  const scratch_folder folder;
  const auto file = folder.path() / "flow.json";
  const auto check_slip = [&](const std::string& text, int byte, const std::string& reason) {
    std::ofstream(file) << text;
    check_refusal<error>([&] { read_task_graph(file); },
                         {"flow.json: is not valid JSON at byte " + std::to_string(byte) + ": ", reason,
                          "; expected JSON as plain UTF-8 text"});
  };
  check_slip(R"({"tasks": [1,]})", 14, "line 1, column 14");
  check_slip("{\r\n\"tasks\": 1,\r\n}", 17, "line 3, column 1");
  check_slip("{'tasks': 1}", 2, "line 1, column 2");
  check_slip("{“tasks”: 1}", 2, "{\xEF\xBF\xBD");  // Part of a character is not printed as it is.
  check_slip("{\"name\": \"caf\xE9\"}", 15, "UTF-8 byte");
  check_slip(R"({"tasks": 1e999})", 15, "1e999");
  check_slip(std::string("\xFF\xFE{\0}\0", 6), 4, "a zero byte, as in UTF-16 or an archive");
  check_slip(std::string("{}\0{}", 5), 3, "a zero byte");
  check_slip('"' + std::string(100'000, 'a'), 100'002, "aaa...;");
}

TEST_CASE("an unknown field is refused with the known ones") {
  check_refused(R"({"Name": "a"})", "tasks[0].Name is not a known field; those are name, ");
  check_refused(R"({"\u001b[2J\u0000": []})", "tasks[0].?[2J? is not a known field");
}

TEST_CASE("a bad task graph is refused with its file and field") {
  check_refused("", "tasks must be a list of 1 to");
  check_refused(entry(""), "tasks[0].name is empty");
  check_refused(entry("a") + "," + entry("a"), R"(tasks[1].name repeats the name "a")");
  check_refused(entry("a", R"("b")"), R"(tasks[0].after[0] names "b", which is not among the tasks)");
  check_refused(entry("a") + "," + entry("b", R"("a", "a")"), R"(tasks[1].after[1] repeats the name "a")");
  check_refused(entry("a", R"("a")"), "tasks[0].after closes a cycle");
  check_refused(entry("outside", R"("x")") + "," + entry("x", R"("y")") + "," + entry("y", R"("x")"),
                R"(tasks[1].after closes a cycle: "x" waits for itself, through "y")");
  check_refused(R"({"name": "a", "seconds": -1, "output_bytes": 0})", "tasks[0].seconds must be a number from 0");
  check_refused(R"({"name": "a", "seconds": 1e300, "output_bytes": 0})", "tasks[0].seconds must be a number from 0");
  check_refused(R"({"name": "a", "seconds": 1, "output_bytes": 1e19})", "tasks[0].output_bytes must be a whole");
  check_refused(R"({"name": "a", "seconds": 1})", "tasks[0].output_bytes is missing");
  check_refused(R"({"name": "a", "seconds": 1, "output_bytes": 0, "afetr": []})", "tasks[0].afetr is not a known");
}

TEST_CASE("HEFT gives the ranks and the schedule of its paper's example") {
  const std::vector<costed_task> tasks{{{14, 16, 9}, {}},
                                       {{13, 19, 18}, {{0, 18}}},
                                       {{11, 13, 19}, {{0, 12}}},
                                       {{13, 8, 17}, {{0, 9}}},
                                       {{12, 13, 10}, {{0, 11}}},
                                       {{13, 16, 9}, {{0, 14}}},
                                       {{7, 15, 11}, {{2, 23}}},
                                       {{5, 11, 14}, {{1, 19}, {3, 27}, {5, 15}}},
                                       {{18, 12, 20}, {{1, 16}, {3, 23}, {4, 13}}},
                                       {{21, 7, 16}, {{6, 17}, {7, 11}, {8, 13}}}};
  const std::vector<double> ranks{108, 77, 80, 80, 69, 63.333, 42.667, 35.667, 44.333, 14.667};
  CHECK(std::ranges::equal(upward_ranks(tasks), ranks,
                           [](double ours, double theirs) { return ours == doctest::Approx(theirs).epsilon(1e-4); }));
  const heft_schedule schedule = schedule_by_heft(tasks);
  const std::vector<slot> slots{{2, 0, 9},   {0, 27, 40}, {2, 9, 28},  {1, 18, 26}, {2, 28, 38},
                                {1, 26, 42}, {2, 38, 49}, {0, 57, 62}, {1, 56, 68}, {1, 73, 80}};
  CHECK(schedule.slots == slots);
  CHECK(schedule.makespan == 80);
}

TEST_CASE("HEFT puts a task into a gap only if it fits") {
  // Device 1 waits until 4 + 1 for the first task's output.
  const auto last_slot = [](double seconds) {
    return schedule_by_heft({{{4, 100}, {}}, {{100, 10}, {{0, 1}}}, {{50, seconds}, {}}}).slots.back();
  };
  CHECK(last_slot(5) == slot{1, 0, 5});
  CHECK(last_slot(6) == slot{1, 15, 21});
}

TEST_CASE("HEFT leaves a faster device idle when the copy costs more") {
  const auto makespan = [](double copy) { return schedule_by_heft({{{1, 9}, {}}, {{5, 2}, {{0, copy}}}}).makespan; };
  CHECK(makespan(2) == 1 + 2 + 2);
  CHECK(makespan(4) == 1 + 5);
}

TEST_CASE("HEFT keeps the order of tasks that cost nothing") {
  std::vector<costed_task> chain{{{3, 3}, {}}};
  while (chain.size() < 40) chain.push_back({{0, 0}, {{chain.size() - 1, 0}}});
  CHECK(schedule_by_heft(chain).slots.back().start == 3);
}

TEST_CASE("HEFT is told the costs that the simulator charges") {
  const task_graph graph{"pair", {{"a", 8, 6'000'000, {}}, {"b", 2, 0, {0}}}};
  const std::vector<costed_task> plain = simulated_costs(graph, {});
  CHECK(plain[0].seconds == std::vector{1 + 3e-6, 2 + 3e-6, 4 + 3e-6, 8 + 3e-6});
  CHECK(plain[1].inputs.at(0).copy_seconds * 1e6 == doctest::Approx(2 * (3 + 500)));
  CHECK(thread_costs(graph, {})[1].inputs.at(0).copy_seconds == 0);

  const dag_machine varied{.affinity = 3, .seed = 7};
  const std::vector<costed_task> costs = simulated_costs(graph, varied);
  const detail::scenario truth = as_scenario(graph, varied, 1);
  CHECK(costs[0].seconds != simulated_costs(graph, {.affinity = 3, .seed = 8})[0].seconds);
  for (std::size_t id = 0; id < costs.size(); ++id) {
    for (std::size_t device = 0; device < truth.devices.size(); ++device) {
      const double affinity = truth.tasks[id].affinity[device];
      const double work = truth.tasks[id].cost({0, 1}, truth.size) / affinity;
      CHECK(affinity == std::clamp(affinity, 1 / 3.0, 3.0));
      CHECK(costs[id].seconds[device] ==
            doctest::Approx(truth.devices[device].fixed + truth.devices[device].speed.time_for(work)).epsilon(1e-12));
    }
  }
}

TEST_CASE("a paced graph notices a task that is early, missed or repeated") {
  paced_graph bodies({{{0}, {}}, {{0}, {{0, 0}}}});
  bodies.run_task(0, 0);
  bodies.run_task(1, 0);
  bodies.finish_epoch();
  check_refusal<wrong_result>([&] { bodies.run_task(1, 0); }, {"task 1 started before task 0 ended"});
  bodies.run_task(0, 0);
  check_refusal<wrong_result>([&] { bodies.finish_epoch(); }, {"task 1 ran 0 times"});
  bodies.run_task(0, 0);
  bodies.run_task(0, 0);
  check_refusal<wrong_result>([&] { bodies.finish_epoch(); }, {"task 0 ran 2 times"});
}

}  // namespace
}  // namespace yoke::bench
