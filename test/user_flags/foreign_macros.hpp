#pragma once

// What a program may have defined before it includes yoke. Real headers are used where they are installed.

#include <complex.h>  // NOLINT(modernize-deprecated-headers): for its macros
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <syslog.h>
#include <termios.h>

#if __has_include(<X11/Xlib.h>)
#include <X11/Xlib.h>
#include <X11/Xos.h>
#include <X11/Xutil.h>
#endif
#if __has_include(<curses.h>)
#include <curses.h>
#include <term.h>
#endif

// Qt
#define emit
#define signals public
#define slots
#define forever for (;;)
#define foreach(variable, container) for (variable : container)  // NOLINT(bugprone-macro-parentheses)

// windows.h
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define near
#define far
#define small char
#define interface struct

// The program's own
#define check(condition) static_cast<void>(condition)
#define N 50021
#define T double
#ifndef I
#define I 1.0i
#endif
