"""What tuning and pretraining share. `fit.py` is the training loop."""
