#include "warp.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "block.hpp"
#include "grid.hpp"

namespace cuda_double::ptx {
namespace {

/// One turn in this many goes to some lanes of any path. Hardware does not promise that lanes keep in step, and does
/// promise that a lane which spins lets the others of its warp go on.
constexpr std::size_t random_turn_odds = 16;
constexpr std::size_t most_stack_bytes = std::size_t{512} << 10;

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (c > ' ') {
      line += c;
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return line;
}

}  // namespace

warp::warp(grid& launch, block& parent, unsigned index, lane_mask lanes)
    : grid_(launch), block_(parent), index_(index), live_(lanes) {
  enter(lanes, std::make_shared<frame>(*launch.described().kernel));
}

std::size_t warp::run(std::size_t budget) {
  bool at_random = grid_.random_below(random_turn_odds) == 0;
  std::size_t done = 0;
  while (done < budget && can_run()) {
    take_path(std::exchange(at_random, false) || std::exchange(gives_way_, false));
    try {
      done += run_path(budget - done);
    } catch (const failure& fault) {
      throw located(fault, current_);
    }
    if (current_.lanes != 0) ready_.push_back(std::move(current_));
    current_ = {};
  }
  return done;
}

// The path that is furthest behind runs, up to where the next one stands, and so paths that have diverged join again.
void warp::take_path(bool at_random) {
  const auto behind = [](const path& a, const path& b) {
    return std::pair(b.in->local_offset, a.next) < std::pair(a.in->local_offset, b.next);
  };
  const auto chosen = at_random ? ready_.begin() + static_cast<std::ptrdiff_t>(grid_.random_below(ready_.size()))
                                : std::ranges::min_element(ready_, behind);
  current_ = std::move(*chosen);
  ready_.erase(chosen);
  bound_ = current_.in.get();

  if (at_random) {
    const lane_mask left_behind = current_.lanes & grid_.random_bits();
    const bool may_split = !current_.in->code.asks_for_active_lanes;
    if (may_split && left_behind != 0 && left_behind != current_.lanes) ready_.push_back(split_off(left_behind));
    yield_at_ = std::numeric_limits<std::size_t>::max();
    return;
  }
  yield_at_ = std::numeric_limits<std::size_t>::max();
  for (path& other : ready_) {
    if (other.in != current_.in) continue;
    if (other.next == current_.next) {
      current_.lanes |= std::exchange(other.lanes, 0);
    } else {
      yield_at_ = std::min(yield_at_, other.next);
    }
  }
  std::erase_if(ready_, [](const path& other) { return other.lanes == 0; });
}

std::size_t warp::run_path(std::size_t budget) {
  const std::vector<instruction>& code = current_.in->code.instructions;
  const unsigned threads = lane_count(current_.lanes);  // The path yields as soon as it loses any.
  std::size_t done = 0;
  for (; done < budget && current_.next < yield_at_; ++done) {
    const instruction& now = code[current_.next++];
    const lane_mask lanes = now.guard ? holds(*now.guard, current_.lanes) : current_.lanes;
    if (lanes != 0) now.execute(*this, lanes);
    ++instructions_run_;
  }
  grid_.count(done * threads);
  return done;
}

warp::path warp::split_off(lane_mask lanes) {
  current_.lanes &= ~lanes;
  yield_at_ = 0;
  return {lanes, current_.next, current_.in};
}

void warp::give_way() {
  if (ready_.empty()) return;
  gives_way_ = true;
  yield_at_ = 0;
}

void warp::jump(lane_mask lanes, std::size_t target) {
  if (lanes == current_.lanes) {
    current_.next = target;
  } else {
    ready_.push_back(split_off(lanes));
    ready_.back().next = target;
  }
}

void warp::enter(lane_mask lanes, std::shared_ptr<frame> entered) {
  const std::size_t stack_bytes = entered->local_offset + entered->code.local_bytes;
  if (stack_bytes > most_stack_bytes) throw failure(cause::illegal_address, "a thread's stack overflows");
  for_each_lane(lanes, [&](unsigned lane) {
    if (stacks_[lane].size() < stack_bytes) stacks_[lane].resize(stack_bytes, uninitialized);
  });
  const frame* const outer = std::exchange(bound_, entered.get());
  for (const preset& each : entered->code.presets) each.fill(*this, write(each.target));
  bound_ = outer;
  ready_.push_back({lanes, 0, std::move(entered)});
}

void warp::call(lane_mask lanes, const routine& callee, std::span<const slot> arguments, slot result) {
  const auto same_size = [](const slot& a, const slot& b) { return a.bytes == b.bytes; };
  if (!std::ranges::equal(arguments, callee.parameters, same_size)) {
    throw failure(cause::trap, "the arguments do not fit " + callee.name);
  }
  path back = split_off(lanes);
  const auto entered = std::make_shared<frame>(callee, std::move(back.in), back.next, result);
  enter(lanes, entered);
  for_each_lane(lanes, [&](unsigned lane) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      std::ranges::copy(stack(lane).subspan(frame_offset() + arguments[i].offset, arguments[i].bytes),
                        stack(lane).subspan(entered->local_offset + callee.parameters[i].offset).begin());
    }
  });
}

