#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// While it lives, this thread's views accept only the rows that some indices of an item have declared.
class row_check {
 public:
  row_check(const task& job, const launch& item) : job_(&job), item_(&item), outer_(std::exchange(current(), this)) {
    narrow_to(item.indices);
  }
  row_check(const row_check&) = delete;
  row_check& operator=(const row_check&) = delete;
  ~row_check() { current() = outer_; }

  void narrow_to(range indices) {
    if (indices == indices_) return;
    indices_ = indices;
    windows_.clear();
    for (const access& through : job_->accesses) windows_.push_back(job_->window(through, indices));
  }

  /// A view that the body has passed to another thread is held only to the rows of its whole item.
  static void require(const binding& view, std::size_t row, std::size_t column) {
    if (current() != nullptr) current()->require_declared(view, row, column);
    if (!holds(view.window, view.rows, row))
      throw error("a body touches row " + as_written(row) + " through a view of rows " + to_text(view.window));
    if (column >= view.columns) {
      throw error("a body touches column " + as_written(column) + " through a view of " + std::to_string(view.columns) +
                  " columns");
    }
  }

 private:
  static row_check*& current() {
    static thread_local row_check* innermost = nullptr;
    return innermost;
  }

  /// Such as i - 1, for i = 0.
  static std::string as_written(std::size_t position) { return std::to_string(static_cast<std::ptrdiff_t>(position)); }

  static bool holds(range window, std::size_t rows, std::size_t row) {
    return row < rows && windows_overlap(window, {row, row + 1}, rows);
  }

  /// Two accesses to one buffer may give equal views, and then either will do.
  void require_declared(const binding& view, std::size_t row, std::size_t column) const {
    std::size_t blamed = windows_.size();
    for (std::size_t i = windows_.size(); i-- > 0;) {
      if (item_->bindings[i].data != view.data || item_->bindings[i].window != view.window) continue;
      const bool has_column =
          job_->accesses[i].map.is_transposed() ? contains(indices_, {column, column + 1}) : column < view.columns;
      if (holds(windows_[i], view.rows, row) && has_column) return;
      blamed = i;
    }
    if (blamed == windows_.size()) return;
    std::string who =
        indices_.size() == 1 ? "index " + std::to_string(indices_.begin) : "the chunk " + to_text(indices_);
    if (!job_->split) who = "it";
    const std::string buffer = job_->describe(job_->accesses[blamed]);
    if (column >= view.columns) {
      fail_task(job_->name, who + " touches column " + as_written(column) + " of " + buffer + ", which has " +
                                std::to_string(view.columns) + " columns");
    }
    if (job_->accesses[blamed].map.is_transposed() && row < view.rows) {
      fail_task(job_->name, who + " touches column " + as_written(column) + " of " + buffer +
                                ", but declares only columns " + to_text(indices_));
    }
    fail_task(job_->name, who + " touches row " + as_written(row) + " of " + buffer + ", but declares only rows " +
                              to_text(windows_[blamed]));
  }

  const task* job_;
  const launch* item_;
  row_check* outer_;
  range indices_;
  std::vector<range> windows_;
};

struct no_row_check {
  no_row_check(const task& /*job*/, const launch& /*item*/) {}
  void narrow_to(range /*indices*/) const {}
};

#ifdef YOKE_CHECKED
using declared_rows = row_check;
#else
using declared_rows = no_row_check;
#endif

}  // namespace yoke::detail
