#pragma once

#include <yoke/detail/io/replace_file.hpp>
#include <yoke/detail/train/record.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

// The checkpoint file. docs/training.md describes the format.
namespace yoke::detail {

/// Its views are of the bytes that it was decoded from, or is to be encoded from.
struct checkpoint {
  std::uint64_t samples = 0;
  std::uint64_t seed = 0;
  std::uint64_t steps = 0;
  std::uint64_t passes = 0;
  std::uint64_t position = 0;
  double learning_rate = 0;
  std::string_view optimiser;
  std::string_view controller;
  std::string_view parameters;
  std::string_view state;
};

inline constexpr std::string_view checkpoint_magic = "yokeckpt";
inline constexpr std::uint64_t checkpoint_version = 1;
inline constexpr std::size_t checkpoint_header_bytes = 32;

/// The CRC-32 of zlib and PNG.
inline std::uint32_t crc32_of(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
      std::uint32_t bits = byte;
      for (int bit = 0; bit < 8; ++bit) bits = (bits >> 1U) ^ ((bits & 1U) * 0xEDB88320U);
      remainders[byte] = bits;
    }
    return remainders;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) crc = table[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU] ^ (crc >> 8U);
  return ~crc;
}

/// Of floats.
inline bool all_finite(std::string_view bytes) {
  for (float value = 0; bytes.size() >= sizeof value; bytes.remove_prefix(sizeof value)) {
    std::memcpy(&value, bytes.data(), sizeof value);
    if (!is_finite(value)) return false;
  }
  return true;
}

inline std::string encode(const checkpoint& saved) {
  record_writer body;
  for (const std::uint64_t field : {saved.samples, saved.seed, saved.steps, saved.passes, saved.position})
    body.count(field);
  body.real(saved.learning_rate);
  for (const std::string_view field : {saved.optimiser, saved.controller, saved.parameters, saved.state})
    body.text(field);
  record_writer header;
  for (const std::uint64_t field :
       {checkpoint_version, std::uint64_t{body.bytes().size()}, std::uint64_t{crc32_of(body.bytes())}})
    header.count(field);
  return std::string(checkpoint_magic) + header.bytes() + body.bytes();
}

inline checkpoint decode_checkpoint(std::string_view body, const std::filesystem::path& file) {
  record_reader in(body, file.string());
  const checkpoint saved{in.count(),  in.count(), in.count(), in.count(), in.count(),
                         in.amount(), in.text(),  in.text(),  in.text(),  in.text()};
  in.expect_end();
  if (saved.position >= saved.samples) in.fail("damaged: its position is outside the data set");
  if (saved.steps > PTRDIFF_MAX || saved.learning_rate > std::numeric_limits<float>::max())
    in.fail("damaged: its number of steps or its learning rate is absurd");
  if (!all_finite(saved.parameters) || !all_finite(saved.state))
    in.fail("damaged: it holds values that are not finite");
  return saved;
}

/// What follows the header, checked against it. Nothing when there is no such file.
inline std::optional<std::string> read_checkpoint_body(const std::filesystem::path& file) {
  const auto refusal = [&](const std::string& cause) { return error(file.string() + ": " + cause); };
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(file, failure);
  if (failure == std::errc::no_such_file_or_directory) return std::nullopt;
  if (failure) throw refusal("cannot be read: " + failure.message());
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw refusal("cannot be read: " + std::generic_category().message(errno));
  const auto next = [&](std::size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(static_cast<std::size_t>(stream.read(bytes.data(), static_cast<std::streamsize>(count)).gcount()));
    return bytes;
  };

  const std::string header = next(checkpoint_header_bytes);
  if (size == 0) throw refusal("it is empty");
  if (!header.starts_with(checkpoint_magic))
    throw refusal("not a yoke checkpoint: it does not start with the mark that trainer::save writes");
  record_reader in(std::string_view(header).substr(checkpoint_magic.size()), file.string());
  if (const std::uint64_t version = in.count(); version != checkpoint_version) {
    throw refusal("it is of version " + std::to_string(version) + ", and this yoke reads version " +
                  std::to_string(checkpoint_version));
  }
  const std::uint64_t declared = in.count();
  const std::uint64_t checksum = in.count();
  if (declared != size - header.size()) {
    throw refusal("damaged: it declares " + std::to_string(declared) + " bytes after its header, and has " +
                  std::to_string(size - header.size()));
  }
  std::string body = next(declared);
  if (crc32_of(body) != checksum) throw refusal("damaged: its checksum does not match");
  return body;
}

/// A mistyped name must not cost the user a file.
inline void refuse_to_replace_other_than_checkpoint(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file_to_replace(file), ignored) || std::filesystem::file_size(file, ignored) == 0)
    return;
  std::string start(checkpoint_magic.size(), '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start != checkpoint_magic) throw error(file.string() + ": not a yoke checkpoint, so it is not replaced");
}

}  // namespace yoke::detail
