# tarn_prelink(OUTPUT WEAK OBJECT...): joins objects into one, in which only public names are global.
#
# An archive of the separate objects would offer names such as `options` to the program, and would
# let the linker leave out the constructor, or some of the overrides. If WEAK is true, the tarn_
# names yield to those of another copy.
function(tarn_prelink output weak)
  # Only the flags that choose the machine: others would bring in their run-time libraries.
  separate_arguments(machine NATIVE_COMMAND "${CMAKE_C_FLAGS}")
  list(FILTER machine INCLUDE REGEX "^(-m[^l]|--target=)")
  separate_arguments(compiler NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND machine ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET})
  endif()

  if(MINGW)
    # The linker would sort a merged unwind table by addresses that it does not know yet.
    list(APPEND machine -Wl,--unique=.pdata)
    set(edits --keep-global-symbol=tarn_*)
  else()
    # The linker would drop a group, such as a thunk of 32-bit x86, in favour of the program's copy.
    set(edits --localize-hidden --remove-section=.group)
  endif()
  if(weak)
    list(APPEND edits --weaken-symbol=tarn_*)
  endif()

  add_custom_command(OUTPUT ${output} DEPENDS ${ARGN}
    COMMAND ${CMAKE_C_COMPILER} ${compiler} ${machine} -r -nostdlib ${ARGN} -o ${output}
    COMMAND ${CMAKE_OBJCOPY} --wildcard ${edits} ${output}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
