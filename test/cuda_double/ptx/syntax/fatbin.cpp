#include "fatbin.hpp"

#include <cstdint>
#include <cstring>
#include <limits>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

struct fatbin_wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
};

struct fatbin_header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t payload_bytes;
};

/// Comes before each cubin and each PTX text.
struct image_header {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options_offset;
  std::uint32_t isa_version;
  std::uint32_t architecture;
};

constexpr std::uint16_t ptx_kind = 1;

template <class Header>
Header read(const void* at) {
  Header header;
  std::memcpy(&header, at, sizeof header);
  return header;
}

}  // namespace

std::string_view embedded_ptx(const void* wrapper) {
  const char* const fatbin = read<fatbin_wrapper>(wrapper).fatbin;
  const auto whole = read<fatbin_header>(fatbin);
  std::string_view images(fatbin + whole.header_bytes, whole.payload_bytes);

  std::string_view oldest;
  std::uint32_t architecture = std::numeric_limits<std::uint32_t>::max();
  while (!images.empty()) {
    const auto image = read<image_header>(images.data());
    if (image.kind == ptx_kind && image.compressed_bytes == 0 && image.architecture < architecture) {
      oldest = images.substr(image.header_bytes, image.payload_bytes);
      architecture = image.architecture;
    }
    images.remove_prefix(image.header_bytes + image.payload_bytes);
  }
  if (oldest.empty()) unsupported("programs without plain PTX: compile with -arch=compute_75 -no-compress");
  return oldest.substr(0, oldest.find('\0'));
}

}  // namespace cuda_double::ptx
