"""A fine-tuned encoder that parses sentences and labels each node. Only it imports PyTorch."""
