#pragma once

#include <yoke/yoke.hpp>

#include <cmath>
#include <cstddef>
#include <numbers>

#include "random_stream.hpp"
#include "scene.hpp"
#include "vec3.hpp"

// Follows light backwards from the camera. It rounds only in + - * / and sqrt, which IEEE 754 fixes to the last bit, so
// every device computes the same path as long as no compiler fuses a multiplication with an addition.

YOKE_HD inline vec3 reflected(vec3 direction, vec3 normal) { return direction - 2 * dot(direction, normal) * normal; }

/// Reflects or refracts, with Schlick's approximation of the odds.
YOKE_HD inline vec3 through_glass(vec3 direction, vec3 normal, random_stream& random) {
  constexpr float index = 1.5F;
  constexpr float reflected_head_on = (index - 1) * (index - 1) / ((index + 1) * (index + 1));
  const bool entering = dot(direction, normal) < 0;
  const vec3 facing = entering ? normal : -1 * normal;
  const float ratio = entering ? 1 / index : index;
  const float cosine = -dot(direction, facing);
  const float bent_cosine_squared = 1 - ratio * ratio * (1 - cosine * cosine);
  if (bent_cosine_squared <= 0) return reflected(direction, facing);

  const float bent_cosine = std::sqrt(bent_cosine_squared);
  const float graze = 1 - (entering ? cosine : bent_cosine);
  const float odds = reflected_head_on + (1 - reflected_head_on) * graze * graze * graze * graze * graze;
  if (random.fraction() < odds) return reflected(direction, facing);
  return ratio * direction + (ratio * cosine - bent_cosine) * facing;
}

/// What a white matte surface sends on of the light that comes straight from one random point of the lamp.
YOKE_HD inline vec3 direct_light(vec3 point, vec3 normal, yoke::view<const sphere> spheres, random_stream& random) {
  constexpr float area_over_pi = 4 * room::lamp_half_side * room::lamp_half_side / std::numbers::pi_v<float>;
  const float x = room::lamp_half_side * random.centred();
  const float z = room::lamp_half_side * random.centred();
  const vec3 to_lamp = vec3{x, room::height, z} - point;
  if (dot(to_lamp, normal) <= 0 || to_lamp.y <= 0) return {};
  const vec3 towards = unit(to_lamp);
  if (first_hit({point, towards}, spheres).surface.kind != finish::lamp) return {};
  return dot(towards, normal) * towards.y * area_over_pi / dot(to_lamp, to_lamp) * room::lamp_colour();
}

YOKE_HD inline vec3 light_along(ray path, yoke::view<const sphere> spheres, random_stream& random) {
  constexpr int most_bounces = 8;
  constexpr float lift = 1e-4F;  // Keeps the next ray inside the room, whatever the rounding.
  vec3 light;
  vec3 filter{1, 1, 1};
  bool lamp_is_counted = false;
  for (int bounce = 0; bounce < most_bounces; ++bounce) {
    const hit met = first_hit(path, spheres);
    filter = filter * met.surface.colour;
    if (met.surface.kind == finish::lamp) return lamp_is_counted ? light : light + filter;

    const vec3 point = path.at(met.distance);
    lamp_is_counted = met.surface.kind == finish::matte;
    if (met.surface.kind == finish::matte) {
      const vec3 above = point + lift * met.normal;
      light = light + filter * direct_light(above, met.normal, spheres, random);
      // This sum follows Lambert's cosine law. The factor keeps it from being zero.
      path = {above, unit(met.normal + 0.999F * random.direction())};
    } else if (met.surface.kind == finish::mirror) {
      path = {point, unit(reflected(path.direction, met.normal))};
    } else {
      path = {point, unit(through_glass(path.direction, met.normal, random))};
    }
  }
  return light;
}

/// Adds sample number `sample` of one pixel to its sum.
struct add_sample {
  YOKE_HD void operator()(std::size_t row, std::size_t column, std::size_t sample, yoke::view<const sphere> spheres,
                          yoke::view<vec3> sums) const {
    random_stream random(row * sums.columns() + column, sample);
    const auto height = static_cast<float>(sums.rows());
    const float right = static_cast<float>(column) + random.fraction() - static_cast<float>(sums.columns()) / 2;
    const float up = 0.47F * height - static_cast<float>(row) - random.fraction();
    const ray from_camera{{0, 1, 3.5F}, unit({right, up, -1.35F * height})};
    sums(row, column) = sums(row, column) + light_along(from_camera, spheres, random);
  }
};
