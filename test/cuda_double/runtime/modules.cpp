#include "modules.hpp"

#include <new>

#include "../ptx/failure.hpp"
#include "../ptx/syntax/fatbin.hpp"
#include "address_space.hpp"

namespace cuda_double {

ptx::program& code_module::code() {
  if (!code_) code_.emplace(ptx::embedded_ptx(fatbin_));
  return *code_;
}

const ptx::region& registered_code::managed(ptx::program& owner, const ptx::variable& declared) {
  if (!declared.managed) ptx::unsupported("a managed variable that starts as the address of another kind");
  const auto [found, is_new] = managed_variables.try_emplace(&declared);
  if (is_new) {
    auto* const data = static_cast<std::byte*>(::operator new(declared.bytes, std::align_val_t{declared.alignment}));
    found->second = {address_of(data), declared.bytes, data};
    owner.initialize(declared, {data, declared.bytes}, [&](const auto& other) { return managed(owner, other).begin; });
  }
  return found->second;
}

std::optional<ptx::region> registered_code::managed_variable_at(ptx::address at) const {
  for (const auto& [declared, place] : managed_variables) {
    if (at - place.begin < place.bytes) return place;
  }
  return std::nullopt;
}

/// Never destroyed, since global objects call CUDA as they go.
registered_code& registered() {
  static auto* const all = new registered_code;
  return *all;
}

}  // namespace cuda_double
