# The product's own rules, optimised whatever the build type: a run plays millions of requests.
add_executable(simulate main.cpp simulation.cpp ${PROJECT_SOURCE_DIR}/sidecar/readiness/draining.cpp)
target_link_libraries(simulate PRIVATE sidecar_base)
target_compile_options(simulate PRIVATE -O2)
add_test(NAME fleet COMMAND simulate --quick)
