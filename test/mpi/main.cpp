#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <mpi.h>

#include <string_view>

// Null without LeakSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer chose the names
extern "C" {
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void __lsan_do_leak_check();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// As an application would, it starts MPI itself: for one thread, or for any with --threads first.
int main(int count, char** arguments) {
  const bool threads = count > 1 && std::string_view(arguments[1]) == "--threads";
  // Open MPI leaks as it starts and as it ends, from modules that it unloads, where no suppression can name them.
  // So leaks are checked for all that lies between.
  const bool checks_leaks = __lsan_do_leak_check != nullptr;
  if (checks_leaks) __lsan_disable();
  int provided = 0;
  MPI_Init_thread(&count, &arguments, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
  if (checks_leaks) __lsan_enable();
  const int status = doctest::Context(count, arguments).run();
  if (checks_leaks) __lsan_do_leak_check();
  MPI_Finalize();
  return status;
}
