#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <streambuf>
#include <string>

struct gzFile_s;

namespace yoke::bench {

/// A file read from front to back, gzipped or plain. Every failure is a bad_input that names it.
class input_file : public std::streambuf {
 public:
  explicit input_file(std::string path);

  [[nodiscard]] bool at_end() { return sgetc() == traits_type::eof(); }

  /// How many bytes were read: fewer than asked for only at the end of the file.
  std::size_t read(std::span<std::uint8_t> bytes);

  /// False at the end. A line ends with LF, CRLF or CR, and a UTF-8 byte order mark is dropped.
  bool read_line(std::string& line);

  [[noreturn]] void fail(const std::string& cause) const;
  /// Names the line that was read last as well.
  [[noreturn]] void fail_at_line(const std::string& cause) const;

 private:
  int_type underflow() override;

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::string block_;
  std::size_t line_number_ = 0;
};

}  // namespace yoke::bench
