#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <initializer_list>
#include <string>

#include "output.hpp"

namespace yoke::bench {

/// The action must throw an Error whose message holds each of the parts.
template <class Error = bad_input>
void check_refusal(const std::function<void()>& action, std::initializer_list<std::string> parts) {
  std::string message = "(nothing was thrown)";
  try {
    action();
  } catch (const Error& refusal) {
    message = refusal.what();
  }
  for (const std::string& part : parts) {
    CAPTURE(message);
    CAPTURE(part);
    CHECK(message.find(part) != std::string::npos);
  }
}

}  // namespace yoke::bench
