#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "fixtures.cuh"

// The host's compiler, and the host side of NVIDIA's headers, say what each instruction should give.
namespace cuda_double {

using u64 = std::uint64_t;

/// Bits of every length, so that small numbers, carries and edges all come up.
__host__ __device__ inline u64 sample(unsigned index, unsigned stream) {
  u64 x = (index + 1) * 0x9E3779B97F4A7C15U + stream * 0xD1B54A32D192ED03U;
  x = (x ^ (x >> 29U)) * 0xBF58476D1CE4E5B9U;
  const u64 shortened = (x ^ (x >> 31U)) >> (x % 64);
  return (x & 64U) != 0 ? ~shortened : shortened;
}

template <class To, class From>
__host__ __device__ To from_bits(const From& from) {
  To to{};
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

/// Folds results into one word, so that a test of many compares one.
struct digest {
  u64 value = 0;

  template <class... Results>
  __host__ __device__ void add(const Results&... results) {
    ((value = (value ^ (value >> 27U) ^ from_bits<u64>(results)) * 0x94D049BB133111EBU), ...);
  }
};

template <class Function>
void check_same_on_both(Function function, unsigned blocks = 16) {
  const machine host(ordinary());
  CHECK(on_gpu<u64>(blocks, 256, function) == on_host<u64>(blocks * 256, function));
}

template <class T>
struct integer_operations {
  __host__ __device__ u64 operator()(unsigned i) const {
    using bits = std::make_unsigned_t<T>;
    using wrapping = std::common_type_t<bits, unsigned>;
    const auto a = static_cast<T>(sample(i, 0));
    const auto b = static_cast<T>(sample(i, 1));
    const wrapping x{static_cast<bits>(a)};
    const wrapping y{static_cast<bits>(b)};
    const unsigned shift = i % (8 * sizeof(T));
    digest all;
    all.add(x + y, x - y, x * y, x & ~y, x ^ y, x << shift, a >> shift, a < b, a <= b, a < b ? a : b, a < b ? b : a);
    all.add(static_cast<std::int64_t>(a), static_cast<float>(a), static_cast<double>(a), a / 7, a % 10);
    if (b != 0 && b != static_cast<T>(-1)) all.add(a / b, a % b);
    return all.value;
  }
};

TEST_CASE_TEMPLATE("integer arithmetic is the host's", T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t,
                   std::int32_t, std::uint32_t, std::int64_t, std::uint64_t) {
  check_same_on_both(integer_operations<T>{});
}

struct wide_operations {
  __host__ __device__ u64 operator()(unsigned i) const {
    using wide = __int128;
    const wide a = static_cast<wide>(static_cast<std::int64_t>(sample(i, 0))) * static_cast<std::int32_t>(sample(i, 1));
    const wide b = static_cast<wide>(sample(i, 2)) + sample(i, 3) + 1;
    digest all;
    for (const wide result : {a + b, a - b, a / b, a % b, a >> (i % 128)}) all.add(result, result >> 64U);
    return all.value;
  }
};

TEST_CASE("arithmetic in 128 bits carries") { check_same_on_both(wide_operations{}, 2); }

struct bit_intrinsics {
  __host__ __device__ u64 operator()(unsigned i) const {
    const u64 a = sample(i, 0);
    const auto low = static_cast<unsigned>(a);
    const auto high = static_cast<unsigned>(sample(i, 1));
    digest all;
#ifdef __CUDA_ARCH__
    all.add(__popcll(a), __clzll(static_cast<long long>(a)), __ffs(static_cast<int>(low)), __umulhi(low, high));
    all.add(__byte_perm(low, 0, 0x0123), __funnelshift_l(low, high, i), __clz(static_cast<int>(__brev(low))));
#else
    all.add(std::popcount(a), std::countl_zero(a), __builtin_ffs(static_cast<int>(low)), (u64{low} * high) >> 32U);
    all.add(__builtin_bswap32(low), ((u64{high} << 32U | low) << (i % 32)) >> 32U, std::countr_zero(low));
#endif
    return all.value;
  }
};

TEST_CASE("bit intrinsics count, reverse, permute and shift") { check_same_on_both(bit_intrinsics{}); }

struct packed_intrinsics {
  __device__ unsigned operator()(unsigned i) const {
    const volatile unsigned a = 0x01020304;
    const volatile unsigned b = 0xF0302010;
    switch (i) {
      case 0: return __dp4a(a, b, 1U);
      case 1: return __dp2a_hi(a, b, 1U);
      case 2: return __vabsdiffu4(a, b);
      case 3: return __vsadu4(a, b);
      case 4: return __fns(a, 0, 2);
      case 5: return __fns(a, 31, -3);
      default: return __fns(a, 25, 1);
    }
  }
};

TEST_CASE("intrinsics on packed bytes and halves") {
  const machine host(ordinary());
  CHECK(on_gpu<unsigned>(1, 7, packed_intrinsics{}) ==
        std::vector<unsigned>{1 + 4 * 0x10 + 3 * 0x20 + 2 * 0x30 + 0xF0, 1 + 0x0304 * 0x30 + 0x0102 * 0xF0, 0xEF2E1D0C,
                              0xEF + 0x2E + 0x1D + 0x0C, 8, 9, ~0U});
}

/// A finite number of either sign, from subnormal to large.
template <class T>
__host__ __device__ T sample_real(unsigned i, unsigned stream) {
  const u64 bits = sample(i, stream);
  const auto value = from_bits<T>(bits);
  return i % 2 == 0 && value - value == 0 ? value : static_cast<T>(static_cast<std::int32_t>(bits)) / 1024;
}

template <class T>
struct exact_operations {
  __host__ __device__ u64 operator()(unsigned i) const {
    const T a = sample_real<T>(i, 0);
    const T b = sample_real<T>(i, 1);
    digest all;
    all.add(a + b, a - b, a * b, std::fma(a, b, a), std::sqrt(std::fabs(a)), -a, std::copysign(a, b), a < b, a != b);
    all.add(std::floor(a), std::ceil(a), std::trunc(a), std::rint(a), std::round(a), static_cast<float>(a));
    if (b != 0) all.add(a / b, std::fmin(a, b), std::fmax(a, b));
    if (std::fabs(a) < T{1e9})
      all.add(static_cast<int>(a), static_cast<std::int64_t>(a), static_cast<u64>(std::fabs(a)));
    return all.value;
  }
};

TEST_CASE_TEMPLATE("correctly rounded arithmetic is the host's", T, float, double) {
  check_same_on_both(exact_operations<T>{});
}

struct narrow_floats {
  __host__ __device__ u64 operator()(unsigned i) const {
    const auto half = from_bits<__half>(i);
    const auto brain = from_bits<__nv_bfloat16>(i);
    if (__hisnan(half) || __hisinf(half) != 0) return 0;
    const float x = __half2float(half) * 1.37F;
    const __half other = __float2half(0.3F);
    digest all;
    all.add(x, __float2half(x), __float2half_rz(x), __float2half_ru(x), __float2half_rd(x), __double2half(double{x}));
    all.add(__hadd(half, other), __hmul(half, other), __hlt(half, other), __half2int_rz(half));
    all.add(__hadd2(__halves2half2(half, other), __halves2half2(other, other)));
    if (!__hisnan(brain)) all.add(__bfloat162float(brain), __float2bfloat16(x));
    return all.value;
  }
};

TEST_CASE("every half converts and computes as NVIDIA's host code does") { check_same_on_both(narrow_floats{}, 256); }

struct edge_cases {
  float third;
  float nan;

  __device__ double operator()(unsigned i) const {
    switch (i) {
      case 0: return __fadd_ru(1, third * 1e-9F) - __fadd_rd(1, third * 1e-9F);
      case 1: return __float2int_rz(1e20F * third);
      case 2: return __float2int_rn(nan);
      case 3: return fminf(nan, 3 * third);
      case 4: return __saturatef(-third);
      default: return __float2uint_rd(-third);
    }
  }
};

TEST_CASE("rounding goes where it is told, and conversions saturate, whatever mode the host is in") {
  const machine host(ordinary());
  const edge_cases cases{1.0F / 3, std::numeric_limits<float>::quiet_NaN()};
  std::fesetround(FE_DOWNWARD);
  const std::vector<double> found = on_gpu<double>(1, 6, cases);
  CHECK(std::fegetround() == FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(found == std::vector<double>{0x1p-23, std::numeric_limits<int>::max(), 0, 1, 0, 0});
}

template <class T>
struct library_function {
  static constexpr unsigned count = 16;

  __host__ __device__ T operator()(unsigned i) const {
    const unsigned round = 1 + i / count;
    const T x = static_cast<T>(round) * static_cast<T>(0.37);
    switch (i % count) {
      case 0: return std::exp(x);
      case 1: return std::log(x);
      case 2: return std::sin(x);
      case 3: return std::cos(x * T{1e9});  // Beyond the quick reduction of the argument.
      case 4: return std::tan(x);
      case 5: return std::pow(x, T{2.5});
      case 6: return std::tanh(x);
      case 7: return std::atan2(x, T{3});
      case 8: return std::erf(x);
      case 9: return std::cbrt(x);
      case 10: return std::fmod(x * 100, T{7});
      case 11: return std::hypot(x, T{2});
      case 12: return std::lgamma(x + 3);  // NOLINT(concurrency-mt-unsafe): one thread
      case 13: return std::log1p(x);
      case 14: return std::asin(1 / (1 + x));
      default: return std::exp2(-x);
    }
  }
};

TEST_CASE_TEMPLATE("CUDA's mathematical library agrees with the host's", T, float, double) {
  const machine host(ordinary());
  const std::vector<T> found = on_gpu<T>(2, 256, library_function<T>{});
  for (unsigned i = 0; i < found.size(); ++i) {
    CAPTURE(i);
    const T expected = library_function<T>{}(i);
    CHECK(std::fabs(found[i] - expected) <= 16 * std::numeric_limits<T>::epsilon() * std::fabs(expected));
  }
}

}  // namespace cuda_double
