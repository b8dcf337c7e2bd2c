find_package(Catch2 2.13 REQUIRED)

# One program a folder of sidecar/, linked to that folder's library alone.
function(unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE sidecar_${folder} Catch2::Catch2WithMain ${ARGN})
  target_compile_definitions(${folder}_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

add_subdirectory(${PROJECT_SOURCE_DIR}/bench/fleet ${PROJECT_BINARY_DIR}/bench/fleet)
unit_tests(yaml)
unit_tests(manifest)
