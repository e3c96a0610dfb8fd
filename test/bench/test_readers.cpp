#include <doctest/doctest.h>
#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>

#include "input/idx.hpp"
#include "input/matrix_market.hpp"
#include "refusal.hpp"
#include "scratch_folder.hpp"

namespace yoke::bench {
namespace {

using dense = std::vector<std::vector<double>>;

class files {
 protected:
  std::string saved(const std::string& bytes) const {
    std::ofstream(path_, std::ios::binary) << bytes;
    return path_;
  }

  std::string gzipped(const std::string& bytes) const {
    gzFile out = gzopen(path_.c_str(), "wb");
    REQUIRE(gzfwrite(bytes.data(), 1, bytes.size(), out) == bytes.size());
    REQUIRE(gzclose(out) == Z_OK);
    std::ifstream in(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

  dense matrix_from(const std::string& text) const {
    const sparse_matrix matrix = read_matrix_market(saved(text));
    dense rows(matrix.rows(), std::vector<double>(matrix.rows()));
    for (std::size_t row = 0; row < matrix.rows(); ++row) {
      for (std::size_t k = matrix.row_starts[row]; k < matrix.row_starts[row + 1]; ++k) {
        rows[row].at(matrix.columns.at(k)) = matrix.values.at(k);
      }
    }
    return rows;
  }

  void check_bad_matrix(const std::string& text, const std::string& cause) const {
    check_refusal([&] { read_matrix_market(saved(text)); }, {path_, cause});
  }

  void check_bad_images(const std::string& bytes, const std::string& cause) const {
    check_refusal([&] { read_idx_images(saved(bytes)); }, {path_, cause});
  }

  void check_bad_labels(const std::string& bytes, const std::string& cause) const {
    check_refusal([&] { read_idx_labels(saved(bytes)); }, {path_, cause});
  }

  std::string folder() const { return folder_.path(); }

 private:
  scratch_folder folder_;
  std::string path_ = folder_.path() / "my input";
};

std::string banner(const std::string& form = "coordinate real general") {
  return "%%MatrixMarket matrix " + form + "\n";
}

std::string idx_header(std::initializer_list<std::uint32_t> extents, char type = 8) {
  std::string bytes{0, 0, type, static_cast<char>(extents.size())};
  for (const std::uint32_t extent : extents) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes;
}

TEST_CASE_FIXTURE(files, "every storage form of Matrix Market gives the whole matrix") {
  CHECK(matrix_from(banner() + "2 2 3\n2 2 4\n1 2 -1\n1 1 3\n") == dense{{3, -1}, {0, 4}});
  CHECK(matrix_from(banner() + "1 1 2\n1 1 3\n1 1 0.5\n") == dense{{3.5}});
  CHECK(matrix_from(banner("coordinate real symmetric") + "2 2 2\n1 1 3\n2 1 -1\n") == dense{{3, -1}, {-1, 0}});
  CHECK(matrix_from(banner("coordinate real symmetric") + "2 2 2\n1 1 3\n1 2 -1\n") == dense{{3, -1}, {-1, 0}});
  CHECK(matrix_from(banner("coordinate integer skew-symmetric") + "2 2 1\n2 1 5\n") == dense{{0, -5}, {5, 0}});
  CHECK(matrix_from(banner("coordinate pattern general") + "2 2 2\n1 2\n2 2\n") == dense{{0, 1}, {0, 1}});
  CHECK(matrix_from(banner("array real general") + "2 2\n1\n2\n3\n4\n") == dense{{1, 3}, {2, 4}});
  CHECK(matrix_from(banner("array real symmetric") + "2 2\n1\n2\n4\n") == dense{{1, 2}, {2, 4}});
  CHECK(matrix_from(banner("array real skew-symmetric") + "2 2\n7\n") == dense{{0, -7}, {7, 0}});
}

TEST_CASE_FIXTURE(files, "a matrix reads the same however it was saved") {
  const std::string plain = banner() + "2 2 2\n1 1 0.5\n2 2 -250\n";
  for (const std::string& text : std::vector<std::string>{
           plain,
           gzipped(plain),
           "\xEF\xBB\xBF" + plain,
           "%%MatrixMarket matrix coordinate real general\r\n2 2 2\r\n1 1 0.5\r\n2 2 -250\r\n",
           "%%MatrixMarket matrix coordinate real general\r2 2 2\r1 1 0.5\r2 2 -250",
           "%%MATRIXMARKET Matrix Coordinate REAL General\n2 2 2\n1 1 5E-1\n2 2 -2.5D+02\n",
           "\n" + banner() + "% notes\n\n  2\t2  2 \n\n1 1 +.5 % first\n% more\n2 2 -250.\n\n\n",
       }) {
    CAPTURE(text);
    CHECK(matrix_from(text) == dense{{0.5, 0}, {0, -250}});
  }
}

TEST_CASE_FIXTURE(files, "a malformed matrix is refused with its file and the cause") {
  check_bad_matrix("", "empty");
  check_bad_matrix("2 2 2\n", "line 1: expected a Matrix Market banner");
  check_bad_matrix(std::string("\xFF\xFE%\0%\0", 6), "UTF-16");
  check_bad_matrix(banner("coordinate complex general"), "\"complex\" is not supported");
  check_bad_matrix(banner(), "truncated");
  check_bad_matrix(banner() + "2 3 4\n", "2 x 3, not square");
  check_bad_matrix(banner() + "2 2 3\n1 1 1\n2 2 1\n", "declares 3 entries and holds 2");
  check_bad_matrix(banner() + "2 2 2\r\n1 1 1\r\n2 2", "line 4: expected row, column, value");
  check_bad_matrix(banner() + "1 1 1\n1 1 1\n1 1 1\n", "line 4: more than the 1 entries");
  check_bad_matrix(banner() + "2 2 2\n0 1 1\n", "the row must be a whole number from 1 to 2");
  check_bad_matrix(banner() + "2 2 2\n1 3 1\n", "the column must be a whole number from 1 to 2");
  check_bad_matrix(banner("coordinate real symmetric") + "2 2 2\n2 1 1\n1 2 1\n", "both sides of the diagonal");
  check_bad_matrix(banner() + "1 1 2\n1 1 1e308\n1 1 1e308\n", "row 1, column 1 add up to more");
  for (const char* value : {"1,5", "nan", "inf", "1e999", "+-1"}) {
    check_bad_matrix(banner() + "1 1 1\n1 1 " + value + "\n", "the value must be a finite number");
  }
}

TEST_CASE_FIXTURE(files, "a matrix of absurd declared size is refused") {
  check_bad_matrix(banner() + "99999999999999999999 1 1\n", "the number of rows");
  check_bad_matrix(banner() + "-2 -2 2\n", "the number of rows");
  check_bad_matrix(banner() + "2 2 999999999999\n", "the number of entries");
  check_bad_matrix(banner() + "2000000000 2000000000 1\n1 1 1\n", "singular");
  check_bad_matrix(banner() + "2000000000 2000000000 4000000000\n1 1 1\n", "holds 1");
  check_bad_matrix(banner("array real general") + "2000000000 2000000000\n", "more than 4294967296 entries");
}

TEST_CASE_FIXTURE(files, "IDX images read the same gzipped and plain") {
  const std::string plain = idx_header({2, 1, 3}) + std::string("\0\r\n\x1a\x80\xff", 6);
  for (const std::string& bytes : {plain, gzipped(plain)}) {
    const image_set images = read_idx_images(saved(bytes));
    CHECK(images.count == 2);
    CHECK(images.pixels_each == 3);
    CHECK(images.pixels == std::vector<std::uint8_t>{0, 13, 10, 26, 128, 255});
  }
}

TEST_CASE_FIXTURE(files, "malformed IDX is refused with its file and the cause") {
  check_bad_images("", "inside the IDX header");
  check_bad_images("<html>", "not an IDX file");
  check_bad_images(idx_header({2, 2}, 13), "element type is 13");
  check_bad_images(idx_header({2}) + "ab", "labels");
  check_bad_images(idx_header({2, 0, 2}), "size 0");
  check_bad_images(idx_header({3, 2}) + "abcde", "declares 3 images and holds 2");
  check_bad_images(idx_header({1, 2}) + "abc", "more data");
  check_bad_images(idx_header({1, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF}), "images of more than");
  check_bad_images(idx_header({0xFFFFFFFF, 28, 28}), "the limit is");
}

TEST_CASE_FIXTURE(files, "IDX labels have one dimension") {
  CHECK(read_idx_labels(saved(gzipped(idx_header({2}) + "\3\11"))) == std::vector<std::uint8_t>{3, 9});
  check_bad_labels(idx_header({1, 2}) + "ab", "the file of images");
  check_bad_labels(idx_header({0xFFFFFFFF}) + "ab", "labels and holds 2");
  check_bad_labels(idx_header({1}) + "ab", "more data");
}

TEST_CASE_FIXTURE(files, "a gzip file that is cut short or damaged is refused") {
  std::string packed = gzipped(idx_header({2, 2}) + "abcd");
  for (std::size_t length = 2; length < packed.size(); ++length)
    check_bad_images(packed.substr(0, length), "truncated");
  packed[packed.size() - 8] ^= 1;  // In the checksum.
  check_bad_images(packed,
                   "the gzip data is damaged by byte " + std::to_string(packed.size() - 4) + ": incorrect data check");
}

TEST_CASE_FIXTURE(files, "a file of another kind is refused with the form expected") {
  using namespace std::string_literals;
  const std::string tar = "matrix/matrix.mtx" + std::string(240, '\0') + "ustar";
  // SuiteSparse hands its matrices out as gzipped tar archives.
  for (const std::string& binary : {"%\0%\0"s, "\0%\0%"s, "\xFF\xFE\0\0%\0\0\0"s, tar, gzipped(tar)}) {
    check_bad_matrix(binary, "line 1: a zero byte, as in UTF-16 or an archive; expected plain UTF-8 text");
    check_bad_images(binary, "not an IDX file: it does not start with two zero bytes");
  }
  check_bad_matrix("<!DOCTYPE html>",
                   "line 1: expected a Matrix Market banner, such as \"%%MatrixMarket matrix coordinate real "
                   "general\", and found \"<!doctype html>\"");
}

TEST_CASE_FIXTURE(files, "a missing file and a folder are refused") {
  check_refusal([&] { read_idx_images(folder() + "/absent"); }, {"absent", "No such file"});
  check_refusal([&] { read_matrix_market(folder()); }, {folder(), "directory"});
}

}  // namespace
}  // namespace yoke::bench
