# fastenhancer_t as a static library, for add_subdirectory, for NSX, or alone. It sets no CPU flags of its own.
cmake_minimum_required(VERSION 3.13)
project(fastenhancer_t LANGUAGES C)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(fastenhancer_t STATIC
  src/fastenhancer_t.c
  src/fastenhancer_t_network.c
  src/fastenhancer_t_selftest.c
)
add_library(nsx::fastenhancer_t ALIAS fastenhancer_t)
target_include_directories(fastenhancer_t PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_features(fastenhancer_t PRIVATE c_std_99)

if(CMAKE_C_COMPILER_ID MATCHES "^(GNU|Clang|AppleClang)$" AND NOT MSVC)
  target_compile_options(fastenhancer_t PRIVATE -ffunction-sections -fdata-sections)
  target_link_libraries(fastenhancer_t PUBLIC m)
endif()
if(NSX_BOARD_FLAGS_TARGET)
  target_link_libraries(fastenhancer_t PUBLIC ${NSX_BOARD_FLAGS_TARGET})
endif()

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_CROSSCOMPILING)
  add_executable(fastenhancer_t_example examples/main.c)
  target_link_libraries(fastenhancer_t_example PRIVATE fastenhancer_t)
endif()
