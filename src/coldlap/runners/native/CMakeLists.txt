# Builds coldlap's runner against an installed ExecuTorch. docs/runtimes.md has the commands.
cmake_minimum_required(VERSION 3.28)
project(coldlap_runner CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(COLDLAP_LIBRARIES "" CACHE STRING "More of ExecuTorch's targets to link, such as a back end")

# A cross-compiler's toolchain file would otherwise look only inside its own sysroot.
find_package(executorch CONFIG REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)

add_executable(coldlap_runner main.cpp)

if(TARGET executorch::runtime)
  # The package in a wheel, whose kernels and back ends are shared libraries.
  set(wanted runtime threadpool etdump kernels_optimized kernels_quantized backend_xnnpack)
  list(TRANSFORM wanted PREPEND executorch::)
else()
  # An install from source, which has those of these that it was configured with.
  set(wanted
      executorch extension_module_static extension_tensor extension_data_loader
      extension_flat_tensor extension_named_data_map extension_threadpool etdump flatccrt
      quantized_ops_lib custom_ops xnnpack_backend vulkan_backend qnn_executorch_backend)
  # Each of these two registers every core operator, so only one may be linked.
  if(TARGET optimized_native_cpu_ops_lib)
    list(APPEND wanted optimized_native_cpu_ops_lib)
  else()
    list(APPEND wanted portable_ops_lib)
  endif()
endif()

foreach(library IN LISTS wanted)
  if(TARGET ${library})
    target_link_libraries(coldlap_runner PRIVATE ${library})
  endif()
endforeach()
target_link_libraries(coldlap_runner PRIVATE ${COLDLAP_LIBRARIES} ${CMAKE_DL_LIBS})

if(TARGET etdump OR TARGET executorch::etdump)
  target_compile_definitions(coldlap_runner PRIVATE COLDLAP_ETDUMP)
endif()

install(TARGETS coldlap_runner DESTINATION .)
