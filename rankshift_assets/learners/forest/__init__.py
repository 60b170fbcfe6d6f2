"""The random forest: the search for splits, the growing of trees, and prediction."""
