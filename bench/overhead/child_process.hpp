#pragma once

#include <functional>
#include <string>

namespace yoke::bench {

/// Calls `work` in a new process, which has a heap and a peak of memory of its own, and returns its text. A
/// wrong_result there is one here; any other failure is a std::runtime_error. Messages start with `what`.
/// The caller must have started no thread, since only the calling one lives on in the child.
std::string in_child_process(const std::string& what, const std::function<std::string()>& work);

}  // namespace yoke::bench
