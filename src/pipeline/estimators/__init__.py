"""The two scikit-learn estimators, and what they tell users about their data."""
