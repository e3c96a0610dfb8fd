# The page's files become one string in the program, so that it needs nothing beside it.
function(yoke_read_page_parts result)
  set(joined "")
  foreach(name IN LISTS ARGN)
    file(READ web/${name} part)
    string(APPEND joined "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/${name})
  endforeach()
  set(${result} "${joined}" PARENT_SCOPE)
endfunction()

yoke_read_page_parts(style page.css)
yoke_read_page_parts(script drawing.js data.js epochs.js lanes.js timeline.js main.js)
yoke_read_page_parts(page page.html)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page_template.hpp @ONLY
     CONTENT "#pragma once\ninline constexpr const char* page_template = R\"page(@page@)page\";\n")

target_sources(yoke_bench_readers PRIVATE page.cpp summary.cpp trace_file.cpp)
target_include_directories(yoke_bench_readers SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_sources(yoke-bench PRIVATE report_command.cpp)
set_source_files_properties(report_command.cpp TARGET_DIRECTORY yoke-bench
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
