#include "input/input_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <iterator>
#include <string_view>
#include <system_error>
#include <utility>

#include "output.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t block_bytes = 1 << 14;
constexpr std::size_t longest_line = 1 << 20;
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

}  // namespace

input_file::input_file(std::string path) : path_(std::move(path)), stream_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!stream_) fail(std::generic_category().message(errno));
  block_.resize(block_bytes);
}

std::size_t input_file::read(std::span<std::uint8_t> bytes) {
  return static_cast<std::size_t>(sgetn(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)));
}

bool input_file::read_line(std::string& line) {
  line.clear();
  if (at_end()) return false;

  ++line_number_;
  int byte = sbumpc();
  for (; byte != traits_type::eof() && byte != '\n' && byte != '\r'; byte = sbumpc()) {
    if (byte == 0) fail_at_line("a zero byte, as in UTF-16 or an archive; expected plain UTF-8 text");
    if (line.size() == longest_line) fail_at_line("longer than " + std::to_string(longest_line) + " bytes");
    line.push_back(static_cast<char>(byte));
  }
  if (byte == '\r' && sgetc() == '\n') sbumpc();
  if (line_number_ == 1 && line.starts_with(utf8_mark)) line.erase(0, utf8_mark.size());
  return true;
}

void input_file::fail(const std::string& cause) const { throw bad_input(path_ + ": " + cause); }

void input_file::fail_at_line(const std::string& cause) const {
  fail("line " + std::to_string(line_number_) + ": " + cause);
}

input_file::int_type input_file::underflow() {
  const std::size_t count = gzfread(block_.data(), 1, block_.size(), stream_.get());
  const int system_status = errno;
  int status = Z_OK;
  std::string_view reason = count < block_.size() ? gzerror(stream_.get(), &status) : "";
  if (status == Z_ERRNO) fail(std::generic_category().message(system_status));
  if (status != Z_OK) {
    if (const std::string name = path_ + ": "; reason.starts_with(name)) reason.remove_prefix(name.size());
    fail(std::string("the gzip data is ") + (status == Z_BUF_ERROR ? "truncated" : "damaged") + " by byte " +
         std::to_string(gzoffset(stream_.get())) + ": " + std::string(reason));
  }
  setg(block_.data(), block_.data(), block_.data() + count);
  return count > 0 ? traits_type::to_int_type(block_.front()) : traits_type::eof();
}

}  // namespace yoke::bench
