"""Which single words a run practises, and whether the written model has taken them."""
