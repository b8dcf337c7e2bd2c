# One library a folder, so the link lines below are the whole dependency graph. tests/test_layers.py
# holds the includes to it.
function(sidecar_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(sidecar_${folder} STATIC ${sources})
  target_include_directories(sidecar_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(sidecar_${folder} PUBLIC ${ARGN})
endfunction()

sidecar_library(base Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(sidecar_base PRIVATE STILLALIVE_VERSION="${PROJECT_VERSION}")
target_include_directories(sidecar_base SYSTEM PUBLIC ${LIBPQ_INCLUDE_DIR})
sidecar_library(yaml sidecar_base Boost::headers ${LIBYAML_LIBRARY})
sidecar_library(evidence sidecar_base)
sidecar_library(verdict sidecar_evidence)
sidecar_library(readiness sidecar_verdict)
sidecar_library(report sidecar_readiness)
sidecar_library(settings sidecar_yaml sidecar_verdict)
sidecar_library(protocol sidecar_readiness llhttp)
target_include_directories(sidecar_protocol SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
sidecar_library(io sidecar_base Boost::headers)
target_compile_definitions(sidecar_io PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED)
sidecar_library(client sidecar_io sidecar_protocol)
sidecar_library(observe sidecar_client sidecar_settings sidecar_report)
# Beast is slow to compile.
set_source_files_properties(observe/inspector.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sidecar_library(serve sidecar_io sidecar_protocol sidecar_report)
include(serve/page.cmake)
sidecar_library(daemon sidecar_observe sidecar_serve)
if(STILLALIVE_SANITIZE MATCHES address)
  target_compile_definitions(sidecar_daemon PRIVATE STILLALIVE_LEAK_CHECK)
endif()
sidecar_library(cli sidecar_daemon ${YAML_CPP_LIBRARY})

# A file with options of its own leaves the unity build, so they are set only in the builds that use them.
# The code that answers a probe is built for speed, and the rest for size.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_source_files_properties(serve/server.cpp serve/caller.cpp serve/departures.cpp serve/routes.cpp
    protocol/http_request.cpp protocol/sock_diag.cpp PROPERTIES COMPILE_OPTIONS -O2)
endif()

# The property tests take the rule through days of simulated time.
foreach(library sidecar_evidence sidecar_verdict)
  target_compile_options(${library} PRIVATE $<$<CONFIG:Debug>:-O1>)
endforeach()
if(CMAKE_BUILD_TYPE STREQUAL Debug)
  set_source_files_properties(observe/plan.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()
