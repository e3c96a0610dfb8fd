#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "../ptx/device.hpp"
#include "../ptx/program.hpp"

// The device code that the program registers as it starts. It outlives every machine. The runtime's lock guards it.
namespace cuda_double {

/// One translation unit's.
class code_module {
 public:
  explicit code_module(const void* fatbin) : fatbin_(fatbin) {}

  /// Parses the PTX, the first time. Throws a ptx::failure.
  ptx::program& code();

 private:
  const void* fatbin_;
  std::optional<ptx::program> code_;
};

struct device_symbol {
  code_module* owner = nullptr;
  std::string_view name;
};

struct registered_code {
  std::vector<code_module*> modules;
  std::map<const void*, device_symbol> kernels;    ///< By their stubs on the host.
  std::map<const void*, device_symbol> variables;  ///< By their shadows on the host.
  /// Every GPU shares the host's copy of a __managed__ variable.
  std::map<const ptx::variable*, ptx::region> managed_variables;

  /// Creates the variable, the first time.
  const ptx::region& managed(ptx::program& owner, const ptx::variable& declared);
  [[nodiscard]] std::optional<ptx::region> managed_variable_at(ptx::address at) const;
};

registered_code& registered();

}  // namespace cuda_double
