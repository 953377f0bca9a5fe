"""The examples of one run: screened, tokenized and counted."""
