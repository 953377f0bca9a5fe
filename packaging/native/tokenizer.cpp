// Loads llama.cpp's tokenizer without a model. Its own llama_tokenize and llama_token_to_piece do the rest.
#include <memory>

#include "ggml-cpp.h"
#include "llama-model-loader.h"
#include "llama-vocab.h"

// From the bytes of a GGUF. Null if they hold no tokenizer.
extern "C" LLAMA_API llama_vocab * keytune_vocabulary_load(const void * gguf, size_t size) {
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    try {
        const gguf_context_ptr metadata{gguf_init_from_buffer(gguf, size, {/* no_alloc */ true, nullptr})};
        if (!metadata) {
            return nullptr;
        }
        llama_model_loader loader{metadata.get()};
        auto vocabulary = std::make_unique<llama_vocab>();
        vocabulary->load(loader, loader.key_names);
        return vocabulary.release();
    } catch (const std::exception &) {
        return nullptr;
    }
}

extern "C" LLAMA_API void keytune_vocabulary_free(llama_vocab * vocabulary) {
    delete vocabulary;
}
