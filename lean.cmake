# Builds llama-cpp-python in a fraction of the time, with ggml still fully optimised. keytune computes
# with ggml alone, so llama.cpp's common library is left out and libllama is built at -O1.
set(LLAMA_BUILD_COMMON OFF)
cmake_language(DEFER CALL target_compile_options llama PRIVATE -O1)
