#pragma once

// Null unless the program has the sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers chose the names
extern "C" {
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);  // And reads.
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
[[gnu::weak]] void __sanitizer_print_stack_trace();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace cuda_double {

inline bool has_sanitizer() { return __sanitizer_print_stack_trace != nullptr; }

/// All calls take one lock, which would order any two threads that use CUDA and so hide the races between them.
/// While one of these lives, ThreadSanitizer sees neither the thread's locks nor the accesses that they guard.
class unseen_by_thread_sanitizer {
 public:
  unseen_by_thread_sanitizer() {
    if (AnnotateIgnoreSyncBegin == nullptr) return;
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  unseen_by_thread_sanitizer(const unseen_by_thread_sanitizer&) = delete;
  unseen_by_thread_sanitizer& operator=(const unseen_by_thread_sanitizer&) = delete;
  ~unseen_by_thread_sanitizer() {
    if (AnnotateIgnoreSyncBegin == nullptr) return;
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
};

}  // namespace cuda_double
