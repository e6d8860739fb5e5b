"""The two scikit-learn estimators, the plain fit behind the selector, and its notes and tables."""
