include(CheckLinkerFlag)
include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Built for size: the code takes memory in every pod, and most CPU time goes to system calls.
set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-Os -DNDEBUG")

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wconversion;-Werror>"
  -Wno-missing-field-initializers) # designated initializers leave fields at their defaults
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>) # a unity build includes the sources as if they were headers
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS $<$<BOOL:${STILLALIVE_STATIC}>:STILLALIVE_STATIC>)
add_compile_options(-fsigned-char) # so that arm64 runs the same code as the tests on amd64

if(STILLALIVE_SANITIZE)
  add_compile_options(-fsanitize=${STILLALIVE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STILLALIVE_SANITIZE})
  if(STILLALIVE_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wno-tsan) # Asio's fences, which TSan does not model
  endif()
elseif(CMAKE_BUILD_TYPE STREQUAL Release)
  add_compile_options(-fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections
    -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
  add_link_options(LINKER:--gc-sections,--as-needed,--exclude-libs,ALL LINKER:-z,relro,-z,now,-z,noexecstack)
  if(NOT STILLALIVE_STATIC) # after libstdc++, this turns the linker back to shared libraries
    add_link_options(-static-libstdc++ -static-libgcc)
  endif()
  check_linker_flag(CXX LINKER:--fatal-warnings,-z,pack-relative-relocs PACKS_RELOCATIONS)
  if(PACKS_RELOCATIONS)
    add_link_options(LINKER:-z,pack-relative-relocs)
  endif()
endif()
