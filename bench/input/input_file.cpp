#include "input/input_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "output.hpp"

namespace yoke::bench {
namespace {

constexpr int end_of_file = -1;
constexpr std::size_t longest_line = 1 << 20;
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

}  // namespace

input_file::input_file(std::string path) : path_(std::move(path)), stream_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!stream_) fail(std::generic_category().message(errno));
}

std::size_t input_file::read(std::span<std::uint8_t> bytes) {
  const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), stream_.get());
  if (count < bytes.size()) check_stream();
  return count;
}

bool input_file::read_line(std::string& line) {
  line.clear();
  int byte = next_byte();
  if (byte == '\n' && after_carriage_return_) byte = next_byte();
  if (byte == end_of_file) return false;

  ++line_number_;
  for (; byte != end_of_file && byte != '\n' && byte != '\r'; byte = next_byte()) {
    if (byte == 0) fail_at_line("a zero byte: the file is binary or UTF-16, and must be ASCII or UTF-8 text");
    if (line.size() == longest_line) fail_at_line("longer than " + std::to_string(longest_line) + " bytes");
    line.push_back(static_cast<char>(byte));
  }
  after_carriage_return_ = byte == '\r';
  if (line_number_ == 1 && line.starts_with(utf8_mark)) line.erase(0, utf8_mark.size());
  return true;
}

void input_file::fail(const std::string& cause) const { throw bad_input(path_ + ": " + cause); }

void input_file::fail_at_line(const std::string& cause) const {
  fail("line " + std::to_string(line_number_) + ": " + cause);
}

void input_file::check_stream() const {
  const int system_status = errno;
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  if (status == Z_ERRNO) fail(std::generic_category().message(system_status));
  if (status == Z_BUF_ERROR) fail("truncated: the gzip data stops before its end");
  if (status != Z_OK) fail("the gzip data is damaged");
}

int input_file::next_byte() {
  const int byte = (gzgetc)(stream_.get());  // The function: zlib's macro does not compile cleanly as C++.
  if (byte == end_of_file) check_stream();
  return byte;
}

}  // namespace yoke::bench
