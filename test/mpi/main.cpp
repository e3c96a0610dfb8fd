#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <mpi.h>

#include <string_view>

// As an application would, it starts MPI itself: for one thread, or for any with --threads first.
int main(int count, char** arguments) {
  const bool threads = count > 1 && std::string_view(arguments[1]) == "--threads";
  int provided = 0;
  MPI_Init_thread(&count, &arguments, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
  const int status = doctest::Context(count, arguments).run();
  MPI_Finalize();
  return status;
}
