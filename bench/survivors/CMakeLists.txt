# bench/held compiles these for itself, as it does a folder of the user's. This is for the linters.
file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
add_library(survivors OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(survivors PRIVATE -Wall -Wextra)
