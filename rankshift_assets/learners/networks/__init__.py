"""The neural networks' architectures, and the one training loop that they share."""
