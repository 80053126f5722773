# The only folder with C++, and with an older standard than Tarn's headers need.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 14)
program(headers headers.cpp tarn::tarn)
