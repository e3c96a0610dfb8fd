// Sets aside other libraries' macros whose names yoke, or what it includes, may use. Each public header starts with
// this and ends with restore_macros.hpp, so neither has an include guard. A macro that one of yoke's own includes
// defines must not be listed, or the program would lose it.

// Qt
#pragma push_macro("emit")
#undef emit
#pragma push_macro("signals")
#undef signals
#pragma push_macro("slots")
#undef slots
#pragma push_macro("foreach")
#undef foreach
#pragma push_macro("forever")
#undef forever

// X11
#pragma push_macro("Always")
#undef Always
#pragma push_macro("Bool")
#undef Bool
#pragma push_macro("Complex")
#undef Complex
#pragma push_macro("False")
#undef False
#pragma push_macro("None")
#undef None
#pragma push_macro("Status")
#undef Status
#pragma push_macro("Success")
#undef Success
#pragma push_macro("True")
#undef True
#pragma push_macro("index")
#undef index

// curses, term.h and termios.h
#pragma push_macro("border")
#undef border
#pragma push_macro("box")
#undef box
#pragma push_macro("clear")
#undef clear
#pragma push_macro("columns")
#undef columns
#pragma push_macro("erase")
#undef erase
#pragma push_macro("lines")
#undef lines
#pragma push_macro("move")
#undef move
#pragma push_macro("refresh")
#undef refresh
#pragma push_macro("timeout")
#undef timeout
#pragma push_macro("B0")
#undef B0

// windows.h and its imitators, and f2c.h
#pragma push_macro("min")
#undef min
#pragma push_macro("max")
#undef max
#pragma push_macro("near")
#undef near
#pragma push_macro("far")
#undef far
#pragma push_macro("small")
#undef small
#pragma push_macro("interface")
#undef interface
#pragma push_macro("abs")
#undef abs

// complex.h, and sys/sysmacros.h
#pragma push_macro("I")
#undef I
#pragma push_macro("complex")
#undef complex
#pragma push_macro("major")
#undef major
#pragma push_macro("minor")
#undef minor

// Assertion libraries
#pragma push_macro("check")
#undef check
#pragma push_macro("require")
#undef require
#pragma push_macro("verify")
#undef verify

// Perl
#pragma push_macro("Copy")
#undef Copy
#pragma push_macro("Move")
#undef Move
#pragma push_macro("list")
#undef list
#pragma push_macro("seed")
#undef seed

// Programs' own sizes, which are also the names of template parameters
#pragma push_macro("A")
#undef A
#pragma push_macro("B")
#undef B
#pragma push_macro("K")
#undef K
#pragma push_macro("M")
#undef M
#pragma push_macro("N")
#undef N
#pragma push_macro("P")
#undef P
#pragma push_macro("T")
#undef T
#pragma push_macro("Z")
#undef Z
