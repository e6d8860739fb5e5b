"""Predictions of precision, recall and RSS, without fitting a data set."""
