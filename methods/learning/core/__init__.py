"""The algorithms, without scikit-learn, whose import takes longer than a small analysis."""
