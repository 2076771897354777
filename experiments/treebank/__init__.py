"""Treebank experiments: recipe flags, training runs, pretrained word vectors and the parser."""
