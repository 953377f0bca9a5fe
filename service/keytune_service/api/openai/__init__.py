"""OpenAI's API, in its own shapes. Its specification describes it, so `openapi.yaml` does not."""