void warp::return_from_call(lane_mask lanes) {
  const frame& left = *current_.in;
  if (!left.caller) {
    exit(lanes);
    return;
  }
  const std::size_t bytes = std::min(left.result.bytes, left.code.result.bytes);
  for_each_lane(lanes, [&](unsigned lane) {
    std::ranges::copy(stack(lane).subspan(left.local_offset + left.code.result.offset, bytes),
                      stack(lane).subspan(left.caller->local_offset + left.result.offset).begin());
  });
  ready_.push_back({split_off(lanes).lanes, left.return_to, left.caller});
}

void warp::exit(lane_mask lanes) {
  live_ &= ~split_off(lanes).lanes;
  complete_meetings();
  block_.note_exit(*this);
}

void warp::wait_at_barrier(lane_mask lanes, unsigned barrier, const action& after) {
  waiting_.push_back({split_off(lanes), &after, barrier});
}

void warp::pass_barrier(unsigned barrier) { resume(all_lanes, barrier); }

void warp::meet(lane_mask lanes, const row& members, const row& values, const action& after) {
  for_each_lane(lanes, [&](unsigned lane) {
    members_[lane] = static_cast<lane_mask>(members[lane]);
    offered_[lane] = values[lane];
    if (has_lane(members_[lane], lane)) return;
    throw failure(cause::bad_synchronization, "thread " + std::to_string(thread_of(lane)) + " is not in its own mask");
  });
  meeting_ |= lanes;
  waiting_.push_back({split_off(lanes), &after, std::nullopt});
  complete_meetings();
}

void warp::complete_meetings() {
  for (lane_mask unseen = meeting_; unseen != 0;) {
    const lane_mask members = members_[first_lane(unseen)] & live_;
    group_ = lanes_where(unseen, [&](unsigned lane) { return (members_[lane] & live_) == members; });
    unseen &= ~group_;
    if (group_ != members) continue;
    meeting_ &= ~group_;
    block_.order().order_warp(index_);
    resume(group_, std::nullopt);
  }
}

void warp::resume(lane_mask lanes, std::optional<unsigned> barrier) {
  const frame* const outer = bound_;
  for (waiting_path& each : waiting_) {
    const lane_mask freed = each.rest.lanes & lanes;
    if (freed == 0 || each.barrier != barrier) continue;
    bound_ = each.rest.in.get();
    if (*each.after) (*each.after)(*this, freed);
    each.rest.lanes &= ~freed;
    ready_.push_back({freed, each.rest.next, each.rest.in});
  }
  bound_ = outer;
  std::erase_if(waiting_, [](const waiting_path& each) { return each.rest.lanes == 0; });
}

failure warp::deadlock() const {
  const path& stuck = waiting_.front().rest;
  const std::string thread = std::to_string(thread_of(first_lane(stuck.lanes)));
  return located({cause::bad_synchronization, "thread " + thread + " waits for threads that will never come"}, stuck);
}

failure warp::located(const failure& fault, const path& at) const {
  const instruction_line& line = at.in->code.instructions[at.next - 1].source;
  return {fault.why(), grid_.code().describe(line.position) + fault.what() + ", at `" + on_one_line(line.text) +
                           "` in block " + std::to_string(block_.index()) + " of " + grid_.described().kernel->name};
}

}  // namespace cuda_double::ptx
