"""ggml, through its C interface. The only folder that touches ctypes."""
