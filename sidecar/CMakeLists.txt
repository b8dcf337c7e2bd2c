# One library a folder, so the link lines below are the whole dependency graph.
function(sidecar_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(sidecar_${folder} STATIC ${sources})
  target_include_directories(sidecar_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(sidecar_${folder} PUBLIC ${ARGN})
endfunction()

sidecar_library(base Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(sidecar_base PRIVATE STILLALIVE_VERSION="${PROJECT_VERSION}")
target_include_directories(sidecar_base SYSTEM PUBLIC ${LIBPQ_INCLUDE_DIR})
sidecar_library(yaml sidecar_base ${LIBYAML_LIBRARY})
