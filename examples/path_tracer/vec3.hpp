#pragma once

#include <yoke/yoke.hpp>

#include <cmath>

/// A point, a direction or a colour.
struct vec3 {
  float x = 0;
  float y = 0;
  float z = 0;
};

YOKE_HD inline vec3 operator+(vec3 a, vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
YOKE_HD inline vec3 operator-(vec3 a, vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
YOKE_HD inline vec3 operator*(vec3 a, vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
YOKE_HD inline vec3 operator*(float scale, vec3 a) { return {scale * a.x, scale * a.y, scale * a.z}; }
YOKE_HD inline float dot(vec3 a, vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
YOKE_HD inline vec3 unit(vec3 a) { return 1 / std::sqrt(dot(a, a)) * a; }
