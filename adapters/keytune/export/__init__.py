"""From a trained adapter to files: the merged model, and the adapter on its own."""
