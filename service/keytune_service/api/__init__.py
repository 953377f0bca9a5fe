"""The HTTP and websocket routes."""
