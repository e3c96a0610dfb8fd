# Runs COMMAND, and checks its exit STATUS. With FIELD, a path into its JSON output, that value must match the pattern
# EXPECT; without, its text must.

execute_process(COMMAND ${COMMAND} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)
if(NOT status STREQUAL STATUS)
  message(FATAL_ERROR "The exit status is ${status}, not ${STATUS}:\n${output}${errors}")
endif()

if(FIELD)
  string(JSON found GET "${output}" ${FIELD})
else()
  set(found "${output}${errors}")
endif()
if(NOT found MATCHES "${EXPECT}")
  message(FATAL_ERROR "No match for \"${EXPECT}\" in:\n${found}")
endif()
