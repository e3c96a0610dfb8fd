#pragma once

#include <yoke/yoke.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "vec3.hpp"

// Spheres in a closed room with a lamp in its ceiling, and what a ray meets there. y is up and z points at the camera.

enum class finish : std::uint8_t { matte, mirror, glass, lamp };

struct material {
  finish kind = finish::matte;
  vec3 colour;  ///< What it reflects, or for the lamp what it emits.
};

struct sphere {
  vec3 centre;
  float radius = 0;
  material surface;
};

struct ray {
  vec3 origin;
  vec3 direction;  ///< Of length 1.

  [[nodiscard]] YOKE_HD vec3 at(float distance) const { return origin + distance * direction; }
};

struct hit {
  float distance = 0;
  vec3 normal;  ///< Out of the solid.
  material surface;
};

namespace room {

inline constexpr float half_width = 1.4F;
inline constexpr float height = 2;
inline constexpr float back = -1.2F;
inline constexpr float front = 3.6F;
inline constexpr float lamp_half_side = 0.5F;

YOKE_HD inline vec3 lamp_colour() { return {9.0F, 8.2F, 6.9F}; }
YOKE_HD inline material plaster() { return {finish::matte, {0.75F, 0.75F, 0.75F}}; }

/// Along one axis, from between two walls to the one ahead.
YOKE_HD inline float distance_to_wall(float from, float towards, float low, float high) {
  return towards == 0 ? HUGE_VALF : ((towards > 0 ? high : low) - from) / towards;
}

YOKE_HD inline material floor_at(vec3 point) {
  const bool dark = static_cast<int>(std::floor(2.5F * point.x) + std::floor(2.5F * point.z)) % 2 == 0;
  if (dark) return {finish::matte, {0.3F, 0.3F, 0.33F}};
  return plaster();
}

YOKE_HD inline material ceiling_at(vec3 point) {
  if (std::fabs(point.x) < lamp_half_side && std::fabs(point.z) < lamp_half_side) return {finish::lamp, lamp_colour()};
  return plaster();
}

YOKE_HD inline hit wall(const ray& path) {
  const float to_side = distance_to_wall(path.origin.x, path.direction.x, -half_width, half_width);
  const float to_level = distance_to_wall(path.origin.y, path.direction.y, 0, height);
  const float to_end = distance_to_wall(path.origin.z, path.direction.z, back, front);
  if (to_level <= to_side && to_level <= to_end) {
    if (path.direction.y < 0) return {to_level, {0, 1, 0}, floor_at(path.at(to_level))};
    return {to_level, {0, -1, 0}, ceiling_at(path.at(to_level))};
  }
  if (to_end <= to_side) return {to_end, {0, 0, path.direction.z < 0 ? 1.0F : -1.0F}, plaster()};
  if (path.direction.x < 0) return {to_side, {1, 0, 0}, {finish::matte, {0.7F, 0.1F, 0.08F}}};
  return {to_side, {-1, 0, 0}, {finish::matte, {0.1F, 0.3F, 0.7F}}};
}

inline std::vector<sphere> furniture() {
  return {{{-0.6F, 0.5F, -0.45F}, 0.5F, {finish::mirror, {0.92F, 0.92F, 0.92F}}},
          {{0.6F, 0.42F, 0.25F}, 0.42F, {finish::glass, {0.98F, 0.98F, 0.98F}}},
          {{-0.15F, 0.18F, 0.7F}, 0.18F, {finish::mirror, {0.95F, 0.7F, 0.25F}}},
          {{-0.9F, 0.22F, 0.55F}, 0.22F, {finish::matte, {0.2F, 0.65F, 0.3F}}}};
}

}  // namespace room

YOKE_HD inline hit first_hit(const ray& path, yoke::view<const sphere> spheres) {
  constexpr float least = 1e-3F;  // Or rounding would let a ray meet the surface that it leaves.
  hit nearest = room::wall(path);
  for (std::size_t i = 0; i < spheres.rows(); ++i) {
    const sphere& ball = spheres[i];
    const vec3 to_centre = ball.centre - path.origin;
    const float middle = dot(to_centre, path.direction);
    const float half_chord_squared = middle * middle - dot(to_centre, to_centre) + ball.radius * ball.radius;
    if (half_chord_squared <= 0) continue;
    const float half_chord = std::sqrt(half_chord_squared);
    const float distance = middle - half_chord > least ? middle - half_chord : middle + half_chord;
    if (distance > least && distance < nearest.distance) {
      nearest = {distance, unit(path.at(distance) - ball.centre), ball.surface};
    }
  }
  return nearest;
}
