# The parts of llama.cpp that keytune loads: a whole ggml for each of a few families of CPUs, and the
# tokenizer. hatch_build.py runs this, with LLAMA_CPP set to the sources inside the pinned llama-cpp-python.
#
# Each library stands alone, and calls only its own functions. llama-cpp-python makes its symbols global,
# so in a process that imports it, another version's ggml would otherwise take the place of ours.
cmake_minimum_required(VERSION 3.18)
project(keytune C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options("-ffile-prefix-map=${LLAMA_CPP}/=" "-ffile-prefix-map=${CMAKE_BINARY_DIR}/=")
if(NOT WIN32 AND NOT APPLE)
    add_link_options(LINKER:-Bsymbolic LINKER:--no-undefined)
endif()

set(BUILD_SHARED_LIBS ON)
set(GGML_NATIVE OFF)
set(GGML_BACKEND_DL ON)
set(GGML_LLAMAFILE ON)
set(GGML_CPU_REPACK OFF) # for a kind of buffer that keytune never asks for
set(GGML_METAL OFF)
set(GGML_BLAS OFF)
set(GGML_ALL_WARNINGS OFF)
if(WIN32 OR APPLE)
    set(GGML_OPENMP OFF) # Apple has none, and MinGW's sleeps at every barrier
endif()

# ggml describes a CPU back end for every generation. These few are built.
set(GGML_CPU_ALL_VARIANTS ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(variants sse42 haswell skylakex zen4)
elseif(APPLE)
    set(variants apple_m1)
elseif(ANDROID)
    set(variants android_armv8.0_1 android_armv8.2_2)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    set(variants armv8.0_1 armv8.2_2)
else()
    message(FATAL_ERROR "keytune runs on x86-64 and 64-bit ARM, and this is ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

add_subdirectory(${LLAMA_CPP}/ggml ggml EXCLUDE_FROM_ALL)
find_package(Threads REQUIRED)
set(links_of_base Threads::Threads ${CMAKE_DL_LIBS})
if(GGML_OPENMP_ENABLED)
    find_package(OpenMP)
    list(APPEND links_of_base ${OpenMP_C_LIBRARIES})
endif()
add_custom_target(libraries)

# Links ggml's base into a library, and installs that as keytune-NAME.
function(stand_alone library name)
    get_target_property(links ${library} LINK_LIBRARIES)
    list(FILTER links EXCLUDE REGEX "^ggml-base$|NOTFOUND")
    set_target_properties(${library} PROPERTIES LINK_LIBRARIES "${links}" PREFIX "" OUTPUT_NAME keytune-${name})
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:ggml-base>)
    target_include_directories(${library} PRIVATE ${LLAMA_CPP}/ggml/include)
    target_link_libraries(${library} PRIVATE ${links_of_base})
    add_dependencies(libraries ${library})
    install(TARGETS ${library} DESTINATION . COMPONENT keytune)
endfunction()

# Debian 12's MinGW lacks these names. Those for a process have the same layout and the same values.
if(MINGW)
    include(CheckSymbolExists)
    check_symbol_exists(THREAD_POWER_THROTTLING_CURRENT_VERSION windows.h has_thread_throttling)
    if(NOT has_thread_throttling)
        foreach(name STATE CURRENT_VERSION EXECUTION_SPEED)
            list(APPEND missing_names THREAD_POWER_THROTTLING_${name}=PROCESS_POWER_THROTTLING_${name})
        endforeach()
    endif()
endif()

if(WIN32)
    set_source_files_properties(${LLAMA_CPP}/ggml/src/ggml-cpu/ggml-cpu.c TARGET_DIRECTORY ggml-base
        PROPERTIES COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/yielding.h")
endif()

add_library(registry OBJECT
    ${LLAMA_CPP}/ggml/src/ggml-backend-reg.cpp
    ${LLAMA_CPP}/ggml/src/ggml-backend-dl.cpp)
target_include_directories(registry PRIVATE ${LLAMA_CPP}/ggml/include)
target_compile_definitions(registry PRIVATE GGML_BUILD GGML_SHARED GGML_USE_CPU)

foreach(variant IN LISTS variants)
    get_target_property(sources ggml-cpu-${variant} SOURCES)
    list(FILTER sources EXCLUDE REGEX "repack\\.cpp$")
    set_target_properties(ggml-cpu-${variant} PROPERTIES SOURCES "${sources};$<TARGET_OBJECTS:registry>")
    target_compile_definitions(ggml-cpu-${variant} PRIVATE ${missing_names})
    stand_alone(ggml-cpu-${variant} ggml-${variant})
endforeach()

# Compiled from a copy, llama-vocab.cpp finds our llama-model-loader.h, and so needs none of the models.
configure_file(${LLAMA_CPP}/src/llama-vocab.cpp llama-vocab.cpp COPYONLY)
add_library(tokenizer MODULE
    tokenizer.cpp
    ${CMAKE_BINARY_DIR}/llama-vocab.cpp
    ${LLAMA_CPP}/src/llama-arch.cpp
    ${LLAMA_CPP}/src/llama-impl.cpp
    ${LLAMA_CPP}/src/llama-mmap.cpp
    ${LLAMA_CPP}/src/unicode.cpp
    ${LLAMA_CPP}/src/unicode-data.cpp)
target_include_directories(tokenizer PRIVATE . ${LLAMA_CPP}/src ${LLAMA_CPP}/include)
target_compile_definitions(tokenizer PRIVATE LLAMA_BUILD LLAMA_SHARED)
target_compile_options(tokenizer PRIVATE -O1) # it compiles in half the time
stand_alone(tokenizer tokenizer)

install(FILES ${LLAMA_CPP}/LICENSE DESTINATION . RENAME LICENSE-llama.cpp COMPONENT keytune)
