// Stands in for llama.cpp's header of this name. All that its tokenizer asks of a model's loader is keys.
#pragma once

#include <stdexcept>
#include <string>

#include "gguf.h"
#include "llama-arch.h"

struct llama_model_loader {
    gguf_context * metadata;
    LLM_KV key_names{LLM_ARCH_LLAMA};

    bool get_key(llm_kv key, std::string & value, bool required = true) const {
        return read(key, GGUF_TYPE_STRING, gguf_get_val_str, value, required);
    }

    bool get_key(llm_kv key, uint32_t & value, bool required = true) const {
        return read(key, GGUF_TYPE_UINT32, gguf_get_val_u32, value, required);
    }

    bool get_key(llm_kv key, bool & value, bool required = true) const {
        return read(key, GGUF_TYPE_BOOL, gguf_get_val_bool, value, required);
    }

private:
    template <typename Getter, typename Value>
    bool read(llm_kv key, gguf_type type, Getter get, Value & value, bool required) const {
        const std::string name = key_names(key);
        const int64_t index = gguf_find_key(metadata, name.c_str());
        if (index < 0 && !required) {
            return false;
        }
        if (index < 0 || gguf_get_kv_type(metadata, index) != type) {
            throw std::runtime_error(name + " is missing, or of another type");
        }
        value = get(metadata, index);
        return true;
    }
};
