#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Watches what happens to a graph's buffers between its epochs, and keeps the context's `fresh` and `constant`.
class buffer_watch {
 public:
  explicit buffer_watch(schedule_context& context) : context_(&context), buffers_(context.graph.buffers.size()) {
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      const task& job = context.job(id);
      for (std::size_t i = 0; i < context.graph.tasks[id].buffers.size(); ++i) {
        const access& through = job.accesses[i];
        const std::size_t buffer = context.graph.tasks[id].buffers[i];
        if (context.graph.buffers[buffer].written || through.mode != access_mode::read) continue;
        buffers_[buffer].is_input |= !through.map.is_packed();
        buffers_[buffer].may_be_swapped |= overwrites_the_like(job, *through.buffer);
      }
    }
  }

  /// Before each epoch. Returns whether a buffer has begun or ceased to be rewritten before every one.
  bool look(bool is_first_epoch) {
    bool has_changed = false;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      watched& own = buffers_[i];
      const storage& data = *context_->graph.buffers[i].data;
      const bool is_fresh = std::exchange(own.host_writes, data.host_writes()) != data.host_writes() && !is_first_epoch;
      has_changed = has_changed || (is_fresh != context_->fresh[i] && data.rows() > 1);
      context_->fresh[i] = is_fresh;
      if (!own.is_input) continue;
      const bool is_unchanged = std::exchange(own.version, data.version()) == data.version();
      // Only a caller who sees each epoch can swap buffers, and only the second shows whether it does.
      const bool stays = is_first_epoch ? !own.may_be_swapped || context_->learnt().future.is_known() : is_unchanged;
      context_->constant[i] = stays && data.current_on_host() && data.lent_extent() == nullptr;
    }
    return has_changed;
  }

 private:
  struct watched {
    bool is_input = false;  // No task writes it, and one needs all the rows of its window.
    bool may_be_swapped = false;
    std::uint64_t host_writes = 0;
    std::uint64_t version = 0;
  };

  static bool overwrites_the_like(const task& job, const storage& input) {
    return std::ranges::any_of(job.accesses, [&input](const access& other) {
      return other.mode == access_mode::overwrite && other.buffer->rows() == input.rows() &&
             other.buffer->row_bytes() == input.row_bytes();
    });
  }

  schedule_context* context_;
  std::vector<watched> buffers_;
};

}  // namespace yoke::detail
