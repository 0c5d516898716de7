# find_package(memtrace) gives the program as memtrace::memtrace, the header of the C API as memtrace::api, and
#
#   memtrace_add_test(NAME <name> COMMAND <command> [<argument>...] [CHECK_OPTIONS <flag of memtrace check>...]
#                     [WORKING_DIRECTORY <folder>] [CONFIGURATIONS <configuration>...] [COMMAND_EXPAND_LISTS])
#
# which is add_test() under `memtrace check`. Paths count from this file, so the installed tree can be moved.
cmake_policy(VERSION 3.12...4.0)

if(NOT TARGET memtrace::memtrace)
  get_filename_component(_memtrace_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_memtrace_prefix "${_memtrace_prefix}/../../.." ABSOLUTE)
  add_executable(memtrace::memtrace IMPORTED)
  set_property(TARGET memtrace::memtrace PROPERTY IMPORTED_LOCATION "${_memtrace_prefix}/bin/memtrace")
  add_library(memtrace::api INTERFACE IMPORTED)
  set_property(TARGET memtrace::api PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${_memtrace_prefix}/include")
  set_property(TARGET memtrace::api PROPERTY INTERFACE_LINK_LIBRARIES dl)
  # An imported target is seen only below the folder that found it, but the function is seen everywhere.
  set_property(GLOBAL PROPERTY _memtrace_program "${_memtrace_prefix}/bin/memtrace")
  unset(_memtrace_prefix)
endif()

function(memtrace_add_test)
  set(keyword "")
  cmake_parse_arguments(PARSE_ARGV 0 arg "COMMAND_EXPAND_LISTS" "NAME;WORKING_DIRECTORY"
                        "COMMAND;CHECK_OPTIONS;CONFIGURATIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "memtrace_add_test: unknown argument: ${arg_UNPARSED_ARGUMENTS}")
  elseif("${arg_NAME}" STREQUAL "" OR "${arg_COMMAND}" STREQUAL "")
    message(FATAL_ERROR "memtrace_add_test needs NAME and COMMAND")
  endif()

  # The words come from ARGV, since a list would join those with a lone bracket or a final backslash.
  set(command "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    set(word "${ARGV${index}}")
    if(word MATCHES "^(NAME|COMMAND|CHECK_OPTIONS|WORKING_DIRECTORY|CONFIGURATIONS|COMMAND_EXPAND_LISTS)$")
      set(keyword "${word}")
      continue()
    elseif(NOT keyword STREQUAL "COMMAND")
      continue()
    elseif(command STREQUAL "" AND word MATCHES "^[A-Za-z0-9_.:+-]+$")
      # As in add_test(), it may name a target, even one that is defined later.
      set(word "$<$<TARGET_EXISTS:${word}>:$<TARGET_FILE:${word}>>$<$<NOT:$<TARGET_EXISTS:${word}>>:${word}>")
    endif()
    # What $<0:...> holds is dropped. It keeps an empty word, balances brackets, and follows a backslash.
    string(REPLACE ";" "$<SEMICOLON>" word "${word}")
    string(REGEX REPLACE "[^[]" "" opening "${word}")
    string(REGEX REPLACE "[^]]" "" closing "${word}")
    string(REPLACE "[" "]" opening "${opening}")
    string(REPLACE "]" "[" closing "${closing}")
    list(APPEND command "$<0:${closing}>${word}$<0:${opening}>")
  endforeach()

  set(rest "")
  foreach(keyword WORKING_DIRECTORY CONFIGURATIONS)
    if(DEFINED arg_${keyword})
      list(APPEND rest ${keyword} ${arg_${keyword}})
    endif()
  endforeach()
  if(arg_COMMAND_EXPAND_LISTS)
    list(APPEND rest COMMAND_EXPAND_LISTS)
  endif()

  get_property(program GLOBAL PROPERTY _memtrace_program)
  add_test(NAME "${arg_NAME}" COMMAND "${program}" check ${arg_CHECK_OPTIONS} -- ${command} ${rest})
  # CTest ignores the exit status of a test that has a PASS_REGULAR_EXPRESSION.
  set(signs "FAIL [^\n]*( leaked in [0-9,]+ block| over --max-)" "(ERROR run|memtrace): nothing was judged"
    "The leak check is incomplete: ")
  if(NOT arg_CHECK_OPTIONS MATCHES "reachable")
    list(APPEND signs "(^|\n)Still reachable: [0-9]") # ends every other verdict that is no pass
  endif()
  set_property(TEST "${arg_NAME}" PROPERTY FAIL_REGULAR_EXPRESSION ${signs})
endfunction()
