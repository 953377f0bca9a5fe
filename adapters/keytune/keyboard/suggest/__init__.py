"""keytune's own suggestions, for any keyboard: the model, the person's habits and a speller."""
