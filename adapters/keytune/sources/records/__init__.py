"""Files whose records have named fields: tables, JSON, and the data sets of a chat model."""
