"""The rows that a keyboard's model trains on: lines, typos and prompts."""
