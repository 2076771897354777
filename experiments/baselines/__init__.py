"""IMDB baselines in scikit-learn and gensim: the methods of both studies, and two stronger ones."""
